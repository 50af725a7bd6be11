"""The commands and their options. It imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser
from functools import partial

from evalkit.cli.commands import (
    add_command,
    baseline,
    blame,
    cases,
    compare,
    decide,
    history,
    page,
    release,
    review,
    rollout,
    trying,
    workspace,
)
from evalkit.version import __version__

_EXIT_STATUSES = "Exit status: 0 pass, 1 block, 2 invalid, 3 review."


def build_parser() -> ArgumentParser:
    description = "Tells whether a change to an LLM system is safe to release."
    parser = ArgumentParser(prog="evalkit", description=description, epilog=_EXIT_STATUSES)
    parser.add_argument("--version", action="version", version=f"evalkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # A command that gives a verdict leaves an `invalid` one in its --out when it fails.
    parser.set_defaults(gives_verdict=False)
    groups = (
        release, trying, blame, compare, decide, review, workspace, page, cases, baseline, history, rollout
    )  # fmt: skip
    for group in groups:
        group.register(partial(add_command, commands))
    return parser
