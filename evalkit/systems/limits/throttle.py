"""Finds the rate that one server allows, from the calls that it refuses with HTTP 429.

Calls are not spaced at all until the server has shown that it has a limit. From then on each starts a little
sooner than the last, until a refusal slows them down again. If the next call is refused too, all calls pause,
and one at a time goes to see whether the limit has passed. benchmarks/rate_limits.py set the constants.

The spacing starts once well over a quarter of the latest calls were refused, and covers all calls to that
host and port, the judge's too. The run says on standard error that it waits, and waiting never counts as
latency. To avoid the refusals altogether, set `rate_limit`.

A function that raises its SDK's rate-limit error is slowed in the same way, and called again from its start.
An SDK's own retries count as latency, so give its client `max_retries=0`.
"""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

# A limit shows as so many refusals more than this share of the latest calls. Fewer may be chance, and
# calling those again costs less than slowing down all.
EXCESS_REFUSALS, TOLERATED_SHARE = 3.5, 0.24
# The more calls a server refuses by chance, the longer its streaks, so each refusal raises the first number.
ALLOWED_FOR_A_REFUSAL = 0.14
# After so many pauses in a row, all calls wait as long as the server says.
REFUSALS_IN_A_ROW = 4
REMEMBERED_CALLS = 200
# The least share by which each call is faster than the last, and the share of its rate that a refusal leaves.
SPEED_UP, SLOW_DOWN = 0.004, 0.8
# So many slowdowns, with fewer than this many accepted calls among them, put the known rate in doubt.
SLOWDOWNS, FEW_CALLS = 4, 24
# Retry-After counts whole seconds, so this share of the first wait may be rounding.
ROUNDED_UP = 0.9
# In seconds, where the server does not say how long to wait.
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 8.0


@dataclass(slots=True, eq=False)
class Turn:
    """One call's place among the calls to a server."""

    start: float
    # The gap that it kept from the call before.
    gap: float
    refused_at: float | None = None


class Throttle:
    def __init__(self) -> None:
        self._turns = deque[Turn](maxlen=REMEMBERED_CALLS)
        self._queue = asyncio.Lock()
        self._known = _KnownRate()
        # Seconds between starts. Zero until a limit has shown.
        self._gap = 0.0
        self._next_start = 0.0
        # The last pause: when it began, its length, and how many came in a row.
        self._paused_at = self._pause = 0.0
        self._pauses = 0
        self._refusal_takes = 0.0
        # Calls since the last pause, and since the gap was last a guess.
        self._since_pause = self._since_guess = 0
        # The seconds of the last pause that say nothing about the rate.
        self._rounding = 0.0

    @property
    def is_slowing(self) -> bool:
        return self._gap > 0

    async def turn(self, stopping: asyncio.Event) -> Turn:
        """Waits until a call may start, or until `stopping` is set."""
        if gap := self._gap:
            async with self._queue:
                while (wait := self._next_start - now()) > 0 and not stopping.is_set():
                    await pause(wait, stopping)
                gap = self._gap
                self._schedule_next()
        self._turns.append(turn := Turn(now(), gap))
        return turn

    def refused(self, turn: Turn, retry_after: float | None) -> None:
        turn.refused_at = now()
        # It may have been forgotten, or come from a function whose server was not known yet.
        if turn not in self._turns:
            self._turns.append(turn)
        is_first = not self._gap
        # A call that was on its way when the last pause began says nothing new.
        if turn.start < self._paused_at or (is_first and not self._shows_a_limit(turn)):
            return
        # A function may be refused late in its work, which says nothing about the server.
        self._refusal_takes = min(now() - turn.start, 1)
        accepted = _accepted(other for other in self._turns if self._paused_at <= other.start < turn.start)
        if is_first or accepted:
            self._slow_down(turn, len(accepted))
            self._pause, self._pauses = self._gap / 2, 1
        else:
            self._pause = min(max(2 * self._pause, FIRST_PAUSE), max(LONGEST_PAUSE, self._gap))
            self._pauses += 1
            self._gap = max(self._gap, turn.gap)
            if not self._known.rate:
                self._gap, self._since_guess = max(self._gap, self._pause / 4), 0
        self._paused_at, self._since_pause = now(), 0
        self._rounding = ROUNDED_UP * retry_after if is_first and retry_after else 0
        # The refused call always waits as it is told. All others do once it is plain that they must.
        if retry_after and (is_first or self._pauses >= REFUSALS_IN_A_ROW or retry_after < self._gap):
            self._next_start = now() + retry_after
        else:
            self._next_start = max(now() + self._pause, self._next_start)

    def _shows_a_limit(self, turn: Turn) -> bool:
        up_to_it = [other for other in self._turns if other.start <= turn.start or other.refused_at]
        excess = accumulate(bool(other.refused_at) - TOLERATED_SHARE for other in reversed(up_to_it))
        refusals = len(up_to_it) - len(_accepted(up_to_it))
        return max(excess) >= EXCESS_REFUSALS + ALLOWED_FOR_A_REFUSAL * refusals

    def _slow_down(self, turn: Turn, accepted: int) -> None:
        gap, seconds = turn.gap / SLOW_DOWN, turn.start - self._paused_at - self._rounding
        # One or two calls between refusals: the calls are far too fast.
        if gap and accepted <= 2 and (even := seconds / (accepted + 1)) > gap:
            if even > 2 * gap:
                self._since_guess = 0
            gap = even
        # Calls that started about as late as this one may still be refused.
        settled = turn.start - (now() - turn.start) / 2
        turns = [other for other in self._turns if other.start < settled or other.refused_at]
        allows_less = self._known.update(turns)
        if gap and not allows_less:
            self._gap = min(gap, 1 / self._known.rate) if self._known.rate else gap
        elif self._known.rate:
            self._gap = 1 / self._known.rate
        elif not self._gap:
            self._gap = max(FIRST_PAUSE, self._refusal_takes) / 2

    def _schedule_next(self) -> None:
        self._since_pause += 1
        self._since_guess += 1
        if self._since_pause == 1:
            # Leaves time to hear of a refusal before the next call is sent.
            self._next_start = now() + max(self._gap, 2 * self._refusal_takes if self._pauses > 1 else 0)
            return
        # The steps are large after a guess, and when nothing has been refused for long.
        step = SPEED_UP * max(1, (self._since_pause / 25) ** 2) + 4 / (self._since_guess + 1) ** 1.5
        # The rate must not run far ahead in the time that a refusal takes to arrive.
        self._gap = max(self._gap / (1 + min(step, 1, self._gap / (4 * self._refusal_takes + 1e-3))), 1e-9)
        self._next_start = now() + self._gap


class _KnownRate:
    """Calls a second that the server has been seen to allow. A refusal never slows the calls below it."""

    def __init__(self) -> None:
        self.rate = self._best = 0.0
        self._valid_from = 0.0
        self._slowdowns: list[float] = []
        self._was_cut = False

    def update(self, turns: list[Turn]) -> bool:
        """Called at each slowdown. Returns whether the server seems to allow less than it did."""
        self.rate = max(self.rate, _least_rate([turn for turn in turns if turn.start >= self._valid_from]))
        self._best = max(self._best, self.rate)
        self._slowdowns.append(turns[-1].start)
        if len(self._slowdowns) <= SLOWDOWNS:
            return False
        recent = [turn for turn in turns if turn.start >= self._slowdowns[0]]
        del self._slowdowns[:-1]
        if len(_accepted(recent)) >= FEW_CALLS:
            self._was_cut = False
        elif self._was_cut:
            # Fewer calls did not help, so the refusals have another cause.
            self.rate, self._was_cut = self._best, False
        else:
            self.rate, self._valid_from, self._was_cut = _least_rate(recent), recent[0].start, True
        return self._was_cut


def _least_rate(turns: list[Turn]) -> float:
    """A server that refuses a call has less than one left, so it earned all later ones but one since."""
    accepted, rate = _accepted(turns), 0.0
    for turn in turns:
        if turn.refused_at and (count := sum(other.start >= turn.refused_at for other in accepted)) > 1:
            # The last call reached the server at most as long after its start as a refusal takes.
            seconds = accepted[-1].start - turn.start + (turn.refused_at - turn.start)
            rate = max(rate, (count - 1) / max(seconds, 1e-3))
    return rate


def _accepted(turns: Iterable[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.refused_at is None]


def now() -> float:
    return asyncio.get_running_loop().time()


async def pause(seconds: float, stopping: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await stopping.wait()
