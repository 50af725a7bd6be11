"""JSON over HTTP, with each failure classed as retryable, permanent or fatal."""

from collections.abc import Mapping
from typing import Any

from evalkit.records.parameters import SystemSpec
from evalkit.systems.call_errors import CallError, status_error, status_within
from evalkit.systems.http_client import Chunk, HttpClient
from evalkit.util import secrets
from evalkit.util.encoding import as_text, encode, parse_json
from evalkit.util.wording import shorten


class Transport:
    def __init__(self, spec: SystemSpec, url: str) -> None:
        headers = {name: secrets.expand(value) for name, value in spec.headers.items()}
        if spec.api_key_env:
            key = secrets.from_environment(spec.api_key_env)
            headers |= (
                {spec.api_key_header: key} if spec.api_key_header else {"Authorization": f"Bearer {key}"}
            )
        self.hide = secrets.Secrets(spec.secret_variables).hide
        self._client = HttpClient(url, {"Content-Type": "application/json"} | headers)

    async def close(self) -> None:
        await self._client.close()

    async def fetch(self, method: str, url: str, body: Any = None) -> bytes:
        return b"".join(chunk.data for chunk in await self.receive(method, url, body))

    async def receive(
        self, method: str, url: str, body: Any, headers: Mapping[str, str] | None = None
    ) -> list[Chunk]:
        """The whole reply, as it arrived. `headers` are added to the system's own."""
        response = await self._client.request(method, url, None if body is None else encode(body), headers)
        if not 200 <= response.status < 300:
            text = as_text(b"".join(chunk.data for chunk in response.chunks))
            raise status_error(response.status, response.headers, self.hide(text))
        return response.chunks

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
