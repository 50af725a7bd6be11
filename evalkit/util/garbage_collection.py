"""Keeps Python's garbage collector from slowing large runs."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

_USUAL = gc.get_threshold()
# A run builds many small records that live to its end, which the usual setting would scan over and over.
_INFREQUENT = 500_000, 20, 100


def collect_infrequently() -> None:
    gc.set_threshold(*_INFREQUENT)


@contextmanager
def infrequent_gc() -> Iterator[None]:
    """For code that runs in the user's process, whose setting is restored afterwards."""
    with _thresholds(_INFREQUENT):
        yield


def usual_gc(is_needed: bool) -> AbstractContextManager[None]:
    """For the user's code, which may make an SDK's client for each call. Only a collection closes those."""
    return _thresholds(_USUAL if is_needed else gc.get_threshold())


@contextmanager
def _thresholds(thresholds: tuple[int, int, int]) -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(*thresholds)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def keep_until_exit(value: object) -> None:
    """For a command that is about to end, which takes less time than to free a run record by record."""
    # Only the collector frees what refers to itself, and it leaves alone what is frozen.
    cycle = [value]
    cycle.append(cycle)
    gc.freeze()
