"""OpenAI-style logs: a request to the chat or Responses API and its response, on one line or on two."""

from typing import Any

from evalkit.files.interop.replies import content_text, is_responses_reply, reply_record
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
    if is_responses_reply(reply) and (answer := reply_record(reply)):
        finish, is_logged = answer["finishReason"], "output" in reply
        blank = not (answer["text"].strip() or answer["toolCalls"]) if is_logged else None
    else:
        choice = (reply.get("choices") or [{}])[0]
        finish, message = choice.get("finish_reason"), choice.get("message")
        blank = None if message is None else not (message_text(message).strip() or first(message, _NOT_TEXT))
    time = first(record, ("time", "timestamp")) or first(reply, ("created", "created_at"))
    ending = error.type if error else "", finish, blank
    return _id(record), seconds(time), number(first(record, _LATENCIES)), ending


def exchange(record: dict[str, Any]) -> Exchange:
    reply, error = _reply(record)
    parts = (reply_record(reply) or {}) | {"caseId": "", "error": None}
    parts |= {key: record[key] for key in ("contexts", "cost") if record.get(key) is not None}
    output = validate(parts | ({"text": None} if error else {}), Output, [])
    output.error = error
    request = _unwrapped(record.get("request") or record.get("body"))
    if "input" in request and "messages" not in request:
        request = _as_chat_request(request)
    return exchange_of(output, request, record, bool(output.tool_calls))


def _as_chat_request(request: dict[str, Any]) -> dict[str, Any]:
    """A request to the Responses API, without messages if it cannot be repeated from the log alone."""
    given, instructions = request["input"], request.get("instructions")
    items = given if isinstance(given, list) else [{"role": "user", "content": given}]
    chat = {key: value for key, value in request.items() if key not in ("input", "instructions")}
    if "max_output_tokens" in chat:
        chat["max_tokens"] = chat.pop("max_output_tokens")
    if tools := chat.get("tools"):
        chat["tools"] = list(map(_as_chat_tool, tools))
    messages = [item for item in items if "role" in item]
    blocks = [block for item in messages if isinstance(item["content"], list) for block in item["content"]]
    is_stored = first(request, ("previous_response_id", "conversation", "prompt"))
    if is_stored or any("call_id" in item for item in items) or not all("text" in block for block in blocks):
        return chat
    system = [{"role": "system", "content": instructions}] if instructions else []
    turns = [{"role": item["role"], "content": content_text(item["content"])} for item in messages]
    return chat | {"messages": system + turns}


def _as_chat_tool(tool: dict[str, Any]) -> dict[str, Any]:
    definition = {key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": definition} if tool.get("type") == "function" else tool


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
    reply = record if "choices" in record or is_responses_reply(record) else _unwrapped(response)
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
    if is_responses_reply(reply):
        is_done = reply.get("status", "completed") in ("completed", "incomplete")
        return reply, None if is_done else failure(reply["status"])
    return reply, Failure("bad_reply" if response else NO_RESPONSE)


def _unwrapped(part: Any) -> dict[str, Any]:
    """A request's or response's body, which may be nested under `body`, or be JSON text."""
    if isinstance(part, str):
        part = parse_json(part) if part.lstrip().startswith("{") else None
    if not isinstance(part, dict):
        return {}
    return _unwrapped(part["body"]) if "body" in part else part
