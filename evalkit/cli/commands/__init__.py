"""The commands. Each module has `register`, and imports what it needs only once a command runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

# Returns the exit status.
Handler = Callable[[Namespace], int]
# Adds a command, given its name, a summary and its handler.
AddCommand = Callable[[str, str, Handler], ArgumentParser]

NEW_FOLDER = "the run folder (default: a new one under outputs/)"
