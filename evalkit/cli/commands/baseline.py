"""promote and bridge."""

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
