"""Keeps a bounded number of calls in flight until a plan has no more."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Protocol, TypeVar

from evalkit.records.cases import Case
from evalkit.records.outputs import Side
from evalkit.records.trials import Slot, Trial
from evalkit.systems.base import RemoteExecutor, System
from evalkit.systems.calls.retries import Caller
from evalkit.systems.limits.open_files import calls_that_fit
from evalkit.systems.limits.shared import SharedLimits
from evalkit.util.event_loop import run_sync
from evalkit.util.garbage_collection import usual_gc

T = TypeVar("T")


class Plan(Protocol):
    label: str
    # How many trials it will ask for, where that is known.
    size: int | None

    def next_trial(self) -> tuple[Case, Slot] | None:
        """None means nothing for now: an arrival may lead to more."""

    async def arrived(self, trial: Trial) -> None: ...


def dispatch(
    plan: Plan,
    systems: Mapping[Side, System],
    concurrency: int,
    tolerated_failures: int,
    limits: SharedLimits,
) -> str | None:
    """Make the plan's calls. Returns why it stopped early, if it did."""
    if any(system.spec.serial for system in systems.values()):
        concurrency = 1
    # One more for the judge, which grades re-runs as they arrive.
    concurrency = calls_that_fit(concurrency, 1 + sum(system.open_files for system in systems.values()))
    runs_user_code = any(system.hooks or not system.remote for system in systems.values())
    with _progress(plan.label, plan.size, "call") as advance, usual_gc(runs_user_code):
        return run_sync(_dispatch(plan, systems, concurrency, tolerated_failures, limits, advance))


async def _dispatch(
    plan: Plan,
    systems: Mapping[Side, System],
    concurrency: int,
    tolerated: int,
    limits: SharedLimits,
    advance: Callable[[], object],
) -> str | None:
    stopping = asyncio.Event()
    callers = {side: Caller(side, system, limits, stopping, tolerated) for side, system in systems.items()}
    async with AsyncExitStack() as stack:
        for system in filter(None, [*systems.values(), *(system.hook_host for system in systems.values())]):
            await system.open()
            stack.push_async_callback(system.close)
        await _Workers(plan, callers, concurrency, stopping, advance).run()
    if limits.budget and limits.budget.stopped:
        return limits.budget.stopped
    return next((f"the {side} failed with {c.given_up}" for side, c in callers.items() if c.given_up), None)


class _Workers:
    def __init__(
        self,
        plan: Plan,
        callers: Mapping[Side, Caller],
        concurrency: int,
        stopping: asyncio.Event,
        advance: Callable[[], object],
    ) -> None:
        self._plan, self._callers, self._stopping, self._advance = plan, callers, stopping, advance
        self._slots, self._arrival = asyncio.Semaphore(concurrency), asyncio.Event()
        # Re-runs wait for their grades, so extra workers keep the slots busy meanwhile.
        self._count = concurrency * (1 if plan.size else 3)
        self._in_flight = 0
        self._cluster = _shared_cluster([caller.system for caller in callers.values()])

    async def run(self) -> None:
        async with _task_group() as self._tasks:
            for _ in range(self._count):
                self._tasks.create_task(self._work())

    async def _work(self) -> None:
        while not self._stopping.is_set():
            async with self._slots:
                if job := self._next_job():
                    trial = await self._callers[job[1].side].trial(*job)
            if job:
                await self._deliver(trial)
            elif self._in_flight:
                self._arrival.clear()
                await self._arrival.wait()
            else:
                return

    async def _queue_on_cluster(self, case: Case, slot: Slot) -> None:
        """Takes no slot, since the cluster's threads limit how many calls run at once."""
        await self._deliver(await self._callers[slot.side].trial(case, slot))

    def _next_job(self) -> tuple[Case, Slot] | None:
        job = None if self._stopping.is_set() else self._plan.next_trial()
        if job:
            self._in_flight += 1
        return job

    async def _deliver(self, trial: Trial) -> None:
        await self._plan.arrived(trial)
        self._in_flight -= 1
        self._advance()
        self._arrival.set()
        while (
            self._cluster and self._in_flight < self._cluster.calls_to_queue() and (job := self._next_job())
        ):
            self._tasks.create_task(self._queue_on_cluster(*job))
        # A call that never waits would otherwise keep the loop from seeing an interrupt.
        if not self._callers[trial.side].system.remote or trial.output.error:
            await asyncio.sleep(0)


def _shared_cluster(systems: list[System]) -> RemoteExecutor | None:
    """The cluster, if every call goes to it and no system has a limit of its own."""
    for system in systems:
        if (
            not system.remote_executor
            or system.spec.serial
            or system.spec.concurrency
            or system.spec.rate_limit
        ):
            return None
    return systems[0].remote_executor if systems else None


def for_each(items: Sequence[T], handle: Callable[[T], Awaitable[object]], workers: int, label: str) -> None:
    """Handle every item, that many at a time."""
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await handle(item)
            advance()
            await asyncio.sleep(0)

    async def run_all() -> None:
        async with _task_group() as tasks:
            for _ in range(min(workers, len(items))):
                tasks.create_task(work())

    with _progress(label, len(items), "item") as advance:
        run_sync(run_all())


@asynccontextmanager
async def _task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Raises the first task's error itself, and not a group of errors."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


@contextmanager
def _progress(label: str, size: int | None, unit: str) -> Iterator[Callable[[], object]]:
    if "ipykernel" not in sys.modules and not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=label, total=size, unit=unit, leave=False) as bar:
        yield bar.update
