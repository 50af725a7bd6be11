"""What endpoints and HTTP services share: an address, headers and a connection.

A key is sent only to the system whose `api_key_env` names it; `OPENAI_API_KEY` is not picked up by itself.
`${NAME}` in an address, `headers`, `extra_body`, `request`, `env` or a text in `arguments` is replaced from
the environment. A secret written into the parameters is refused. Redirects are never followed. `HTTPS_PROXY`,
`NO_PROXY` and `SSL_CERT_FILE` are honoured, and loopback addresses never go through a proxy.
"""

from contextlib import suppress
from urllib.parse import urlsplit

from msgspec.structs import replace

from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.base import SourceTree, System
from evalkit.systems.call_errors import server_of
from evalkit.systems.list_prices import list_prices
from evalkit.systems.transport import Transport
from evalkit.util import secrets
from evalkit.util.errors import InputError

# The other APIs take a bearer token.
_KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}


class RemoteSystem(System):
    remote = True
    transport: Transport
    # What an OpenAI-compatible server's address needs at its end.
    route = ""
    # Its host and port, once it is open.
    server = ""

    def __init__(self, spec: SystemSpec, tree: SourceTree, address: str) -> None:
        super().__init__(spec, tree)
        _check_address(address)
        self.address = address
        if spec.endpoint and not spec.prices:
            # An unset variable is reported elsewhere.
            with suppress(InputError):
                self.prices = list_prices(secrets.expand(address), spec.model)
        self.components["address"] = components.of_text(address)
        if spec.headers:
            self.components["headers"] = components.of_settings(spec.headers)

    async def open(self) -> None:
        self.url = secrets.expand(self.address)
        self.server = server_of(self.url)
        if self.route:
            parts = urlsplit(self.url)
            self.url = parts._replace(
                path=parts.path.rstrip("/").removesuffix(self.route) + self.route
            ).geturl()
        key_header = self.spec.api_key_header or _KEY_HEADERS.get(self.spec.api)
        self.transport = Transport(replace(self.spec, api_key_header=key_header), self.url)

    async def close(self) -> None:
        await self.transport.close()


def _check_address(address: str) -> None:
    if address.startswith("${"):
        return
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise InputError("expected an address that starts with http:// or https://")
    if "{{" in parts.netloc:
        raise InputError("a case may not choose the host; keep {{placeholders}} to the path and query")
