"""A Python function in processes of its own, each of which takes one call at a time.

A function can run in worker processes instead, one for each call in flight.

`isolate`, `cwd`, `env`, `fresh_folder` and `git` each have this effect. A process that hangs, exits or floods
its output is ended with its children and replaced, and that case has an error. If the function is not
imported in 10 minutes, or in its `timeout` if that is longer, the run is refused. After a restart, only that
case has an error.
"""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import HOOKS, CallError, Hook, Request, SourceTree, System
from evalkit.systems.process import TOO_LARGE, Child, environment, working_folder
from evalkit.systems.worker import Job, Reply
from evalkit.util.encoding import as_text, encode
from evalkit.util.errors import InputError
from evalkit.util.wording import shorten

# -P keeps the working folder from shadowing the modules that the worker itself needs.
_WORKER = [sys.executable, "-P", "-m", "evalkit.systems.worker"]
# Or the system's own timeout, if that is longer. Importing may load a model.
SECONDS_TO_IMPORT = 600


class IsolatedFunction(System):
    open_files = Child.open_files

    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree)
        hooks = {name: getattr(spec, name) for name in HOOKS if getattr(spec, name)}
        if not all(isinstance(target, str) for target in (spec.python, *hooks.values())):
            raise InputError("a function that runs in its own process must be named as module:function")
        self.folder, self.env = working_folder(spec, tree), environment(spec, tree)
        working_tree = str(tree.repository) if tree.repository else None
        job = Job(
            spec.python, spec.arguments, hooks, str(tree.folder), str(tree.copy or tree.project), working_tree
        )
        self.job = encode(job) + b"\n"
        self._idle: list[_Worker] = []
        self.import_seconds = max(SECONDS_TO_IMPORT, spec.timeout)
        self.too_slow = f"it was not imported within {self.import_seconds:g} s"
        # Its log could be endless, so it is read only after the import is known to end.
        if not (printed := self._try_import(subprocess.DEVNULL).stdout):
            log = as_text(self._try_import(subprocess.PIPE).stderr)
            raise InputError(f"its process ended while importing it: {shorten(log[-400:], 400)}")
        reply = msgspec.json.decode(printed, type=Reply)
        if reply.error:
            raise InputError(reply.error.message)
        self.components |= reply.components

    def _try_import(self, log: int) -> "subprocess.CompletedProcess[bytes]":
        """A worker with nothing to do shows whether the function can be imported, and what it is made of."""
        try:
            return subprocess.run(
                _WORKER, input=self.job, cwd=self.folder, env=self.env,
                stdout=subprocess.PIPE, stderr=log, timeout=self.import_seconds,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            raise InputError(f"{self.too_slow}; raise `timeout` if it needs longer") from None

    @asynccontextmanager
    async def lease(self) -> AsyncIterator["_Worker"]:
        worker = self._idle.pop() if self._idle else _Worker(self)
        try:
            await worker.start()
            yield worker
        finally:
            self._idle.append(worker)

    async def close(self) -> None:
        for worker in self._idle:
            await worker.stop()


class _Worker:
    def __init__(self, system: IsolatedFunction) -> None:
        self._system = system
        self._child: Child | None = None

    async def start(self) -> Child:
        if self._child and self._child.process.returncode is not None:
            # It died between calls, which is no fault of the next case.
            await self.stop()
        if self._child is None:
            self._child = child = await Child.start(_WORKER, self._system.folder, self._system.env)
            try:
                async with asyncio.timeout(self._system.import_seconds):
                    await self._exchange(child, self._system.job)
            except TimeoutError:
                raise CallError("timeout", self._system.too_slow) from None
        return self._child

    async def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            await child.stop()

    async def answer(self, request: Request) -> Output:
        output = (await self._ask("answer", request)).output
        assert output is not None
        return output

    async def hook(self, name: Hook, request: Request) -> None:
        await self._ask(name, request)

    async def _ask(self, *message: Any) -> Reply:
        return await self._exchange(await self.start(), encode(message) + b"\n")

    async def _exchange(self, child: Child, message: bytes) -> Reply:
        try:
            child.stdin.write(message)
            line = await child.stdout.readline()
            if not line.endswith(b"\n"):
                raise await child.exit_error()
        except BaseException as error:
            # After a timeout or a crash its next reply could not be trusted to be the next call's.
            await self.stop()
            if isinstance(error, ValueError):
                raise CallError(*TOO_LARGE) from None
            raise
        reply = msgspec.json.decode(line, type=Reply)
        if reply.error:
            raise reply.error
        return reply
