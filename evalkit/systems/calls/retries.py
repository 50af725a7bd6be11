"""Decides when a failed call is retried and when a system is given up, and keeps to its rate limit."""

import asyncio
import random
import time
from contextlib import nullcontext, suppress
from functools import partial

from evalkit.records.cases import Case
from evalkit.records.outputs import Failure, Output
from evalkit.records.trials import Slot, Trial
from evalkit.systems.base import CallError, System
from evalkit.systems.calls.attempt import attempt
from evalkit.systems.calls.conversation import Attempt, Called, converse

# With one call in five failing, ten attempts lose one trial in ten million.
REMOTE_RETRIES = 9
# A server that has never answered probably has a mistyped address, so the run ends sooner.
RETRIES_BEFORE_FIRST_CONTACT = 3
# Exponential backoff, in seconds.
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
# This many failed trials in a row mean an outage, not bad cases.
FAILURES_IN_A_ROW = 20


class Caller:
    def __init__(self, system: System, stopping: asyncio.Event, tolerated_failures: int) -> None:
        self.system, self.spec = system, system.spec
        # The reason that calls were stopped, or None.
        self.given_up: str | None = None
        self._stopping = stopping
        default_retries = REMOTE_RETRIES if system.remote else 0
        self._retries = default_retries if self.spec.retries is None else self.spec.retries
        self._concurrency = (
            asyncio.Semaphore(self.spec.concurrency) if self.spec.concurrency else nullcontext()
        )
        executor = system.remote_executor
        self._attempt = executor.attempt if executor else partial(attempt, system)
        # Calls that queued on a cluster would start there in a burst.
        self._free_thread = executor.threads if executor and self.spec.rate_limit else nullcontext()
        self._next_start = 0.0
        self._reached = False
        self._failures, self._most_failures = 0, max(FAILURES_IN_A_ROW, tolerated_failures + 1)

    async def trial(self, case: Case, slot: Slot) -> Trial:
        case = self.system.as_asked(case)
        async with self._concurrency:
            if case.input.is_conversation:
                output, calls, started = await converse(self.system, case, self._call)
            else:
                output, calls, started = await self._call(self._attempt, case)
        output.trial = slot.number
        return Trial(
            slot.side, output, slot.rerun, calls, round(started, 6), bool(output.error and self.given_up)
        )

    async def _call(self, attempt: Attempt, case: Case) -> Called:
        """Gets one answer, within the rate limit and with retries."""
        calls = 0
        while True:
            calls += 1
            try:
                async with self._free_thread:
                    await self._wait_for_rate_limit()
                    started = time.time()
                    output = await attempt(case)
                self._reached, self._failures = True, 0
                return output, calls, started
            except CallError as error:
                if not await self._wait_to_retry(error, calls):
                    return self._failed(case, error, calls), calls, started

    def give_up(self, reason: str) -> None:
        self.given_up = self.given_up or reason
        self._stopping.set()

    async def _wait_for_rate_limit(self) -> None:
        if self.spec.rate_limit:
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + 1 / self.spec.rate_limit
            await asyncio.sleep(start - now)

    async def _wait_to_retry(self, error: CallError, calls: int) -> bool:
        """Whether to try again. If so, it first waits for the backoff or the server's Retry-After."""
        self._reached |= error.type != "unreachable"
        retries = self._retries if self._reached else min(self._retries, RETRIES_BEFORE_FIRST_CONTACT)
        # Local code cannot say whether its failure is temporary, so it is retried only if the user asks.
        if calls > retries or (self.system.remote and not error.retryable):
            return False
        backoff = min(FIRST_PAUSE * 2 ** min(calls - 1, 10), LONGEST_PAUSE) * random.uniform(0.75, 1)
        with suppress(TimeoutError):
            await asyncio.wait_for(
                self._stopping.wait(),
                error.retry_after if error.retry_after and error.retry_after > 0 else backoff,
            )
        return not self._stopping.is_set()

    def _failed(self, case: Case, error: CallError, calls: int) -> Output:
        failure = Failure(error.type, error.message + (f" (after {calls} attempts)" if calls > 1 else ""))
        if self.system.remote:
            self._failures += 1
        if error.fatal or not self._reached or self._failures >= self._most_failures:
            self.give_up(str(failure))
        return Output(case.id, error=failure)
