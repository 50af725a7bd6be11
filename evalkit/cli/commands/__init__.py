"""The commands. Each module has `register`, and imports heavy modules only once a command runs."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

# Returns the exit status.
Handler = Callable[[Namespace], int]
# Adds a command, given its name, a summary and its handler.
AddCommand = Callable[[str, str, Handler], ArgumentParser]

NEW_FOLDER = "the run folder (default: a new one under outputs/)"


def add_command(subparsers: Any, name: str, summary: str, handler: Handler) -> ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}."
    command: ArgumentParser = subparsers.add_parser(name, help=summary, description=description)
    command.set_defaults(handler=handler)
    return command


def role_and_name(text: str) -> tuple[str, str]:
    """The value of a --column option."""
    role, equals, names = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected ROLE=NAME, such as input={text}")
    return role.strip(), names


def say(*lines: str) -> None:
    """Print lines that may hold users' or models' text."""
    from evalkit.report.terminal import printable

    print(*map(printable, lines), sep="\n")
