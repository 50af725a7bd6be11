"""OpenAI-style logs: a chat request and its response, on one line or on two that share an id."""

from typing import Any

from evalkit.records.cases import message_text
from evalkit.records.outputs import Failure, Output
from evalkit.records.validation import validate
from evalkit.util.encoding import parse_json
from evalkit.workflows.rollout.logs.facts import NO_RESPONSE, Exchange, RequestFacts
from evalkit.workflows.rollout.logs.fields import failure, first, number, seconds
from evalkit.workflows.rollout.logs.requests import exchange_of

MARKS = frozenset(("request", "response", "choices", "body"))
# The completion's own `id` comes last, since it differs between the sides.
_IDS = ("request_id", "requestId", "custom_id", "x-request-id", "x_request_id", "caseId", "case_id")
_LATENCIES = ("latency_ms", "latencyMs", "duration_ms", "durationMs", "response_time_ms")
_STATUSES = ("status_code", "statusCode", "status")
_NOT_TEXT = ("tool_calls", "function_call", "refusal")
_ERROR_KEYS = frozenset(("error", *_STATUSES))


def facts(record: dict[str, Any]) -> RequestFacts:
    reply, error = _reply(record)
    choice = (reply.get("choices") or [{}])[0]
    message = choice.get("message")
    blank = None if message is None else not (message_text(message).strip() or first(message, _NOT_TEXT))
    time = first(record, ("time", "timestamp")) or reply.get("created")
    ending = error.type if error else "", choice.get("finish_reason"), blank
    return _id(record), seconds(time), number(first(record, _LATENCIES)), ending


def exchange(record: dict[str, Any]) -> Exchange:
    reply, error = _reply(record)
    message = (reply.get("choices") or [{}])[0].get("message") or {}
    calls = message.get("tool_calls") or message.get("function_call")
    text = None if error else message_text(message) or message.get("refusal") or ""
    parts = {"text": text, "toolCalls": calls, "usage": reply.get("usage"), "model": reply.get("model")}
    parts |= {"caseId": "", "contexts": record.get("contexts"), "refused": bool(message.get("refusal"))}
    parts["cost"] = record.get("cost")
    output = validate(parts, Output, [])
    output.error = error
    request = _unwrapped(record.get("request") or record.get("body"))
    return exchange_of(output, request, record, bool(calls))


def _id(record: dict[str, Any]) -> Any:
    if (found := first(record, _IDS)) is not None:
        return found
    request = record.get("request")
    request = request if isinstance(request, dict) else {}
    headers = request.get("headers") or record.get("headers") or {}
    nested = request | {name.lower(): value for name, value in headers.items()}
    return first(nested, _IDS) or record.get("id")


def _reply(record: dict[str, Any]) -> tuple[dict[str, Any], Failure | None]:
    response = record.get("response")
    # Nearly every line is this: a completion, and no error or status.
    if type(response) is dict and response.get("choices") and _ERROR_KEYS.isdisjoint((*record, *response)):
        return response, None
    reply = record if "choices" in record else _unwrapped(response)
    status = first(response, _STATUSES) if isinstance(response, dict) else None
    status = status or first(record, _STATUSES)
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
    """A request's or response's body, which may be nested under `body`, or be JSON text."""
    if isinstance(part, str):
        part = parse_json(part) if part.lstrip().startswith("{") else None
    if not isinstance(part, dict):
        return {}
    return _unwrapped(part["body"]) if "body" in part else part
