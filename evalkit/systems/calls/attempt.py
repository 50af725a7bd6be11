"""One call to a system, with its hooks and its timeout."""

import asyncio
import copy
import os
import shutil
import tempfile
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import CallError, Hook, Request, Responder, System
from evalkit.systems.prompts import as_sent

T = TypeVar("T")


async def attempt(system: System, case: Case) -> Output:
    """Raises CallError."""
    spec = system.spec
    # User code gets a copy: what it changes must not reach the other side or a later trial.
    given = case.input if system.remote and not system.hooks else copy.deepcopy(case.input)
    with fresh_folder(system) if spec.fresh_folder else nullcontext() as workdir:
        request = Request(
            case.id, given.messages, given.context_refs, given.vars, os.urandom(16).hex(), workdir
        )
        async with system.lease() as responder:
            try:
                if spec.setup:
                    await run_hook(spec, responder, "setup", request)
                return await timed_answer(spec, responder, as_sent(system, request, case))
            finally:
                if spec.teardown:
                    await run_hook(spec, responder, "teardown", request)


async def timed_answer(spec: SystemSpec, responder: Responder, request: Request) -> Output:
    start = time.perf_counter()
    output = await _in_time(spec, responder.answer(request))
    if output.latency_ms is None:
        output.latency_ms = round((time.perf_counter() - start) * 1000, 3)
    return output


async def run_hook(spec: SystemSpec, responder: Responder, name: Hook, request: Request) -> None:
    try:
        await _in_time(spec, responder.hook(name, request))
    except CallError as error:
        raise CallError(name, error.message) from None


async def _in_time(spec: SystemSpec, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(spec.timeout):
            return await work
    except TimeoutError:
        raise CallError("timeout", f"no answer within {spec.timeout:g} s", retryable=True) from None


@contextmanager
def fresh_folder(system: System) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="evalkit-call-", ignore_cleanup_errors=True) as folder:
        if isinstance(system.spec.fresh_folder, str):
            shutil.copytree(system.source_tree.path(system.spec.fresh_folder), folder, dirs_exist_ok=True)
        yield folder
