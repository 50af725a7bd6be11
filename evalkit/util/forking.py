"""Shares a long computation among the machine's cores, in forked copies of this process."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, TypeVar

import msgspec

from evalkit.util.encoding import encode
from evalkit.util.event_loop import THREAD_NAME

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")
# Each copy takes some memory, and the rest of a run is not shared, so more would gain little.
MOST_PROCESSES = 4


def in_processes(
    compute: Callable[[Sequence[Item]], Iterable[Result]],
    items: Sequence[Item],
    kind: type[Result],
    smallest_share: int,
) -> Iterator[Result]:
    """What `compute(items)` gives, in its order. Whatever `compute` changes in a copy is lost.

    This process does the first share itself, and the share of any copy that fails, so errors are raised here.
    """
    count = min(_usable_cores(), len(items) // smallest_share)
    if count < 2:
        yield from compute(items)
        return
    import multiprocessing

    context, decode = multiprocessing.get_context("fork"), msgspec.json.Decoder(kind).decode
    own, *others = (items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count))
    with ExitStack() as stack:
        pipes: list[Connection] = []
        for share in others:
            reading, writing = context.Pipe(duplex=False)
            pipes.append(stack.enter_context(reading))
            process = context.Process(target=_in_copy, args=(compute, share, writing, pipes, os.getpid()))
            # If there is no memory for a copy, its pipe is closed with nothing in it.
            with writing, suppress(OSError):
                process.start()
                stack.callback(process.join)
                stack.callback(process.kill)
        yield from compute(own)
        for share, pipe in zip(others, pipes, strict=True):
            try:
                lines = pipe.recv_bytes().splitlines()
            except (EOFError, OSError):
                yield from compute(share)
            else:
                yield from map(decode, lines)


def _in_copy(
    compute: Callable[[Sequence[Item]], Iterable[object]],
    share: Sequence[Item],
    pipe: "Connection",
    parents_pipes: "list[Connection]",
    parent: int,
) -> None:
    # The parent handles an interrupt, and ends its copies.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    for inherited in parents_pipes:
        inherited.close()
    with suppress(Exception):
        lines = bytearray()
        for result in compute(share):
            # A copy holds the parent's locks, so it must not outlive a parent that was killed.
            if os.getppid() != parent:
                return
            lines += encode(result) + b"\n"
        pipe.send_bytes(lines)


def _usable_cores() -> int:
    """One where forking is unsafe: outside Linux, and beside a thread that may hold a lock, as in Jupyter."""
    # evalkit's own event loop is idle whenever its caller is not waiting for it.
    threads = [thread for thread in threading.enumerate() if thread.name != THREAD_NAME]
    # A worker of multiprocessing may not have children.
    if sys.platform != "linux" or len(threads) > 1 or _is_a_child():
        return 1
    return min(len(os.sched_getaffinity(0)), MOST_PROCESSES)


def _is_a_child() -> bool:
    return "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None
