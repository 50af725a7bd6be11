"""review."""

from argparse import Namespace

from evalkit.cli.commands import AddCommand
from evalkit.util.project import locate, output_path
from evalkit.util.wording import counted


def register(add: AddCommand) -> None:
    parser = add(
        "review", "write a blind page or sheet, import the answers, or print what people said", review
    )
    parser.add_argument("folder", metavar="DIR")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--page", metavar="FILE", help="write a page that needs only a browser")
    action.add_argument("--sheet", metavar="FILE", help="write a spreadsheet, .xlsx or .csv")
    action.add_argument(
        "--import", dest="files", metavar="FILE", nargs="+", action="extend",
        help="store the answers in these files, and renew the verdict",
    )  # fmt: skip
    parser.add_argument("--size", type=int, metavar="N", help="default: 30 cases, or what the gate needs")
    parser.add_argument(
        "--by",
        metavar="NAME",
        default="",
        help="the reviewer, where a file names none, or who reads the results",
    )


def review(arguments: Namespace) -> int:
    from evalkit.analysis.run_data import data_of
    from evalkit.api.run import load_run
    from evalkit.cli.exit_status import announce
    from evalkit.files.store import RunFolder
    from evalkit.review import BlindReview
    from evalkit.workflows.review.results import what_people_said

    blind = BlindReview(arguments.folder, arguments.size, arguments.by)
    if arguments.files:
        had_page = RunFolder(locate(arguments.folder)).report("report.html").exists()
        renewed = blind.import_answers(*arguments.files)
        print(f"{blind.progress()}\n")
        return announce(data_of(renewed), with_page=had_page)
    if path := arguments.page or arguments.sheet:
        count = blind.write_page(path) if arguments.page else blind.write_sheet(path)
        print(f"Wrote {counted(count, 'case')} to {output_path(path)}")
        if blind.withheld:
            print(f"Left out {counted(blind.withheld, 'case')} in which redaction hides all that differs.")
        return 0
    run = load_run(arguments.folder)
    print(blind.progress())
    if run.votes:
        blind.note_sides_shown()
        print(f"\n{what_people_said(data_of(run))}")
    return 0
