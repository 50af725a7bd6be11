"""The commands and their options. It imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser

from evalkit.cli.commands import (
    Handler,
    canary,
    cases,
    compare,
    decide,
    history,
    release,
    review,
    shadow,
    workspace,
)
from evalkit.version import __version__

_EXIT_STATUSES = "Exit status: 0 pass, 1 block, 2 invalid, 3 review."


def build_parser() -> ArgumentParser:
    description = "Tells whether a change to an LLM system is safe to release."
    parser = ArgumentParser(prog="evalkit", description=description, epilog=_EXIT_STATUSES)
    parser.add_argument("--version", action="version", version=f"evalkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, handler: Handler) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        # A command that gives a verdict leaves an `invalid` one in its --out when it fails.
        command.set_defaults(handler=handler, gives_verdict=False)
        return command

    for group in (release, compare, decide, review, workspace, cases, history, shadow, canary):
        group.register(add)
    return parser
