"""Decides when a failed call is retried and when a system is given up, and keeps to the run's limits.

- HTTP 408, 409, 429, 500 and above, a lost connection, a body that is cut off, and such an error under HTTP
  200 are retried. The pause starts at 0.1 s and doubles, up to 5 s, until the system has answered nothing for
  90 s. A call that fails while others are answered, the only case that gets HTTP 500, and an endpoint or
  service that times out get 9 retries. `retries` replaces these limits.
- `Retry-After`, `retry-after-ms` and `x-should-retry` are obeyed. A wait of over 120 s ends the retries, and
  with HTTP 429 it ends the run.
- HTTP 401 or 402, a spent quota (also where a function raises it) and a certificate that is not trusted stop
  the run.
- A server that has never been reached gets 3 retries, and then the run stops. It also stops after 20 failed
  trials in a row from one server, or more if `invalid_pairs` allows more.
- Any other status, a redirect, or a reply of the wrong shape is an error for that trial.
- So is a function or command that raises, exits or times out. It is retried only if `retries` is set.

A trial with an error makes its case `incomparable`. Running again on the same folder retries just those
trials.
"""

import asyncio
import math
import random
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from evalkit.records.cases import Case
from evalkit.records.outputs import Failure, Output
from evalkit.records.trials import Slot, Trial
from evalkit.systems.base import System
from evalkit.systems.call_errors import RATE_LIMITED, CallError
from evalkit.systems.calls.attempt import attempt
from evalkit.systems.calls.conversation import Attempt, Called, converse
from evalkit.systems.limits.budget import OVER_BUDGET, cost_of
from evalkit.systems.limits.shared import SharedLimits
from evalkit.systems.limits.throttle import Throttle, now, pause
from evalkit.systems.remote import RemoteSystem

# With one call in five failing, ten attempts lose one trial in ten million.
REMOTE_RETRIES = 9
# A server that has never answered probably has a mistyped address, so the run ends sooner.
RETRIES_BEFORE_FIRST_CONTACT = 3
# Exponential backoff, in seconds.
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
# How long a system may answer nothing, in seconds: a minute's limit or outage, and a margin.
LONGEST_OUTAGE = 90
# A call that fails this often while others are answered has a fault of its own.
FAILURES_AMONG_ANSWERS = 3
# Shorter waits, in seconds, are not announced.
NOTICEABLE_WAIT = 1
# This many failed trials in a row mean that the system is down, not that the cases are bad.
FAILURES_IN_A_ROW = 20


@dataclass
class _Attempts:
    """The attempts to get one answer."""

    made: int = 0
    started: float = 0.0
    failures_among_answers: int = 0
    # How many answers the system had given when the last attempt failed.
    answers_seen: int | None = None
    first_failure: float = math.inf


class Caller:
    def __init__(
        self,
        role: str,
        system: System,
        limits: SharedLimits,
        stopping: asyncio.Event,
        tolerated_failures: int,
    ) -> None:
        self.role, self.system, self.spec, self._limits = role, system, system.spec, limits
        # The reason that calls were stopped, or None.
        self.given_up: str | None = None
        self._stopping = stopping
        self._concurrency = (
            asyncio.Semaphore(self.spec.concurrency) if self.spec.concurrency else nullcontext()
        )
        executor = system.remote_executor
        self._attempt = executor.attempt if executor else partial(attempt, system)
        # Calls that queued on a cluster would start there in a burst.
        self._free_thread = executor.threads if executor and self.spec.rate_limit else nullcontext()
        self._next_start = 0.0
        self._answers = 0
        # When each attempt failed, since the last answer.
        self._failed_at: list[float] = []
        self._failing_cases: set[str] = set()
        # When the latest of the answered attempts started.
        self._last_answered = 0.0
        self._failures, self._most_failures = 0, max(FAILURES_IN_A_ROW, tolerated_failures + 1)

    async def trial(self, case: Case, slot: Slot) -> Trial:
        case = self.system.as_asked(case)
        async with self._concurrency:
            if case.input.is_conversation:
                output, calls, started = await converse(self.system, case, self._call)
            else:
                output, calls, started = await self._call(self._attempt, case)
        output.trial = slot.number
        if output.error:
            # A conversation's earlier turns were paid for, which still counts once this trial is replaced.
            output.cost = cost_of(output, self.system.prices)
        return Trial(
            slot.side, output, slot.rerun, calls, round(started, 6), bool(output.error and self.given_up)
        )

    def give_up(self, reason: str) -> None:
        self.given_up = self.given_up or reason
        self._stopping.set()

    async def _call(self, attempt: Attempt, case: Case) -> Called:
        """Gets one answer, within the limits and with retries."""
        attempts, budget = _Attempts(started=time.time()), self._limits.budget
        while True:
            try:
                async with budget.reserved(self.role) if budget else nullcontext():
                    output = await self._attempt_in_turn(attempt, case, attempts)
                    # A provider's filter may answer without counting tokens.
                    if budget and (output.usage or output.cost or output.finish != "filtered"):
                        budget.charge(self.role, cost_of(output, self.system.prices))
            except CallError as error:
                if error.retryable:
                    self._failed_at.append(now())
                    self._failing_cases.add(case.id)
                if not await self._wait_to_retry(error, attempts):
                    return self._failed(case, error, attempts.made), attempts.made, attempts.started
            else:
                self._answers, self._failures, self._failed_at = self._answers + 1, 0, []
                self._failing_cases.clear()
                self._limits.reached.add(self._server)
                return output, attempts.made, attempts.started

    async def _attempt_in_turn(self, attempt: Attempt, case: Case, attempts: _Attempts) -> Output:
        """All waiting comes before the attempt, and so is no part of the answer's latency."""
        async with self._free_thread:
            await self._wait_for_rate_limit()
            throttle = self._throttle
            turn = await throttle.turn(self._stopping)
            if self._stopping.is_set() and throttle.is_slowing:
                raise CallError("stopped", "not called")
            attempts.made, attempts.started = attempts.made + 1, time.time()
            try:
                output = await attempt(case)
            except CallError as error:
                if error.server:
                    self._limits.servers[self.role] = error.server
                if error.type == RATE_LIMITED and error.retryable and not self._is_down:
                    self._throttle.refused(turn, error.retry_after)
                raise
            self._last_answered = max(self._last_answered, turn.start)
            return output

    @property
    def _server(self) -> str:
        """Functions count as one server, until their errors say which they call."""
        return (
            self.system.server if isinstance(self.system, RemoteSystem) else self._limits.servers[self.role]
        )

    @property
    def _throttle(self) -> Throttle:
        return self._limits.throttles[self._server]

    @property
    def _seconds_failing(self) -> float:
        return now() - self._failed_at[0] if self._failed_at else 0

    @property
    def _is_down(self) -> bool:
        return self._seconds_failing > LONGEST_OUTAGE and len(self._failed_at) > REMOTE_RETRIES

    async def _wait_for_rate_limit(self) -> None:
        if self.spec.rate_limit:
            start = max(now(), self._next_start)
            self._next_start = start + 1 / self.spec.rate_limit
            await asyncio.sleep(start - now())

    async def _wait_to_retry(self, error: CallError, attempts: _Attempts) -> bool:
        """Whether to try again. If so, it first waits for the backoff or the server's Retry-After."""
        if error.type not in ("unreachable", "connection", "timeout", OVER_BUDGET):
            self._limits.reached.add(self._server)
        attempts.first_failure = min(attempts.first_failure, now())
        attempts.failures_among_answers += attempts.answers_seen not in (None, self._answers)
        attempts.answers_seen = self._answers
        if self._stopping.is_set() or not self._may_retry(error, attempts):
            return False
        is_paced = error.type == RATE_LIMITED and self._throttle.is_slowing
        backoff = min(FIRST_PAUSE * 2 ** min(attempts.made - 1, 10), LONGEST_PAUSE) * random.uniform(0.75, 1)
        wait = (
            error.retry_after if error.retry_after and error.retry_after > 0 else 0 if is_paced else backoff
        )
        if is_paced or max(wait, self._seconds_failing) >= NOTICEABLE_WAIT:
            self._announce(error)
        await pause(wait, self._stopping)
        return not self._stopping.is_set()

    def _may_retry(self, error: CallError, attempts: _Attempts) -> bool:
        retries, is_servers = self.spec.retries, self.system.remote or error.type == RATE_LIMITED
        # Local code cannot say whether its failure is temporary, so it is retried only if the user asks.
        if error.fatal or not is_servers:
            return not error.fatal and attempts.made <= (retries or 0)
        if not error.retryable or (self._is_mistyped(error) and attempts.made > RETRIES_BEFORE_FIRST_CONTACT):
            return False
        if retries is not None:
            return attempts.made <= retries
        # A timeout has had its wait already.
        if error.type == "timeout" or self._server not in self._limits.reached:
            return attempts.made <= REMOTE_RETRIES
        return not self._is_down and not (
            attempts.made > REMOTE_RETRIES and self._is_own_fault(error, attempts)
        )

    def _is_own_fault(self, error: CallError, attempts: _Attempts) -> bool:
        """Whether the call fails for what it asks, so that there is no outage to wait out."""
        # A server that is down seldom says HTTP 500, and one that breaks on a request usually does.
        if error.type == "http_500":
            return len(self._failing_cases) == 1 or self._last_answered > attempts.first_failure
        return attempts.failures_among_answers >= FAILURES_AMONG_ANSWERS

    def _is_mistyped(self, error: CallError) -> bool:
        return error.type == "unreachable" and self._server not in self._limits.reached

    def _announce(self, error: CallError) -> None:
        server = f"the {self.role}'s server"
        if error.type == RATE_LIMITED:
            notice = f"{server} limits the rate of calls (HTTP 429). The run waits, and calls it more slowly"
        else:
            notice = f"{server} does not answer ({error.type}). The run waits, and tries again"
        self._limits.announce(notice)

    def _failed(self, case: Case, error: CallError, calls: int) -> Output:
        failure = Failure(error.type, error.message + (f" (after {calls} attempts)" if calls > 1 else ""))
        if self.system.remote or error.type == RATE_LIMITED:
            self._failures += 1
        if error.fatal or self._is_mistyped(error) or self._failures >= self._most_failures:
            self.give_up(str(failure))
        return Output(case.id, error=failure)
