"""history."""

import io
import sys
from argparse import Namespace

from evalkit.cli.commands import AddCommand
from evalkit.util.wording import counted


def register(add: AddCommand) -> None:
    parser = add("history", "show how quality has moved over the stored runs; calls no model", history)
    parser.add_argument("folders", metavar="FOLDER", nargs="*", help="a path or address (default: outputs)")
    parser.add_argument("--demo", action="store_true", help="run a short history of the demo, and show that")
    parser.add_argument("--metric", help="the trend to show (default: pass_rate, or else the first score)")
    question = parser.add_mutually_exclusive_group()
    question.add_argument("--case", metavar="ID", help="only say when this case first broke")
    question.add_argument("--sql", metavar="QUERY", help="print a SELECT over eval_case_results as CSV")
    parser.add_argument(
        "--export", metavar="FILE", help="write that table or query: .csv, .jsonl or .parquet"
    )
    parser.add_argument(
        "--page", metavar="FILE", help="write the answers and their charts as one offline page"
    )


def history(arguments: Namespace) -> int:
    from evalkit.report.terminal import printable
    from evalkit.workflows.history import answers, load_history
    from evalkit.workflows.history.export import write_csv

    if arguments.demo:
        from evalkit.workflows.history.demo import demo_history

        arguments.folders.append(demo_history())
    found = load_history(*arguments.folders)
    is_narrowed = arguments.sql or arguments.export or arguments.case or arguments.page
    if is_narrowed:
        for folder, reason in found.skipped:
            print(printable(f"Skipped {folder}: {reason}"), file=sys.stderr)
    if arguments.export:
        print(f"Wrote {counted(found.export(arguments.export, arguments.sql), 'row')} to {arguments.export}")
    elif arguments.sql:
        write_csv(found.database.table(arguments.sql), text := io.BytesIO())
        print(printable(text.getvalue().decode()), end="")
    if arguments.case:
        print(answers.first_break(found, arguments.case))
    if arguments.page:
        # This refuses an unknown metric before a kernel is started.
        found.trend(arguments.metric)
        print(f"Wrote {_write_page(arguments)}")
    if not is_narrowed:
        print(answers.everything(found, arguments.metric))
    return 0


def _write_page(arguments: Namespace) -> str:
    from evalkit.util.project import display_path, locate
    from evalkit.workflows.notebook_page import write_notebook_page

    # The notebook runs in the project's folder, which need not be the working one.
    folders = [name if "://" in name else str(locate(name).resolve()) for name in map(str, arguments.folders)]
    parameters = {"folders": folders, "metric": arguments.metric, "case_id": arguments.case}
    return display_path(write_notebook_page("history", arguments.page, parameters))
