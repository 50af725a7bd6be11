"""blame."""

import sys
from argparse import Namespace
from functools import partial

from evalkit.cli.commands import AddCommand, say


def register(add: AddCommand) -> None:
    parser = add("blame", "find by experiment which change broke a release's regressed cases", blame)
    parser.add_argument("parameters", metavar="PARAMS", help="the YAML file that the release was gated with")
    parser.add_argument("--out", metavar="DIR", required=True, help="the release's run folder")
    parser.add_argument("--budget", type=int, metavar="CALLS", help="the most calls to make in all")
    parser.add_argument(
        "--by-commit", action="store_true", help="with `git`, blame commits in place of files"
    )
    parser.add_argument("--dry-run", action="store_true", help="print what it may cost, and call nothing")


def blame(arguments: Namespace) -> int:
    from evalkit.report.blame_text import blame_lines
    from evalkit.workflows.blame import run_blame

    # The stream is taken now, since under `redact` what is printed during the calls is discarded.
    show_cost = partial(print, file=sys.stdout, flush=True)
    options = arguments.budget, arguments.by_commit, arguments.dry_run
    if found := run_blame.blame(arguments.parameters, arguments.out, show_cost, *options):
        say("", *blame_lines(found), f"Wrote blame.json in {arguments.out}.")
    return 0
