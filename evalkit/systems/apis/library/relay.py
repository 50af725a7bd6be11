"""Carries an SDK's request over evalkit's own connection.

The SDKs read addresses, keys, headers and proxies from the environment, follow redirects and retry. So they
get no real address, key or connection. They write a request's path and body, and read its reply.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

import httpx2

from evalkit.systems.call_errors import CallError
from evalkit.systems.http_client import Chunk
from evalkit.util.encoding import parse_json

# What the SDKs are given. No name under `.invalid` exists.
NO_ADDRESS, NO_KEY = "https://relay.invalid", "no-key"
Send = Callable[[str, dict[str, Any]], Awaitable[list[Chunk]]]


class Exchange:
    """One request and its reply. The reply is received whole, so that its times owe nothing to the SDK."""

    def __init__(self, send: Send) -> None:
        self._send, self._loop = send, asyncio.get_running_loop()
        self.chunks: list[Chunk] = []
        # When the part of the reply that the SDK is now reading arrived.
        self.milliseconds = 0.0
        # The SDKs wrap what is raised within them, so it is kept here.
        self.error: CallError | None = None
        self._cancel: Callable[[], object] = lambda: None

    def __enter__(self) -> "Exchange":
        self._token = current_exchange.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._cancel()
        current_exchange.reset(self._token)

    async def send(self, url: str, content: bytes) -> None:
        # A second request would be a retry that no limit or count knows of.
        if self.error or self.chunks:
            raise self.error or CallError("bad_reply", "the reply was not accepted")
        try:
            self.chunks = await self._send(url.removeprefix(NO_ADDRESS), parse_json(content))
        except CallError as error:
            self.error = error
            raise

    def send_from_thread(self, url: str, content: bytes) -> None:
        sending = asyncio.run_coroutine_threadsafe(self.send(url, content), self._loop)
        self._cancel = sending.cancel
        sending.result()

    def stream(self) -> Iterator[bytes]:
        for chunk in self.chunks:
            self.milliseconds = chunk.milliseconds
            yield chunk.data

    def close(self) -> None:
        """With `stream`, this is what botocore needs of a reply's body."""


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")


class _Relay(httpx2.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = current_exchange.get()
        await exchange.send(str(request.url), await request.aread())

        async def content() -> AsyncIterator[bytes]:
            for data in exchange.stream():
                yield data
                # Other calls are being timed, so a long stream must not hold up the event loop.
                await asyncio.sleep(0)

        return httpx2.Response(200, content=content(), headers={"Content-Type": "application/json"})


def http_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Relay(), trust_env=False, timeout=None)


def relay_for_botocore(request: Any, **_: Any) -> Any:
    """Handles botocore's event `before-send`, in one of its threads."""
    from botocore.awsrequest import AWSResponse

    exchange = current_exchange.get()
    exchange.send_from_thread(request.url, request.body)
    return AWSResponse(request.url, 200, {}, exchange)
