"""Shares long computations among the machine's cores, in forked copies of this process.

Whatever a computation changes in a copy is lost. What a copy fails to do is done again in this process, so
errors are raised here.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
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
    """What `compute(items)` gives, in its order. This process does the first share itself."""
    count = max(1, min(_usable_cores(), len(items) // smallest_share))
    own, *others = (items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count))

    def as_lines(share: Sequence[Item]) -> bytes:
        return b"\n".join(map(encode, compute(share)))

    with ExitStack() as stack:
        waiting = [stack.enter_context(in_background(partial(as_lines, share))) for share in others]
        yield from compute(own)
        for lines in waiting:
            yield from map(msgspec.json.Decoder(kind).decode, lines().splitlines())


@contextmanager
def in_background(compute: Callable[[], bytes], is_long: bool = True) -> Iterator[Callable[[], bytes]]:
    """Starts `compute`, and yields a function that waits for its result. Short work is left until then."""
    if not is_long or _usable_cores() < 2:
        yield compute
        return
    import multiprocessing

    context = multiprocessing.get_context("fork")
    reading, writing = context.Pipe(duplex=False)

    def result() -> bytes:
        with suppress(EOFError, OSError):
            return reading.recv_bytes()
        return compute()

    with reading, ExitStack() as stack:
        process = context.Process(target=_in_copy, args=(compute, writing))
        # If there is no memory for a copy, its pipe is closed with nothing in it.
        with writing, suppress(OSError):
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        yield result


def _in_copy(compute: Callable[[], bytes], pipe: "Connection") -> None:
    # The parent handles an interrupt, and ends its copies.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # A collection would write to every object, and so copy the memory that is shared with the parent.
    gc.freeze()
    with suppress(Exception):
        threading.Thread(target=_end_with_parent, daemon=True).start()
        pipe.send_bytes(compute())


def _end_with_parent() -> None:
    """A copy holds the parent's locks, so it must not outlive a parent that was killed."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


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
