"""OpenTelemetry's GenAI spans, in OTLP JSON."""

from collections.abc import Iterator
from functools import lru_cache
from math import nan
from typing import Any

import msgspec

from evalkit.records.outputs import Failure, Output
from evalkit.records.validation import validate
from evalkit.util.encoding import to_json
from evalkit.workflows.rollout.logs.facts import Ending, Exchange, RequestFacts
from evalkit.workflows.rollout.logs.fields import failure, first, number
from evalkit.workflows.rollout.logs.requests import exchange_of

_IDS = ("request.id", "request_id", "gen_ai.request.id", "http.request.header.x-request-id", "x-request-id")
_IDENTITY = ("user.", "enduser.", "tenant.", "session.id")
_SETTINGS = ("max_tokens", "temperature", "top_p")
# Steps on the way to an answer: they have none of their own.
_STEPS = ("embeddings", "retrieval", "execute_tool", "create_agent")


def split(export: dict[str, Any], id_attribute: str | None, with_servers: bool) -> Iterator[dict[str, Any]]:
    """Each GenAI span, its attributes by name. A mirror keeps the trace id, which serves if no other does.

    `with_servers` adds the spans in which whole requests were served, marked `is_server`.
    """
    names = (id_attribute,) if id_attribute else _IDS
    for resource in export["resourceSpans"]:
        for scope in resource.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                attributes = {pair["key"]: pair.get("value") for pair in span.get("attributes", ())}
                span["attributes"] = attributes
                if "gen_ai.operation.name" in attributes or any(
                    key.startswith("gen_ai.") for key in attributes
                ):
                    found = _attribute_value(first(attributes, names))
                    found = found[0] if isinstance(found, list) else found
                    fallback = None if id_attribute else span.get("traceId")
                    span["id"], span["is_server"] = fallback if found is None else found, False
                    yield span
                elif with_servers and _serves_request(span):
                    span["id"], span["is_server"] = None, True
                    yield span


def _serves_request(span: dict[str, Any]) -> bool:
    is_outer = span.get("kind") in (2, "SPAN_KIND_SERVER") or not span.get("parentSpanId")
    return bool(is_outer and span.get("traceId") and span.get("endTimeUnixNano"))


def facts(span: dict[str, Any]) -> RequestFacts:
    start, end = number(span.get("startTimeUnixNano")), number(span.get("endTimeUnixNano"))
    error = _error(span)
    answers = [] if _get(span, "gen_ai.operation.name") in _STEPS else _messages(span, "output")
    reasons = _get(span, "gen_ai.response.finish_reasons") or [
        message.get("finish_reason") for message in answers
    ]
    reasons = [reasons] if isinstance(reasons, str) else reasons
    finish = max(reasons, key=_severity, default=None)
    blank = not (_text(answers[0].get("parts")).strip() or _calls(answers)) if answers else None
    latency = (end - start) / 1e6 if start and end else nan
    return span["id"], start / 1e9, latency, (error.type if error else "", finish, blank)


def exchange(span: dict[str, Any]) -> Exchange:
    asked, answers = _messages(span, "input"), _messages(span, "output")
    tokens = {
        f"{side}Tokens": _get(span, f"gen_ai.usage.{side}_tokens") or _get(span, f"gen_ai.usage.{old}_tokens")
        for side, old in (("input", "prompt"), ("output", "completion"))
    }
    parts: dict[str, Any] = {"caseId": "", "toolCalls": _calls(answers), "usage": tokens}
    parts |= {"text": _text(answers[0].get("parts")) if answers else None}
    output = validate(parts | {"model": _get(span, "gen_ai.response.model")}, Output, [])
    output.error = _error(span)
    messages = [{"role": message.get("role"), "content": _text(message.get("parts"))} for message in asked]
    if messages and (instructions := _text(_structured(span, "gen_ai.system_instructions"))):
        messages.insert(0, {"role": "system", "content": instructions})
    identity = {key: _get(span, key) for key in span["attributes"] if key.startswith(_IDENTITY)}
    others = {name: _get(span, f"gen_ai.request.{name}") for name in _SETTINGS}
    others["user"] = identity.pop("user.id", None) or identity.pop("enduser.id", None)
    others["metadata"] = {key: v if isinstance(v, str) else to_json(v) for key, v in identity.items()} or None
    uses_tools = bool(
        _calls(asked + answers)
        or _structured(span, "gen_ai.tool.definitions")
        or _get(span, "gen_ai.operation.name") in ("execute_tool", "invoke_agent")
    )
    given = {key: value for key, value in others.items() if value is not None}
    return exchange_of(output, given | {"messages": messages}, {}, uses_tools)


@lru_cache(maxsize=64)
def _severity(reason: str | None) -> int:
    return Ending.of("", reason, False).severity


def _error(span: dict[str, Any]) -> Failure | None:
    kind, status = _get(span, "error.type"), span.get("status") or {}
    if kind or status.get("code") in (2, "STATUS_CODE_ERROR"):
        return failure({"type": kind, "message": status.get("message")})
    return None


def _messages(span: dict[str, Any], direction: str) -> list[dict[str, Any]]:
    return _structured(span, f"gen_ai.{direction}.messages")


def _structured(span: dict[str, Any], name: str) -> list[dict[str, Any]]:
    value = _get(span, name)
    try:
        value = msgspec.json.decode(value) if isinstance(value, str) else value
    except ValueError:
        # Collectors cut long attributes short.
        return []
    return value if isinstance(value, list) else []


def _text(parts: Any) -> str:
    return "\n".join(str(part.get("content") or "") for part in parts or () if part.get("type") == "text")


def _calls(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        part for message in messages for part in message.get("parts") or () if part.get("type") == "tool_call"
    ]


def _get(span: dict[str, Any], name: str) -> Any:
    return _attribute_value(span["attributes"].get(name))


def _attribute_value(value: Any) -> Any:
    if not value:
        return None
    if "stringValue" in value:
        return value["stringValue"]
    if "arrayValue" in value:
        return list(map(_attribute_value, value["arrayValue"].get("values", ())))
    if "kvlistValue" in value:
        return {
            pair["key"]: _attribute_value(pair.get("value"))
            for pair in value["kvlistValue"].get("values", ())
        }
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()))
