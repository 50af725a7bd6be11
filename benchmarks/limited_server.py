"""A chat server on loopback that limits its rate, and a clock that skips the waiting."""

import asyncio
import json
import math
import random
import selectors
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self
from unittest import mock

from aiohttp import web

from evalkit.util.event_loop import run_sync

# Takes the seconds since the first request. Returns 0 to answer, or the seconds until it would.
Limit = Callable[[float], float]
HEADERS: dict[str, Callable[[float], dict[str, str]]] = {
    "none": lambda wait: {},
    "retry-after-ms": lambda wait: {"retry-after-ms": str(math.ceil(wait * 1000))},
    "Retry-After": lambda wait: {"Retry-After": str(math.ceil(wait))},
}


def token_bucket(rate: float, burst: int) -> Limit:
    tokens, last = float(burst), 0.0

    def take(now: float) -> float:
        nonlocal tokens, last
        tokens, last = min(burst, tokens + (now - last) * rate), now
        if tokens < 1:
            return (1 - tokens) / rate
        tokens -= 1
        return 0

    return take


def per_minute(calls: int) -> Limit:
    made = Counter[float]()

    def take(now: float) -> float:
        made[now // 60] += 1
        return 0 if made[now // 60] <= calls else 60 - now % 60

    return take


class LimitedServer:
    """It runs in evalkit's own event loop, and so keeps the same time."""

    def __init__(self, limit: Limit, header: str = "none", latency: float = 0.3, trip: float = 0.01) -> None:
        """An answer takes about `latency` seconds, and the way to the server and back about `trip`."""
        self.limit, self._headers, self._latency, self._trip = limit, HEADERS[header], latency, trip
        self.refusal = 429
        # When each request came, and when the last was answered, in seconds since the first.
        self.requests: list[float] = []
        self.seconds = 0.0
        self._first: float | None = None
        self._random = random.Random(0)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/v1"

    def __enter__(self) -> Self:
        run_sync(self.start())
        return self

    def __exit__(self, *_: object) -> None:
        run_sync(self.stop())

    async def start(self) -> None:
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=512).start()

    async def stop(self) -> None:
        await self._runner.cleanup()

    def _now(self) -> float:
        now = asyncio.get_running_loop().time()
        self._first = now if self._first is None else self._first
        return now - self._first

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        model = (await request.json())["model"]
        self.requests.append(self._now())
        await asyncio.sleep(self._trip * self._random.uniform(0.4, 0.6))
        wait = self.limit(self._now())
        await asyncio.sleep(self._trip / 2 + (0 if wait else self._latency * self._random.uniform(0.5, 1.5)))
        if wait:
            return web.json_response({"error": "not now"}, status=self.refusal, headers=self._headers(wait))
        self.seconds = self._now()
        text = json.dumps({"reason": "It is clear.", "score": 5}) if model == "judge" else "ok"
        return web.json_response({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})


class _Skipping(selectors.DefaultSelector):
    now = 1.0

    def select(self, timeout: float | None = None) -> Any:
        ready = super().select(None if timeout is None else 0)
        if timeout and not ready:
            self.now += timeout
        return ready


@contextmanager
def skipping_waits() -> Iterator[Callable[[], float]]:
    """Gives evalkit an event loop whose clock jumps whenever all its work waits. Yields that clock."""
    selector = _Skipping()

    class Loop(asyncio.SelectorEventLoop):
        def time(self) -> float:
            return selector.now

    loop = Loop(selector)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        with mock.patch("evalkit.util.event_loop._background_loop", lambda pid: loop):
            yield loop.time
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
