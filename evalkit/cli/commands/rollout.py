"""shadow and canary."""

import sys
import time
from argparse import Namespace

from evalkit.cli.commands import NEW_FOLDER, AddCommand


def register(add: AddCommand) -> None:
    command = add(
        "shadow", "compare production with a shadow's logs, or with a replay of its requests", shadow
    )
    command.set_defaults(gives_verdict=True)
    command.add_argument("parameters", metavar="PARAMS", help="a YAML file with baseline and candidate")
    command.add_argument("--out", metavar="DIR", help=NEW_FOLDER)
    command.add_argument(
        "--reuse", action="store_true", help="go on with a replay that already has a verdict"
    )

    command = add("canary", "compare a canary with the baseline: roll back, promote or keep watching", canary)
    command.set_defaults(gives_verdict=True)
    command.add_argument("parameters", metavar="PARAMS", help="a YAML file that says where the traffic is")
    command.add_argument("--out", metavar="DIR", help=f"{NEW_FOLDER}. The same one carries a canary on")
    command.add_argument("--watch", action="store_true", help="look until it is decided or time runs out")


def shadow(arguments: Namespace) -> int:
    from evalkit.cli.exit_status import announce
    from evalkit.workflows.rollout.shadow import job

    return announce(job.shadow(arguments.parameters, arguments.out, reuse=arguments.reuse), with_page=True)


def canary(arguments: Namespace) -> int:
    from evalkit.analysis.run_data import RunData
    from evalkit.cli.exit_status import announce
    from evalkit.report.terminal import printable
    from evalkit.workflows.rollout.canary.job import canary

    def report(run: RunData) -> None:
        gates = {gate.name: gate for gate in run.verdict.gates}
        waiting_for = ", ".join(gate.name for gate in run.verdict.reasons)
        line = f"{time.strftime('%H:%M:%S')} {gates['data'].detail}. Still open: {waiting_for}"
        print(printable(line), file=sys.stderr, flush=True)

    run = canary(arguments.parameters, arguments.out, arguments.watch, report)
    if arguments.watch and run.verdict.status == "review":
        print("The time limit has ended with no decision; the same --out carries on.", file=sys.stderr)
    return announce(run, with_page=True)
