"""Runs async work from ordinary code, in a notebook's running loop too."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
# How long cancelled work may take to clean up after an interrupt.
SECONDS_TO_WIND_DOWN = 10
THREAD_NAME = "evalkit"


@cache
def _background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One loop for the life of a process, since users' async clients bind to the first that they meet."""
    loop = asyncio.new_event_loop()
    # A chain runs its synchronous steps here. The default of a few threads would add queueing to latency.
    loop.set_default_executor(ThreadPoolExecutor(1024))

    def serve() -> None:
        while True:
            # A task of the user's that exits stops the loop too. Whoever awaits that task gets the error.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name=THREAD_NAME, daemon=True).start()
    return loop


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), _background_loop(os.getpid()))
    try:
        return future.result()
    except BaseException:
        # Ctrl-C or a kernel interrupt: without this the calls would go on in the background.
        future.cancel()
        ended.wait(SECONDS_TO_WIND_DOWN)
        raise
