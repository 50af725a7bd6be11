"""Sends quick calls to the workers several at a time, since each of Dask's tasks costs some milliseconds.

A batch holds up to 128 calls, or 0.2 s of work. Batches fill only if `concurrency` is at least the number of
the cluster's threads, and no system has its own `concurrency`, `rate_limit` or `serial`.
"""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Call = TypeVar("Call")
Result = TypeVar("Result")
# Long beside a task's own cost, and short enough that little is done twice when a worker dies.
SECONDS_A_BATCH = 0.2
LARGEST_BATCH = 128


class Batches(Generic[Call, Result]):
    def __init__(
        self,
        run: Callable[[list[Call]], Awaitable[tuple[list[Result], float]]],
        threads: int,
        concurrency: int,
    ) -> None:
        """`run` gives the results of the calls that it had time for, and the seconds that those took."""
        self._run, self._threads, self._concurrency = run, threads, concurrency
        self._waiting = deque[tuple[Call, asyncio.Future[Result]]]()
        self._running = set[asyncio.Task[None]]()
        self._calls = 0
        # Calls go alone until they are known to be quick.
        self._seconds_a_call = SECONDS_A_BATCH

    async def call(self, call: Call) -> Result:
        loop = asyncio.get_running_loop()
        result: asyncio.Future[Result] = loop.create_future()
        if not self._waiting:
            loop.call_soon(self._send_waiting)
        self._waiting.append((call, result))
        self._calls += 1
        try:
            return await result
        finally:
            self._calls -= 1

    def cancel(self) -> None:
        self._waiting.clear()
        for task in self._running:
            task.cancel()

    def calls_to_queue(self) -> int:
        """Enough for one batch on each thread and one in waiting, unless that could exceed `concurrency`."""
        return 2 * self._size * self._threads if self._size > 1 and self._threads <= self._concurrency else 0

    @property
    def _size(self) -> int:
        return min(int(SECONDS_A_BATCH / self._seconds_a_call), LARGEST_BATCH)

    def _send_waiting(self) -> None:
        # No batch is so large that another thread is left without work.
        size = max(1, min(self._size, math.ceil(self._calls / self._threads)))
        # Quick calls gather here while every thread is busy.
        most_tasks = self._threads if size > 1 else max(self._threads, self._concurrency)
        while self._waiting and len(self._running) < most_tasks:
            batch = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
            self._running.add(task := asyncio.create_task(self._send(batch)))
            task.add_done_callback(self._finished)

    def _finished(self, task: "asyncio.Task[None]") -> None:
        self._running.discard(task)
        self._send_waiting()

    async def _send(self, batch: list[tuple[Call, "asyncio.Future[Result]"]]) -> None:
        try:
            results, seconds = await self._run([call for call, _ in batch])
        except Exception as error:
            for _, waiting in batch:
                if not waiting.done():
                    waiting.set_exception(error)
            return
        # One slow call makes the batches small at once, and they grow back by halves.
        self._seconds_a_call = max(seconds / len(results), self._seconds_a_call / 2, 1e-6)
        self._waiting.extendleft(reversed(batch[len(results) :]))
        for (_, waiting), result in zip(batch, results, strict=False):
            if not waiting.done():
                waiting.set_result(result)
