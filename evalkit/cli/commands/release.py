"""run, capture, score, gate, remember, report and demo."""

from argparse import Namespace
from collections import Counter
from typing import TYPE_CHECKING

from evalkit.cli.commands import NEW_FOLDER, AddCommand, say
from evalkit.util.errors import InputError
from evalkit.util.wording import counted

if TYPE_CHECKING:
    from evalkit.workflows.kernel import Kernel


def register(add: AddCommand) -> None:
    commands = [
        ("run", "capture, score and gate a release, then execute the notebook and render the page", gate),
        ("capture", "collect both sides' outputs for every case, and give no verdict", capture),
        ("score", "grade stored outputs, and call neither side", score),
        ("gate", "do what the folder still lacks and write the verdict, without a notebook", gate),
        ("remember", "call the baseline alone, so that later runs can use its trials", remember),
    ]
    for name, summary, handler in commands:
        step = add(name, summary, handler)
        step.set_defaults(gives_verdict=handler is gate)
        step.add_argument(
            "parameters", metavar="PARAMS", help="a YAML file with cases, baseline and candidate"
        )
        where = "the run folder" if name == "score" else NEW_FOLDER
        step.add_argument("--out", metavar="DIR", required=name == "score", help=where)
        if handler is not remember:
            step.add_argument(
                "--reuse", action="store_true", help="go on in a folder that already has a verdict"
            )
        step.add_argument(
            "--gates-from", metavar="REF", help="take the gates from this git revision, such as main"
        )
        if handler is gate:
            step.add_argument(
                "--dry-run", action="store_true", help="print the calls that it would cost, and make none"
            )

    add("report", "render a stored run; calls no model", report).add_argument("folder", metavar="DIR")

    parser = add("demo", "gate a change to a small built-in assistant; needs no key, network or model", demo)
    parser.add_argument("--harmless", action="store_true", help="try the harmless change")
    parser.add_argument("--out", metavar="DIR", help=NEW_FOLDER)


def gate(arguments: Namespace) -> int:
    if arguments.dry_run:
        return _dry_run(arguments)
    if arguments.command == "gate":
        return _gate_and_announce(arguments)
    from evalkit.workflows.kernel import kernel_for_release

    with kernel_for_release() as kernel:
        return _gate_and_announce(arguments, kernel)


def _gate_and_announce(arguments: Namespace, kernel: "Kernel | None" = None) -> int:
    from evalkit.cli.exit_status import announce
    from evalkit.workflows.release import steps

    finished = steps.gate(arguments.parameters, arguments.out, arguments.reuse, arguments.gates_from)
    return announce(finished, with_page=arguments.command == "run", kernel=kernel)


def _dry_run(arguments: Namespace) -> int:
    from evalkit.util.units import money
    from evalkit.workflows.release.dry_run import estimate
    from evalkit.workflows.runs.spending import ANSWER_TOKENS

    arguments.gives_verdict = False
    costs = estimate(arguments.parameters, arguments.gates_from, arguments.out)
    print("Dry run: nothing was called, and there is no verdict. In a new folder, without retries:")
    for cost in costs:
        bound = "" if cost.is_exact else "at most"
        spend = f", about {money(cost.spend)}" if cost.spend else ""
        print(f"  {bound:<7} {cost.calls:>9,} calls  {cost.model}: {cost.purpose}{spend}")
    print(f"  at most {sum(cost.calls for cost in costs):>9,} calls in all")
    if most := sum(cost.spend or 0 for cost in costs):
        least = sum(cost.spend or 0 for cost in costs if cost.is_exact)
        print(
            f"Estimated cost: {money(least)} for the first trials, and {money(most)} "
            f"if every call is made. That is from the length of the prompts, with up to {ANSWER_TOKENS} "
            "tokens an answer; reasoning and an agent's further steps cost more."
        )
        if unpriced := list(dict.fromkeys(cost.model for cost in costs if cost.spend is None)):
            print(f"Left out for lack of `prices`: {'; '.join(unpriced)}.")
    return 0


def capture(arguments: Namespace) -> int:
    from evalkit.analysis.run_data import RunData
    from evalkit.workflows.release import steps

    session, stopped = steps.capture(
        arguments.parameters, arguments.out, arguments.reuse, arguments.gates_from
    )
    failures = Counter(str(trial.output.error) for trial in session.trials.values() if trial.output.error)
    run = RunData.open(session.folder)
    stored = f"{counted(len(session.trials) - failures.total(), 'output')} in {run.folder}"
    if stopped:
        raise InputError(f"stopped early, with {stored}: {run.publishable(stopped)}")
    print(stored)
    for failure, count in failures.most_common(3):
        say(f"{counted(count, 'call')} failed: {run.publishable(failure)}")
    return 0


def score(arguments: Namespace) -> int:
    from evalkit.workflows.release import steps

    graded = steps.score(arguments.parameters, arguments.out, arguments.gates_from)
    print(f"Graded {counted(graded, 'output')} in {arguments.out}; `evalkit gate` gives the verdict")
    return 0


def remember(arguments: Namespace) -> int:
    from evalkit.workflows.release.remember import remember

    say(remember(arguments.parameters, arguments.out, arguments.gates_from))
    return 0


def report(arguments: Namespace) -> int:
    from evalkit.analysis.run_data import RunData
    from evalkit.cli.exit_status import announce
    from evalkit.files.store import RunFolder
    from evalkit.util.project import locate

    announce(RunData.open(RunFolder(locate(arguments.folder))), with_page=True)
    return 0


def demo(arguments: Namespace) -> int:
    from evalkit.cli.exit_status import announce
    from evalkit.records.results import EXIT_STATUS
    from evalkit.report.blame_text import blame_lines
    from evalkit.workflows.blame.run_blame import blame
    from evalkit.workflows.demo_parameters import demo_parameters
    from evalkit.workflows.release import steps

    parameters = demo_parameters("harmless" if arguments.harmless else "release")
    # The demo costs nothing, so a folder that it has finished is simply judged again.
    run = steps.gate(parameters, arguments.out, reuse=True)
    found = blame(parameters, run.path, lambda cost: None) if run.verdict.status == "block" else None
    status = announce(run, with_page=True, more=blame_lines(found) if found else ())
    return status if status == EXIT_STATUS["invalid"] else 0
