"""OpenAI-style logs: a chat request and its response, on one line or on two that share an id."""

from typing import Any

from evalkit.records.cases import message_text
from evalkit.records.conform import conform
from evalkit.records.encoding import parse_json
from evalkit.records.outputs import Failure, Output
from evalkit.rollout.logs.facts import NO_RESPONSE, Exchange, Facts, failure, number, seconds

MARKS = frozenset(("request", "response", "choices", "body"))
# The completion's own `id` comes last, since it differs between the sides.
_IDS = ("request_id", "requestId", "custom_id", "x-request-id", "x_request_id", "caseId", "case_id")
_LATENCIES = ("latency_ms", "latencyMs", "duration_ms", "durationMs", "response_time_ms")
_STATUSES = ("status_code", "statusCode", "status")
# The candidate has its own model, and one whole reply is read.
_NOT_PASSED_ON = frozenset(("messages", "model", "stream", "stream_options", "n", "headers", *_IDS))


def facts(record: dict[str, Any]) -> Facts:
    reply, error = _reply(record)
    choice = (reply.get("choices") or [{}])[0]
    message = choice.get("message")
    blank = message is not None and not (
        message_text(message).strip() or _first(message, ("tool_calls", "function_call", "refusal"))
    )
    time = _first(record, ("time", "timestamp")) or reply.get("created")
    ending = error.type if error else "", choice.get("finish_reason"), blank
    return _id(record), seconds(time), number(_first(record, _LATENCIES)), ending


def exchange(record: dict[str, Any]) -> Exchange:
    reply, error = _reply(record)
    message = (reply.get("choices") or [{}])[0].get("message") or {}
    calls = message.get("tool_calls") or message.get("function_call")
    text = None if error else message_text(message) or message.get("refusal") or ""
    parts = {"text": text, "toolCalls": calls, "usage": reply.get("usage"), "model": reply.get("model")}
    parts |= {"caseId": "", "contexts": record.get("contexts"), "refused": bool(message.get("refusal"))}
    output = conform(parts, Output, [])
    output.error = error
    request = _unwrapped(record.get("request") or record.get("body"))
    others = {key: value for key, value in request.items() if key not in _NOT_PASSED_ON}
    if record.get("user"):
        others.setdefault("user", record["user"])
    uses_tools = bool(calls or request.get("tools") or request.get("functions"))
    return Exchange(output, request.get("messages") or [], others, uses_tools=uses_tools)


def _id(record: dict[str, Any]) -> Any:
    if (found := _first(record, _IDS)) is not None:
        return found
    request = record.get("request")
    request = request if isinstance(request, dict) else {}
    headers = request.get("headers") or record.get("headers") or {}
    nested = request | {name.lower(): value for name, value in headers.items()}
    return _first(nested, _IDS) or record.get("id")


def _reply(record: dict[str, Any]) -> tuple[dict[str, Any], Failure | None]:
    response = record.get("response")
    reply = record if "choices" in record else _unwrapped(response)
    status = _first(response, _STATUSES) if isinstance(response, dict) else None
    status = status or _first(record, _STATUSES)
    # vLLM's older errors are not wrapped in `error`.
    if error := record.get("error") or reply.get("error") or (reply.get("object") == "error" and reply):
        return reply, failure(error)
    if number(status) >= 300:
        return reply, Failure(f"http_{number(status):.0f}")
    if status in ("error", "failed", "failure", "timeout"):
        return reply, Failure(status)
    if reply.get("choices"):
        return reply, None
    return reply, Failure("bad_reply" if response else NO_RESPONSE)


def _unwrapped(part: Any) -> dict[str, Any]:
    """A request's or response's body, which may stand under `body`, or be JSON text."""
    if isinstance(part, str):
        part = parse_json(part) if part.lstrip().startswith("{") else None
    if not isinstance(part, dict):
        return {}
    return _unwrapped(part["body"]) if "body" in part else part


def _first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None
