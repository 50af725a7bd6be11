"""Keeps a bounded number of calls in flight until a plan has no more."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from typing import Any, Protocol, TypeVar

from evalkit.records.cases import Case
from evalkit.records.outputs import Side
from evalkit.records.trials import Slot, Trial
from evalkit.systems.base import System
from evalkit.systems.calls.retries import Caller
from evalkit.systems.limits.open_files import calls_that_fit
from evalkit.systems.limits.shared import SharedLimits
from evalkit.util.event_loop import run_sync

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
    with _progress(plan.label, plan.size, "call") as advance:
        return run_sync(_dispatch(plan, systems, concurrency, tolerated_failures, limits, advance))


async def _dispatch(
    plan: Plan,
    systems: Mapping[Side, System],
    concurrency: int,
    tolerated: int,
    limits: SharedLimits,
    advance: Callable[[], object],
) -> str | None:
    stopping, arrival = asyncio.Event(), asyncio.Event()
    callers = {side: Caller(side, system, limits, stopping, tolerated) for side, system in systems.items()}
    slots, in_flight = asyncio.Semaphore(concurrency), 0

    async def work() -> None:
        nonlocal in_flight
        while not stopping.is_set():
            async with slots:
                if job := not stopping.is_set() and plan.next_trial():
                    in_flight += 1
                    trial = await callers[job[1].side].trial(*job)
            if job:
                await plan.arrived(trial)
                in_flight -= 1
                advance()
                arrival.set()
                # A system that never waits would otherwise keep the loop from seeing an interrupt.
                if not systems[trial.side].remote or trial.output.error:
                    await asyncio.sleep(0)
            elif in_flight:
                arrival.clear()
                await arrival.wait()
            else:
                return

    async with AsyncExitStack() as stack:
        for system in filter(None, [*systems.values(), *(system.hook_host for system in systems.values())]):
            await system.open()
            stack.push_async_callback(system.close)
        # Re-runs wait for their grades, so extra workers keep the slots busy meanwhile.
        await _run_workers(work, concurrency * (1 if plan.size else 3))
    if limits.budget and limits.budget.stopped:
        return limits.budget.stopped
    return next((f"the {side} failed with {c.given_up}" for side, c in callers.items() if c.given_up), None)


def for_each(items: Sequence[T], handle: Callable[[T], Awaitable[object]], workers: int, label: str) -> None:
    """Handle every item, that many at a time."""
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await handle(item)
            advance()
            await asyncio.sleep(0)

    with _progress(label, len(items), "item") as advance:
        run_sync(_run_workers(work, min(workers, len(items))))


async def _run_workers(work: Callable[[], Coroutine[Any, Any, None]], count: int) -> None:
    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(count):
                workers.create_task(work())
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
