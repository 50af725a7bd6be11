"""Makes HTTP requests with libcurl, which takes much less processor time than a client in Python."""

import ipaddress
import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import pycurl

from evalkit.systems.base import LARGEST_REPLY
from evalkit.systems.call_errors import CallError
from evalkit.util.encoding import as_text
from evalkit.util.errors import InputError
from evalkit.version import __version__

SECONDS_TO_CONNECT = 10
_UNTRUSTED = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)
_UNREACHABLE = (
    pycurl.E_COULDNT_RESOLVE_PROXY,
    pycurl.E_COULDNT_RESOLVE_HOST,
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_SSL_CONNECT_ERROR,
    # The only time limit that libcurl is given is the one for connecting.
    pycurl.E_OPERATION_TIMEDOUT,
)
_BAD_ADDRESS = (pycurl.E_URL_MALFORMAT, pycurl.E_UNSUPPORTED_PROTOCOL)


class Chunk(NamedTuple):
    """Part of a reply, and how long after the start of the request it arrived."""

    milliseconds: float
    data: bytes


class Response(NamedTuple):
    status: int
    chunks: list[Chunk]
    header_lines: list[bytes]

    @property
    def headers(self) -> dict[str, str]:
        """By their names in lower case."""
        fields = (as_text(line).partition(":") for line in self.header_lines)
        return {name.lower(): value.strip() for name, _, value in fields}


class HttpClient:
    """Keeps its connections open for the next request.

    It follows no redirect, which would take the cases and the key to a place that the user did not name.
    It keeps no cookie, which would carry state from one case into the next. It does not read ~/.netrc.
    """

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._headers = dict(headers)
        self._header_lines = _header_lines(headers)
        self._options = _options_for(url)
        self._transfers = pycurl.AsyncCurlMulti()
        # By default it closes idle connections whenever few requests are in flight.
        self._transfers.setopt(pycurl.M_MAXCONNECTS, 1 << 16)
        self._idle: list[_Handle] = []

    async def close(self) -> None:
        await self._transfers.aclose()
        for handle in self._idle:
            handle.curl.close()

    async def request(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """`headers` are added to the client's own. Raises CallError if no whole response comes."""
        handle = self._idle.pop() if self._idle else _Handle(self._options)
        lines = _header_lines(self._headers | dict(headers)) if headers else self._header_lines
        handle.prepare(method, url, body, lines)
        try:
            await self._transfers.add_handle(handle.curl)
        except pycurl.error as error:
            raise handle.error or _call_error(*error.args) from None
        self._idle.append(handle)
        return Response(handle.curl.getinfo(pycurl.RESPONSE_CODE), handle.chunks, handle.header_lines)


class _Handle:
    """Makes one request at a time, and collects its response."""

    def __init__(self, options: Mapping[int, Any]) -> None:
        self.curl = pycurl.Curl()
        self._last: tuple[str, str, list[bytes]] | None = None
        for option, value in options.items():
            self.curl.setopt(option, value)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._receive)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._send_once)

    def prepare(self, method: str, url: str, body: bytes | None, header_lines: list[bytes]) -> None:
        self.chunks: list[Chunk] = []
        self.header_lines: list[bytes] = []
        # Why a callback stopped the request.
        self.error: CallError | None = None
        self._size, self._was_sent, self._start = 0, False, time.perf_counter()
        # libcurl keeps its options, and most requests differ only in their body.
        if self._last != (method, url, header_lines):
            self._last = method, url, header_lines
            self.curl.setopt(pycurl.URL, as_sent(url))
            self.curl.setopt(pycurl.CUSTOMREQUEST, method.upper())
            self.curl.setopt(pycurl.HTTPHEADER, header_lines)
        if body is None:
            self.curl.setopt(pycurl.HTTPGET, True)
        else:
            self.curl.setopt(pycurl.POSTFIELDS, body)
        self.curl.setopt(pycurl.HEADERFUNCTION, self.header_lines.append)

    def _receive(self, data: bytes) -> int:
        """Returns how many bytes it took. libcurl stops if that is not all of them."""
        self._size += len(data)
        if self._size > LARGEST_REPLY:
            self.error = CallError("reply_too_large", f"the reply is over {LARGEST_REPLY >> 20} MiB")
            return 0
        self.chunks.append(Chunk((time.perf_counter() - self._start) * 1000, data))
        return len(data)

    def _send_once(self, *_addresses: object) -> int:
        """libcurl resends a request whose connection broke, in a call that nothing would count or limit."""
        if self._was_sent:
            self.error = CallError("connection", "the server closed the connection", retryable=True)
            return pycurl.PREREQFUNC_ABORT
        self._was_sent = True
        return pycurl.PREREQFUNC_OK


def _options_for(url: str) -> dict[int, Any]:
    options = {
        pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
        pycurl.USERAGENT: f"evalkit/{__version__}",
        pycurl.ACCEPT_ENCODING: "gzip, deflate",
        pycurl.CONNECTTIMEOUT: SECONDS_TO_CONNECT,
        pycurl.NOSIGNAL: True,
        # An empty text keeps libcurl from reading the environment by rules of its own.
        pycurl.PROXY: _proxy_for(url) or "",
        pycurl.NOPROXY: "",
    }
    # Trust what Python trusts. Given a folder of certificates too, libcurl is slow to open each connection.
    trusted = ssl.get_default_verify_paths()
    needs_folder = not trusted.cafile or os.environ.keys() & {"SSL_CERT_FILE", "SSL_CERT_DIR"}
    if trusted.cafile:
        options |= {pycurl.CAINFO: trusted.cafile, pycurl.PROXY_CAINFO: trusted.cafile}
    options[pycurl.CAPATH] = options[pycurl.PROXY_CAPATH] = trusted.capath if needs_folder else None
    return options


def _header_lines(headers: Mapping[str, str]) -> list[bytes]:
    # An empty Expect keeps libcurl from waiting a second before it sends a large body.
    lines = {"expect": b"Expect:"}
    for name, value in headers.items():
        if re.search(r"[\r\n\0]", name + value):
            raise InputError(f"the header {name!r} has a line break in it; remove that")
        # A semicolon is how libcurl is told to send a header that has no value.
        lines[name.lower()] = (f"{name}: {value}" if value else f"{name};").encode()
    return list(lines.values())


def as_sent(url: str) -> str:
    """Encodes spaces and other scripts, and leaves what is encoded already."""
    return quote(url, safe="%:/?#[]@!$&'()*+,;=")


def _call_error(code: int, message: str) -> CallError:
    if code in _UNTRUSTED:
        return CallError("tls", f"{message}; SSL_CERT_FILE names the certificates to trust", fatal=True)
    if code in _BAD_ADDRESS:
        return CallError("unreachable", f"the address cannot be called: {message}")
    return CallError("unreachable" if code in _UNREACHABLE else "connection", message, retryable=True)


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    # It is slow to import.
    import urllib.request

    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return None if urllib.request.proxy_bypass(parts.netloc) else proxy
