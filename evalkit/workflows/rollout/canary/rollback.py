"""Runs the user's own rollback command.

`on_rollback` runs once for a folder, with or without `--watch`: in the project folder, with no shell, and
with the run folder in `EVALKIT_RUN`. The gate `rollback_command` says whether it worked. It is not tried
again, and the exit status is 1 either way. Without it, evalkit changes nothing. It never promotes anything
itself.
"""

import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from evalkit.util import secrets
from evalkit.util.encoding import as_text
from evalkit.util.errors import InputError
from evalkit.util.project import project_folder
from evalkit.util.wording import shorten


def command_arguments(command: str | list[str] | None) -> list[str]:
    """Checked before the first look: the moment of a rollback is too late to learn of a typing mistake."""
    if not isinstance(command, str):
        return secrets.expand_all(command or [])  # type: ignore[no-any-return]
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"canary.on_rollback: {error}; write it as a list of arguments") from None
    if operators := [word for word in words if word in ("&&", "||", "|", ";", ">", ">>", "<")]:
        raise InputError(f"canary.on_rollback: no shell runs it, so {operators[0]} fails; use [sh, -c, ...]")
    return command_arguments(words)


def run_command(arguments: list[str], timeout: float, folder: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    # A file, since a pipe would keep us waiting for whatever the command leaves running.
    with tempfile.TemporaryFile() as printed:
        try:
            process = subprocess.Popen(
                arguments,
                cwd=project_folder(),
                env=os.environ | {"EVALKIT_RUN": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )
        except OSError as error:
            return secrets.scrub(f"{arguments[0]} could not be started: {error.strerror}")
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"it was stopped after {timeout:g} s"
        printed.seek(0)
        last_lines = " ".join(secrets.scrub(as_text(printed.read())).splitlines()[-3:])
    return f"it ended with status {status}. {shorten(last_lines, 400)}".strip() if status else None
