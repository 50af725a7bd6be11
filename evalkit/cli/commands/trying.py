"""try and sweep: the commands for work on a change, before it is gated."""

from argparse import Namespace

from evalkit.cli.commands import AddCommand
from evalkit.util.errors import InputError


def register(add: AddCommand) -> None:
    parser = add(
        "try", "run the candidate alone on chosen cases and print its answers; gives no verdict", try_cases
    )
    parser.add_argument("parameters", metavar="PARAMS", help="a YAML file with cases and candidate")
    parser.add_argument("--case", action="append", default=[], metavar="ID", help="this case; repeatable")
    parser.add_argument("--tag", action="append", default=[], help="the cases with this tag; repeatable")
    parser.add_argument("--failed", metavar="DIR", help="only those that failed in this try or release")
    parser.add_argument("--sample", type=int, metavar="N", help="only N of them, the same each time")
    parser.add_argument(
        "--out", metavar="DIR", help="the try's folder (default: a new one under outputs/tries/)"
    )


def try_cases(arguments: Namespace) -> int:
    from evalkit.report.try_text import try_text
    from evalkit.workflows.trying.choice import Choice
    from evalkit.workflows.trying.run_try import run_try

    choice = Choice.checked(arguments.case, arguments.tag, arguments.failed, arguments.sample)
    run, stopped = run_try(arguments.parameters, arguments.out, choice)
    print(try_text(run), flush=True)
    if stopped:
        raise InputError(f"calls were stopped early: {run.publishable(stopped)}")
    trials = [graded for case in run.evidence.values() for graded in case.candidate]
    if trials and all(graded.passed is None for graded in trials):
        raise InputError("no case got an answer with a grade")
    return 0
