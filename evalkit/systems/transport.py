"""JSON over HTTP, with each failure classed as retryable, permanent or fatal."""

import ipaddress
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp

from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import LARGEST_REPLY
from evalkit.systems.call_errors import CallError, status_within
from evalkit.systems.call_errors import status_error as status_error
from evalkit.util import secrets
from evalkit.util.encoding import as_text, encode, parse_json, replace_surrogates
from evalkit.util.wording import shorten


class Chunk(NamedTuple):
    """Part of a reply, and how long after the start of the request it arrived."""

    milliseconds: float
    data: bytes


class Transport:
    def __init__(self, spec: SystemSpec, url: str) -> None:
        headers = {name: secrets.expand(value) for name, value in spec.headers.items()}
        if spec.api_key_env:
            key = secrets.from_environment(spec.api_key_env)
            headers |= (
                {spec.api_key_header: key} if spec.api_key_header else {"Authorization": f"Bearer {key}"}
            )
        self.hide = secrets.Secrets(spec.secret_variables).hide
        self._proxy = _proxy_for(url)
        self._session = aiohttp.ClientSession(
            headers={"Content-Type": "application/json"} | headers,
            connector=aiohttp.TCPConnector(limit=0),
            # A cookie would carry state from one case into the next.
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        )

    async def close(self) -> None:
        await self._session.close()

    async def fetch(self, method: str, url: str, body: Any = None) -> bytes:
        return b"".join(chunk.data for chunk in await self.receive(method, url, body))

    async def receive(
        self, method: str, url: str, body: Any, headers: Mapping[str, str] | None = None
    ) -> list[Chunk]:
        """The whole reply, as it arrived. `headers` are added to the system's own."""
        data = None if body is None else encode(body)
        chunks, size, start = [], 0, time.perf_counter()
        try:
            # A redirect would take the cases, and the key, to a place that the user did not name.
            request = self._session.request(
                method, url, data=data, headers=headers, proxy=self._proxy, allow_redirects=False
            )
            async with request as response:
                async for part in response.content.iter_any():
                    chunks.append(Chunk((time.perf_counter() - start) * 1000, part))
                    size += len(part)
                    if size > LARGEST_REPLY:
                        raise CallError("reply_too_large", f"the reply is over {LARGEST_REPLY >> 20} MiB")
        except aiohttp.ClientSSLError as error:
            raise CallError(
                "tls", f"{error}; SSL_CERT_FILE names the certificates to trust", fatal=True
            ) from None
        except aiohttp.ClientConnectorError as error:
            raise CallError("unreachable", str(error), retryable=True) from None
        except (aiohttp.ClientError, OSError) as error:
            raise CallError(
                "connection", replace_surrogates(f"{type(error).__name__}: {error}"), retryable=True
            ) from None
        if not 200 <= response.status < 300:
            text = as_text(b"".join(chunk.data for chunk in chunks))
            raise status_error(response.status, response.headers, self.hide(text))
        return chunks

    async def send(self, method: str, url: str, body: Any) -> Any:
        return self.parse(await self.fetch(method, url, body))

    def parse(self, content: bytes) -> Any:
        """A successful reply's JSON, or that of one event in a stream."""
        text = as_text(content)
        try:
            reply = parse_json(text)
        except ValueError:
            cut_off = text.lstrip()[:1] in ("{", "")
            excerpt = shorten(self.hide(text), 200)
            raise CallError("bad_reply", f"the reply is not JSON: {excerpt}", retryable=cut_off) from None
        if status := status_within(reply):
            raise status_error(status, {}, self.hide(text))
        return reply


def _proxy_for(url: str) -> str | None:
    # aiohttp's own trust_env would also send what it finds in ~/.netrc.
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return None
    # Like curl, take a bare host:port as an HTTP proxy.
    return proxy if "://" in proxy else f"http://{proxy}"
