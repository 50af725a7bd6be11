"""Child processes for commands and isolated functions."""

import asyncio
import os
import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import LARGEST_REPLY, CallError, SourceTree
from evalkit.systems.usercode.modules import import_roots
from evalkit.systems.usercode.startup import sitecustomize
from evalkit.util import secrets
from evalkit.util.encoding import as_text
from evalkit.util.errors import InputError
from evalkit.util.wording import shorten

TOO_LARGE = "reply_too_large", f"it printed more than {LARGEST_REPLY >> 20} MiB"
_SECONDS_FOR_STRAGGLERS = 0.5


def working_folder(spec: SystemSpec, tree: SourceTree) -> Path:
    folder = tree.path(spec.cwd or ".")
    if not folder.is_dir():
        raise InputError(f"cwd: there is no folder {spec.cwd}")
    return folder


def environment(spec: SystemSpec, tree: SourceTree) -> dict[str, str]:
    # An unset variable has been reported already, unless nothing is left to call.
    known = {key: text for key, text in spec.env.items() if all(map(os.getenv, secrets.references(text)))}
    variables: dict[str, str] = os.environ | secrets.expand_all(known)
    search_path = list(map(Path, filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))))
    if tree.repository and tree.copy:
        # An editable install would otherwise hand the old revision today's modules.
        roots = [*import_roots(tree.project), *import_roots(tree.repository)]
        moved = [tree.path(root) for root in roots if root.is_relative_to(tree.repository)]
        search_path = [*moved, *map(tree.path, search_path)]
        programs = filter(None, variables.get("PATH", os.defpath).split(os.pathsep))
        variables["PATH"] = os.pathsep.join(str(_program_folder(folder, tree)) for folder in programs)
        variables[sitecustomize.WORKING_TREE] = str(tree.repository)
        variables[sitecustomize.COPY] = str(tree.copy)
        variables["PWD"] = str(working_folder(spec, tree))
        if tree.untracked and tree.untracked.environments:
            # uv would point the working tree's environment at the copy.
            variables["UV_NO_SYNC"] = "1"
    startup = Path(sitecustomize.__file__).parent
    variables["PYTHONPATH"] = os.pathsep.join(map(str, dict.fromkeys([startup, *search_path])))
    return variables


def _program_folder(folder: str, tree: SourceTree) -> Path:
    """The revision's own scripts, and the installed programs of today."""
    in_copy = tree.path(folder)
    return in_copy if in_copy.resolve() == in_copy and in_copy.is_dir() else Path(folder)


class Child:
    """A process in a group of its own, so that whatever it starts ends with it."""

    # Three pipes, and the handle that tells when it ends.
    open_files = 4

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process, self.stdin, self.stdout = process, process.stdin, process.stdout
        self._stderr_tail = b""
        self._listening = asyncio.create_task(self._listen(process.stderr))
        self._watching = asyncio.create_task(self._end_stragglers())

    @classmethod
    async def start(cls, command: Sequence[str], folder: Path | str, env: dict[str, str]) -> "Child":
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe,
                limit=LARGEST_REPLY, start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            raise CallError("cannot_start", f"{command[0]}: {error.strerror}") from None
        return cls(process)

    async def _listen(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr_tail = (self._stderr_tail + chunk)[-4000:]

    async def _end_stragglers(self) -> None:
        """A process that it left behind would keep the pipes open, and `wait` waits for those."""
        while self.process.returncode is None:
            await asyncio.sleep(_SECONDS_FOR_STRAGGLERS)
        await asyncio.sleep(_SECONDS_FOR_STRAGGLERS)
        self._kill()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    async def exit_error(self) -> CallError:
        status = await self.process.wait()
        await self._listening
        lines = secrets.scrub(as_text(self._stderr_tail)).splitlines()
        # Node ends its report with its version, and Java with a long stack.
        errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
        last_lines = errors[-1:] or lines[-3:]
        return CallError(
            "exit", f"it ended with status {status}. {shorten(' '.join(last_lines), 400)}".strip()
        )

    async def stop(self) -> None:
        self._watching.cancel()
        self._kill()
        self.stdin.close()
        # The process counts as ended only once its pipes are read to their end.
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                await self.stdout.read()
                await self.process.wait()
        self._listening.cancel()
