"""JSON over HTTP, with each failure classed as retryable, permanent or fatal."""

import email.utils
import ipaddress
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp

from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import LARGEST_REPLY, CallError
from evalkit.util import secrets
from evalkit.util.encoding import as_text, encode, parse_json, replace_surrogates
from evalkit.util.wording import shorten

# A longer Retry-After, in seconds, fails the call instead of stalling the run.
LONGEST_WAIT = 120
_QUOTA_CODES = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
)
# With these, OpenAI and Azure refuse a prompt. That is the system's answer, and no failure of the call.
_REFUSAL_CODES = ("content_filter", "invalid_prompt", "content_policy_violation", "cyber_policy")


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
            return parse_json(text)
        except ValueError:
            cut_off = text.lstrip()[:1] in ("{", "")
            excerpt = shorten(self.hide(text), 200)
            raise CallError("bad_reply", f"the reply is not JSON: {excerpt}", retryable=cut_off) from None


def _proxy_for(url: str) -> str | None:
    # aiohttp's own trust_env would also send what it finds in ~/.netrc.
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    proxies = urllib.request.getproxies()
    return (
        None if urllib.request.proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    )


def status_error(status: int, headers: Mapping[str, str], body: str) -> CallError:
    error = _error_object(body)
    label = f"{error.get('type')} {error.get('code')}"
    message = replace_surrogates(shorten(str(error.get("message") or body), 300))
    if any(code in label for code in _QUOTA_CODES):
        return CallError("quota", f"HTTP {status}, the quota is spent: {message}", fatal=True)
    if error.get("code") in _REFUSAL_CODES:
        return CallError("content_filter", message)
    if status == 401:
        return CallError("http_401", f"the key was refused (see api_key_env): {message}", fatal=True)
    if 300 <= status < 400:
        message = "the server redirects, which evalkit never follows; name the final address"
    wait = _requested_wait(headers)
    by_status = status in (408, 409, 429) or status >= 500
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), by_status)
    if wait is not None and wait > LONGEST_WAIT:
        return CallError(f"http_{status}", f"{message} (the server asks to wait {wait:.0f} s)")
    return CallError(f"http_{status}", message, retryable=retryable, retry_after=wait)


def _error_object(body: str) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError):
        reply = parse_json(body)
        # Gemini wraps its error in a list.
        error = (reply[0] if isinstance(reply, list) else reply)["error"]
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _requested_wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
