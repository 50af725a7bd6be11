"""Sends an OpenAI chat request to another API, and gives the reply back as a chat completion."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError

from evalkit.records.parameters import SystemSpec
from evalkit.systems.apis import sampling, streams
from evalkit.systems.apis.library import requests
from evalkit.systems.apis.library.models import MODELS
from evalkit.systems.apis.library.relay import Exchange
from evalkit.systems.apis.streams import Reply, Token
from evalkit.systems.call_errors import CallError, status_error
from evalkit.systems.http_client import Chunk, as_sent
from evalkit.systems.transport import Transport
from evalkit.util import secrets
from evalkit.util.encoding import as_text, replace_surrogates, to_json
from evalkit.util.wording import shorten


class Provider:
    def __init__(self, spec: SystemSpec, address: str, transport: Transport) -> None:
        self._spec, self._address, self._transport = spec, address, transport
        self._model = MODELS[spec.api](spec.model or "", requests.profile_of(spec.sampling))
        self._sampling = sampling.placed(spec.api, spec.sampling)
        self._extra_body = secrets.expand_all(spec.extra_body)

    async def warm_up(self) -> None:
        """Writes one request and sends nothing. An SDK's first request is slow, and delays timed calls."""

        async def refuse(route: str, body: dict[str, Any]) -> list[Chunk]:
            raise CallError("not_sent", "this request only warms up the SDK")

        with Exchange(refuse) as exchange, suppress(Exception):
            await self._respond({"messages": [{"role": "user", "content": "Hello"}]}, exchange, [])

    async def ask(self, body: Mapping[str, Any]) -> Reply:
        tokens: list[Token] = []
        with Exchange(partial(self._send, body)) as exchange:
            try:
                response = await self._respond(body, exchange, tokens)
                completion = _as_completion(response, list(self._custom_calls(exchange.chunks)))
            except Exception as error:
                # The SDKs do not check a reply's shape, so a wrong one can raise anything.
                raise exchange.error or self._call_error(error, exchange.chunks) from None
        if self._spec.stream and not completion["choices"][0]["finish_reason"]:
            raise streams.cut_off()
        return streams.timed_reply(completion, exchange.chunks, tokens if self._spec.stream else None)

    async def _respond(
        self, body: Mapping[str, Any], exchange: Exchange, tokens: list[Token]
    ) -> parts.ModelResponse:
        spec, takes_schema = self._spec, self._model.profile.get("supports_json_schema_output", False)
        messages = requests.messages_of(body["messages"], spec.api)
        options: dict[str, Any] = {
            "model_settings": requests.settings_of(body, spec.sampling, spec.api),
            "model_request_parameters": requests.parameters_of(body, takes_schema),
            # An application may have turned on tracing for all of pydantic-ai.
            "instrument": False,
        }
        if not spec.stream:
            return await model_request(self._model, messages, **options)
        async with model_request_stream(self._model, messages, **options) as stream:
            async for event in stream:
                match event:
                    case parts.PartStartEvent(part=parts.TextPart(content=text)):
                        tokens.append(Token(exchange.milliseconds, text))
                    case parts.PartDeltaEvent(delta=parts.TextPartDelta(content_delta=text)):
                        tokens.append(Token(exchange.milliseconds, text))
                    case parts.PartStartEvent(part=parts.ToolCallPart()):
                        tokens.append(Token(exchange.milliseconds, None))
            return stream.get()

    async def _send(self, asked: Mapping[str, Any], route: str, body: dict[str, Any]) -> list[Chunk]:
        own_tools = {"tools": tools} if (tools := requests.own_tools(asked)) else {}
        effort = self._spec.api == "bedrock" and self._spec.sampling.get("reasoning_effort")
        if effort and "additionalModelRequestFields" not in body:
            # pydantic-ai drops it for a model that it does not know.
            body["additionalModelRequestFields"] = {"reasoning_effort": effort}
        for more in (self._sampling, own_tools, self._extra_body):
            body = sampling.merged(body, more)
        url = _joined(self._address, route)
        headers = {}
        if self._spec.api == "anthropic" and "anthropic-version" not in map(str.lower, self._spec.headers):
            headers["anthropic-version"] = "2023-06-01"
        if self._spec.aws_keys_env:
            from evalkit.systems.apis.library.signing import signature_headers

            headers |= signature_headers(self._spec.aws_keys_env, url, body)
        chunks = await self._transport.receive("POST", url, body, headers)
        if not self._spec.stream or streams.is_whole(chunks):
            # This raises what it does for any endpoint, as for an error that came with HTTP 200.
            self._transport.parse(b"".join(chunk.data for chunk in chunks))
            if self._spec.stream:
                raise CallError("bad_reply", "the server did not stream its reply; remove `stream`")
        return chunks

    def _custom_calls(self, chunks: list[Chunk]) -> Iterator[dict[str, Any]]:
        """pydantic-ai skips the calls to the Responses API's custom tools, and one may be forbidden."""
        content = b"".join(chunk.data for chunk in chunks)
        if self._spec.api == "openai-responses" and b"custom_tool_call" in content:
            if self._spec.stream:
                events = (data for _, data in streams.events(chunks) if b"response.output_item.done" in data)
                items = [self._transport.parse(data).get("item", {}) for data in events]
            else:
                items = self._transport.parse(content)["output"]
            yield from (item for item in items if item.get("type") == "custom_tool_call")

    def _call_error(self, error: Exception, chunks: list[Chunk]) -> CallError:
        hide = self._transport.hide
        reason = replace_surrogates(shorten(hide(str(error) or type(error).__name__), 300))
        if not chunks:
            return CallError("bad_request", f"the case cannot be sent to {self._spec.api}: {reason}")
        if isinstance(error, ModelAPIError) and (error.body or error.provider_error_code):
            # An error within a stream, with the status that the provider gives it outside one.
            status = error.status_code if isinstance(error, ModelHTTPError) else 500
            details = {"code": error.provider_error_code, "type": error.provider_error_type}
            return status_error(status, {}, to_json({"error": details | {"message": reason}}))
        excerpt = shorten(hide(as_text(b"".join(chunk.data for chunk in chunks))), 200)
        message = f"the reply is not in the form of {self._spec.api} ({reason}): {excerpt}"
        return CallError("bad_reply", message, retryable=self._spec.stream)


def _joined(address: str, route: str) -> str:
    """The address may already end with the start of the route, such as /v1."""
    base, (path, _, query) = urlsplit(address), route.partition("?")
    start, steps = base.path.rstrip("/"), path.split("/")
    beginnings = ("/".join(steps[:count]) for count in range(len(steps), 0, -1))
    shared = next(beginning for beginning in beginnings if start.endswith(beginning))
    query = "&".join(filter(None, [base.query, query]))
    # As it will be sent, since that is what a signature must cover.
    return as_sent(base._replace(path=start.removesuffix(shared) + path, query=query).geturl())


def _as_completion(response: parts.ModelResponse, custom_calls: list[dict[str, Any]]) -> dict[str, Any]:
    details, usage = response.provider_details or {}, response.usage
    texts = [part.content for part in response.parts if isinstance(part, parts.TextPart)]
    calls = [
        {"name": part.tool_name, "arguments": part.args or {}}
        for part in response.parts
        if isinstance(part, parts.BaseToolCallPart)
    ]
    message = {
        "content": "".join(texts) if texts else None,
        "refusal": details.get("refusal"),
        "tool_calls": calls + custom_calls,
    }
    # pydantic-ai has one reason, `error`, for both a server's failure and a model's malformed tool call.
    is_filtered = response.finish_reason == "content_filter"
    finish = details.get("finish_reason") or response.finish_reason
    return {
        "model": response.model_name,
        "choices": [{"message": message, "finish_reason": "content_filter" if is_filtered else finish}],
        # pydantic-ai gives 0 for a count that is missing. No request has 0 tokens.
        "usage": vars(usage) | {"cost": None} if usage.input_tokens else None,
    }
