"""Keeps Python's garbage collector from slowing large runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_infrequently() -> None:
    """A run builds many small records that live to its end, which the default would scan over and over."""
    gc.set_threshold(100_000, 20, 100)


@contextmanager
def infrequent_gc() -> Iterator[None]:
    """For code that runs in the user's process, whose setting is restored afterwards."""
    before = gc.get_threshold()
    collect_infrequently()
    try:
        yield
    finally:
        gc.set_threshold(*before)
