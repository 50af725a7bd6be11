"""decide."""

from argparse import Namespace

from evalkit.cli.commands import AddCommand, say
from evalkit.util.errors import InputError
from evalkit.util.project import locate
from evalkit.util.wording import counted, quoted


def register(add: AddCommand) -> None:
    parser = add("decide", "record a person's decision on a stored run, and renew the verdict", decide)
    parser.add_argument("folder", metavar="DIR")
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--case", metavar="ID", action="append", help="a case; may be given several times")
    subject.add_argument("--gate", metavar="NAME", action="append", help="a gate; likewise")
    subject.add_argument("--from", dest="file", metavar="FILE", help="decisions downloaded from the page")
    parser.add_argument(
        "--as", dest="decision", choices=["accepted", "grader-wrong", "regression", "read", "withdrawn"],
        help="`withdrawn` takes back the latest decision on the case or gate",
    )  # fmt: skip
    parser.add_argument("--by", metavar="NAME", help="who decides; with --from, it replaces the file's names")
    parser.add_argument("--note", metavar="TEXT", help="why")
    parser.add_argument(
        "--side",
        choices=["baseline", "candidate"],
        help="for grader-wrong (default: candidate), or to withdraw that side's grade",
    )
    parser.add_argument("--grade", choices=["pass", "fail"], help="for grader-wrong (default: the opposite)")
    parser.add_argument(
        "--wording", metavar="TEXT", help="for grader-wrong: the answer's own words, to add to the case file"
    )


def decide(arguments: Namespace) -> int:
    from msgspec.structs import replace

    from evalkit.cli.exit_status import announce
    from evalkit.files.readers.record_files import read_decisions
    from evalkit.files.store import RunFolder
    from evalkit.records.decisions import Decision
    from evalkit.workflows.decisions import record
    from evalkit.workflows.decisions.drafts import with_identities

    if arguments.file:
        path = locate(arguments.file)
        drafts = with_identities(read_decisions(path))
        drafts = [replace(draft, by=arguments.by or draft.by) for draft in drafts]
        if not drafts:
            raise InputError(f"{path} holds no decision")
    else:
        needed = {"--as": arguments.decision, "--by": arguments.by, "--note": arguments.note}
        if missing := [option for option, value in needed.items() if not value]:
            raise InputError(f"this decision also needs {' and '.join(missing)}")
        common = Decision(
            arguments.decision, arguments.by, arguments.note, side=arguments.side, grade=arguments.grade
        )
        common.wording = arguments.wording
        drafts = [replace(common, case_id=case_id) for case_id in dict.fromkeys(arguments.case or ())]
        drafts += [replace(common, gate=name) for name in dict.fromkeys(arguments.gate or ())]
    folder = RunFolder(locate(arguments.folder))
    had_page = folder.report("report.html").exists()
    renewed, recorded, applied_before, skipped = record.decide(folder, drafts, skip_stale=True)
    print(f"Recorded {counted(len(recorded), 'decision')}.")
    for decision in recorded:
        if decision.wording:
            say(
                renewed.publishable(
                    f"Added {quoted(decision.wording)} to {decision.case_id} in its case file."
                )
            )
    if applied_before:
        print(f"Skipped {counted(len(applied_before), 'draft')} that had been applied before.")
    for reason in skipped:
        say(f"Skipped a stale draft. {renewed.publishable(reason)}.")
    return announce(renewed, with_page=had_page)
