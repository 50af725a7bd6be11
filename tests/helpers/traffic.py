"""Small traffic logs, in each of the formats that the shadow stage reads."""

import json

from support import completion

START = 1_800_000_000


def served(number, text="fine", finish="stop", latency=100, error=None, **more):
    """One request as an output record."""
    record = {"caseId": f"req-{number}", "latencyMs": latency, "time": START + number}
    record["input"] = {
        "messages": [{"role": "user", "content": f"Question {number}"}],
        "vars": {"user": "u1"},
    }
    answer = (
        {"error": {"type": error, "message": "it broke"}} if error else {"text": text, "finishReason": finish}
    )
    return record | answer | more


def log(size=400, changes=None, **everywhere):
    """`changes` maps a request's number to its own settings, or to None to leave it out."""
    own = ((number, (changes or {}).get(number, {})) for number in range(size))
    return [served(number, **everywhere | one) for number, one in own if one is not None]


def first(count, change):
    return dict.fromkeys(range(count), change)


def sides(production, shadow, /, **parameters):
    return {"baseline": {"recorded": production}, "candidate": {"recorded": shadow}, **parameters}


def as_chat(record):
    request = {"model": "m", "messages": record["input"]["messages"], **record["input"]["vars"]}
    line = {"request_id": record["caseId"], "timestamp": record["time"], "latency_ms": record["latencyMs"]}
    if "error" in record:
        return line | {
            "request": request,
            "response": {"status_code": 500, "body": {"error": record["error"]}},
        }
    return line | {"request": request, "response": completion(record["text"], record["finishReason"])}


def as_span(record):
    def messages(role, text):
        return {"stringValue": json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])}

    attributes = {
        "gen_ai.operation.name": {"stringValue": "chat"},
        "http.request.header.x-request-id": {"arrayValue": {"values": [{"stringValue": record["caseId"]}]}},
        "user.id": {"stringValue": record["input"]["vars"]["user"]},
        "gen_ai.input.messages": messages("user", record["input"]["messages"][0]["content"]),
    }
    if "error" in record:
        attributes["error.type"] = {"stringValue": record["error"]["type"]}
    else:
        reasons = {"arrayValue": {"values": [{"stringValue": record["finishReason"]}]}}
        attributes["gen_ai.response.finish_reasons"] = reasons
        attributes["gen_ai.output.messages"] = messages("assistant", record["text"])
    start = record["time"] * 10**9
    span = {"traceId": "ab" * 16, "attributes": [{"key": k, "value": v} for k, v in attributes.items()]}
    span |= {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + record["latencyMs"] * 10**6)}
    other = {"traceId": "ab" * 16, "name": "GET /health", "status": {"code": 2}}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [other, span]}]}]}


FORMATS = {"outputs": dict, "chat": as_chat, "spans": as_span}
