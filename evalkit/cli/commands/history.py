"""promote, bridge and history."""

import io
import sys
from argparse import Namespace

from evalkit.cli.commands import AddCommand, say
from evalkit.util.project import display_path
from evalkit.util.wording import counted


def register(add: AddCommand) -> None:
    parser = add("promote", "record a run's candidate as the approved baseline", promote)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--by", metavar="NAME", help="who approves it (default: git's user, or the system's)")
    parser.add_argument("--reason", "--note", metavar="TEXT", help="why; needed if the run did not pass")
    parser.add_argument("--to", metavar="FILE", help="default: parameters/approved.json")
    parser.add_argument(
        "--as-outputs", action="store_true", help="keep its outputs, for a system that will not stay as it is"
    )

    parser = add("bridge", "split a change in score between the system and the measure", bridge)
    for age in ("old", "new"):
        parser.add_argument(
            age, metavar=age.upper(), help=f"a run folder, with the {age} cases and evaluator"
        )
        parser.add_argument(
            f"--{age}-parameters", metavar="PARAMS", help="for a run stored without its settings"
        )
    parser.add_argument("--out", metavar="DIR", help="default: a new folder under outputs/bridges/")

    parser = add("history", "show how quality has moved over the stored runs; calls no model", history)
    parser.add_argument("folders", metavar="FOLDER", nargs="*", help="a path or address (default: outputs)")
    parser.add_argument("--demo", action="store_true", help="run a short history of the demo, and show that")
    parser.add_argument("--metric", default="pass_rate", help="the trend to show (default: pass_rate)")
    question = parser.add_mutually_exclusive_group()
    question.add_argument("--case", metavar="ID", help="only say when this case first broke")
    question.add_argument("--sql", metavar="QUERY", help="print a SELECT over eval_case_results as CSV")
    parser.add_argument(
        "--export", metavar="FILE", help="write that table or query: .csv, .jsonl or .parquet"
    )


def promote(arguments: Namespace) -> int:
    from evalkit.records.approval import APPROVED_FILE
    from evalkit.workflows import promote as promotion
    from evalkit.workflows.baseline.approved import UNNAMED, snapshot_folder

    approval, file, obstacle = promotion.promote(
        arguments.folder,
        by=arguments.by,
        reason=arguments.reason,
        to=arguments.to or APPROVED_FILE,
        as_outputs=arguments.as_outputs,
    )
    settings, name = approval.settings, display_path(file)
    system = "The run's candidate" if approval.name == UNNAMED else approval.name
    lines = [f"{system} is the approved baseline, by {approval.by}: {approval.reason}"]
    if obstacle:
        lines += [
            f"Its stored outputs in {settings['recorded']} are used in its place, since {obstacle}.",
            "So it answers only this run's cases, and cannot be run again to confirm one.",
        ]
    elif "git" in settings:
        lines.append(f"It runs from commit {settings['git'][:10]}.")
    else:
        lines.append("It runs from a snapshot of its settings.")
    key = "approved" if name == APPROVED_FILE else f"{{approved: {name}}}"
    lines.append(f"Commit {name} and {display_path(snapshot_folder(file))}/, and write `baseline: {key}`.")
    say(*lines)
    return 0


def bridge(arguments: Namespace) -> int:
    from evalkit.workflows.bridge import run_bridge

    found = run_bridge.bridge(
        arguments.old,
        arguments.new,
        arguments.out,
        old_parameters=arguments.old_parameters,
        new_parameters=arguments.new_parameters,
    )
    print(f"{found!r}\n\n{counted(found.calls, 'call')} to the systems. Outputs and grades: {found.path}")
    return 0 if any(split.system is not None for split in found.splits.values()) else 2


def history(arguments: Namespace) -> int:
    from evalkit.report.terminal import printable
    from evalkit.workflows.history import answers, load_history
    from evalkit.workflows.history.export import write_csv

    if arguments.demo:
        from evalkit.workflows.history.demo import demo_history

        arguments.folders.append(demo_history())
    found = load_history(*arguments.folders)
    if arguments.sql or arguments.export or arguments.case:
        for folder, reason in found.skipped:
            print(printable(f"Skipped {folder}: {reason}"), file=sys.stderr)
    if arguments.export:
        print(f"Wrote {counted(found.export(arguments.export, arguments.sql), 'row')} to {arguments.export}")
    elif arguments.sql:
        write_csv(found.database.table(arguments.sql), text := io.BytesIO())
        print(printable(text.getvalue().decode()), end="")
    if arguments.case:
        print(answers.first_break(found, arguments.case))
    if not (arguments.sql or arguments.export or arguments.case):
        print(answers.everything(found, arguments.metric))
    return 0
