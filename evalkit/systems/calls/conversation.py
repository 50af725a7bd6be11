"""Holds a conversation with a system of any kind, one turn after another.

An earlier answer is sent back as its text, without thinking. evalkit runs no tools, so an answer that is only
a tool call comes back as `[called find with {"order":7}]`.

A system that keeps its own history can use `request.trial_id`, which is the same for all turns of one
conversation and for no other. The turns also share one `setup` and `teardown`, one `fresh_folder`, and an
isolated function's process.

A conversation is one trial, and each turn is a call. Its latency, cost and tokens are the sums over its
turns, and are unknown if any turn's are. Its time to first token is their mean.

A failed turn is retried alone, with the same `trial_id`. If it keeps failing, the trial has an error and
keeps its earlier turns, and the case is `incomparable`. Resuming the run starts that conversation again,
since the system may have lost its state.
"""

import copy
import dataclasses
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

from evalkit.records.cases import Case
from evalkit.records.conversations import as_exchange, input_of_turn, with_totals
from evalkit.records.outputs import Exchange, Failure, Output
from evalkit.systems.base import CallError, Request, Responder, System
from evalkit.systems.calls.attempt import fresh_folder, run_hook, timed_answer
from evalkit.systems.prompts import as_sent
from evalkit.systems.thinking import without_thinking

Attempt = Callable[[Case], Awaitable[Output]]
# The output, which may be a failure, how many calls it took, and when it started.
Called = tuple[Output, int, float]


async def converse(system: System, case: Case, call: Callable[[Attempt, Case], Awaitable[Called]]) -> Called:
    """`call` gets one answer, with retries. After a failure, the output still has the earlier turns."""
    turns, calls, starts, failure = list[Exchange](), 0, list[float](), None
    try:
        async with AsyncExitStack() as held:
            session = _Session(system, held)
            while (user := await _next_message(system, case, turns)) is not None:
                asked = Case(case.id, input_of_turn(case.input, turns, user))
                answer, attempts, started = await call(session.attempt, asked)
                calls += attempts
                starts.append(started)
                if answer.error:
                    raise CallError(answer.error.type, f"in turn {len(turns) + 1}, {answer.error.message}")
                turns.append(as_exchange(user, without_thinking(answer)))
    except CallError as error:
        failure = Failure(error.type, error.message)
    output = with_totals(Output(case.id, transcript=turns)) if turns else Output(case.id)
    if failure:
        output = Output(case.id, error=failure, transcript=turns, cost=output.cost, usage=output.usage)
    return output, calls, min(starts, default=time.time())


async def _next_message(system: System, case: Case, turns: list[Exchange]) -> str | None:
    if len(turns) < len(case.input.script):
        return case.input.script[len(turns)].user
    if len(turns) == case.input.most_turns:
        return None
    assert system.simulated_user
    return await system.simulated_user(case, turns)


class _Session:
    """What the turns share: a trial id, a folder, a process, and one setup and teardown."""

    def __init__(self, system: System, held: AsyncExitStack) -> None:
        self._system, self._held = system, held
        self._opened: tuple[Responder, Request] | None = None
        # By position, each user message with the side's prompt and the case's files.
        self._as_sent: dict[int, dict[str, Any]] = {}

    async def attempt(self, case: Case) -> Output:
        responder, first = self._opened = self._opened or await self._open(case)
        given = case.input
        request = dataclasses.replace(
            first, messages=given.messages, context_refs=given.context_refs, vars=given.vars
        )
        request = as_sent(self._system, request, case)
        self._as_sent[len(request.messages) - 1] = request.messages[-1]
        messages = [self._as_sent.get(place, message) for place, message in enumerate(request.messages)]
        request = dataclasses.replace(request, messages=messages)
        # User code gets a copy: what it changes must not reach a later turn.
        sent = request if self._system.remote else copy.deepcopy(request)
        return await timed_answer(self._system.spec, responder, sent)

    async def _open(self, case: Case) -> tuple[Responder, Request]:
        spec, given = self._system.spec, copy.deepcopy(case.input)
        # A setup that fails is torn down at once, and a retry starts afresh.
        async with AsyncExitStack() as stack:
            workdir = stack.enter_context(fresh_folder(self._system)) if spec.fresh_folder else None
            request = Request(
                case.id, given.messages, given.context_refs, given.vars, os.urandom(16).hex(), workdir
            )
            responder = await stack.enter_async_context(self._system.lease())
            if spec.teardown:
                stack.push_async_callback(run_hook, spec, responder, "teardown", request)
            if spec.setup:
                await run_hook(spec, responder, "setup", request)
            self._held.push_async_exit(stack.pop_all())
        return responder, request
