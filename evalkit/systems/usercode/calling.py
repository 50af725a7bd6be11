"""Calls the user's functions, sync or async, without holding up the event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

SECONDS_TO_CLEAN_UP = 1


class UserCodeError(Exception):
    """The user's function raised `__cause__`."""


async def call(function: Callable[..., Any], *arguments: Any) -> Any:
    # A task of its own, so that a function that swallows its cancellation can be left behind.
    task = asyncio.create_task(_call(function, arguments))
    # Reading a late error keeps asyncio from logging it.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.shield(task)
    finally:
        if task.cancel():
            await asyncio.wait([task], timeout=SECONDS_TO_CLEAN_UP)


async def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        is_async = inspect.iscoroutinefunction(function)
        result = function(*arguments) if is_async else await _in_thread(function, arguments)
        return await result if inspect.isawaitable(result) else result
    except UserCodeError:
        raise
    except BaseException as error:
        # A timeout or an interrupt cancels this task; any other CancelledError is the function's own.
        if (
            isinstance(error, asyncio.CancelledError)
            and (task := asyncio.current_task())
            and task.cancelling()
        ):
            raise
        raise UserCodeError from error


def _in_thread(function: Callable[..., Any], arguments: tuple[Any, ...]) -> "asyncio.Future[Any]":
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(function(*arguments))
        except BaseException as error:
            wrapped = UserCodeError()
            wrapped.__cause__ = error
            done.set_exception(wrapped)

    # Not a pool: a function that hangs must neither hold a worker nor keep the process from ending.
    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(done)
