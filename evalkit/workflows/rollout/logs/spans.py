"""Logs of spans. Each span of a model, a tool or a retriever is a record of its request."""

from collections.abc import Iterator
from functools import lru_cache
from math import isnan
from typing import Any

from evalkit.files.interop.spans.otlp import spans_in
from evalkit.files.interop.spans.span import REQUEST_IDS, Span
from evalkit.files.interop.spans.trace import Trace
from evalkit.records.outputs import Output
from evalkit.records.validation import validate
from evalkit.util.encoding import to_json
from evalkit.workflows.rollout.logs.facts import Ending, Exchange, RequestFacts
from evalkit.workflows.rollout.logs.fields import failure
from evalkit.workflows.rollout.logs.requests import exchange_of

_IDENTITY = ("user.", "enduser.", "tenant.", "session.id")
_SETTINGS = ("max_tokens", "temperature", "top_p")


def split(export: dict[str, Any], id_attribute: str | None, with_servers: bool) -> Iterator[dict[str, Any]]:
    """Each span with its request's id. A mirror keeps the trace id, which serves if no other does.

    `with_servers` adds the spans in which whole requests were served, marked `is_server`.
    """
    for span in spans_in(export):
        if span.kind != "other":
            found = span.label(*((id_attribute,) if id_attribute else REQUEST_IDS))
            fallback = None if id_attribute else span.trace_id
            yield {"span": span, "id": fallback if found is None else found, "is_server": False}
        elif (
            with_servers and (span.is_server or not span.parent_id) and span.trace_id and not isnan(span.end)
        ):
            yield {"span": span, "id": None, "is_server": True}


def facts(record: dict[str, Any]) -> RequestFacts:
    span: Span = record["span"]
    error, text = failure(span.error).type if span.error else "", span.text
    finish = max(span.finish_reasons, key=_severity, default=None)
    blank = None if text is None else not (text.strip() or _has_calls(span.answers))
    return record["id"], span.start / 1e9, (span.end - span.start) / 1e6, (error, finish, blank)


def exchange(record: dict[str, Any]) -> Exchange:
    span: Span = record["span"]
    output = validate({"caseId": "", "text": span.text, "model": span.model}, Output, [])
    output.error = failure(span.error) if span.error else None
    asked, settings = span.asked, span.settings
    identity = {key: value for key, value in span.attributes.items() if key.startswith(_IDENTITY)}
    given = {name: settings.get(name) for name in _SETTINGS}
    given["user"] = identity.pop("user.id", None) or identity.pop("enduser.id", None)
    given["metadata"] = {key: v if isinstance(v, str) else to_json(v) for key, v in identity.items()} or None
    given["messages"] = [{"role": message.get("role"), "content": message["content"]} for message in asked]
    uses_tools = span.kind in ("tool", "agent") or span.offers_tools or _has_calls(asked + span.answers)
    found = exchange_of(output, {key: v for key, v in given.items() if v is not None}, {}, uses_tools)
    found.span = span
    return found


def add_trace(output: Output, spans: list[Span]) -> None:
    """Gives a request's answer the tool calls, passages and usage of all its spans."""
    whole = validate({"caseId": "", **Trace(spans).record()}, Output, [])
    output.tool_calls, output.contexts, output.usage = whole.tool_calls, whole.contexts, whole.usage


@lru_cache(maxsize=64)
def _severity(reason: str | None) -> int:
    return Ending.of("", reason, False).severity


def _has_calls(messages: list[dict[str, Any]]) -> bool:
    return any(message["calls"] for message in messages)
