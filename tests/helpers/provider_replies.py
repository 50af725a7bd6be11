"""Replies in each provider's form. Each is checked against the types of the provider's own SDK."""

import json
import struct
import zlib
from functools import cache
from typing import NamedTuple

APIS = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"]


class Answer(NamedTuple):
    pieces: tuple = ("Within ", "30 days.")
    # Each is a name and its arguments.
    calls: tuple = ()
    # "stop", "length" or "filtered".
    ending: str = "stop"
    thinking: str = ""


def whole(api, answer):
    """Every reply has 100 tokens of input, of which 60 were cached, and 9 of output."""
    return _FORMS[api](answer)[0]


def streamed(api, answer):
    """The bytes of each event."""
    events = _FORMS[api](answer)[1]
    if api == "bedrock":
        return [aws_event(*next(iter(event.items()))) for event in events]
    return [*map(server_event, events), *([b"data: [DONE]\n\n"] if api == "openai-chat" else [])]


def reply(api, answer, stream):
    return iter(streamed(api, answer)) if stream else whole(api, answer)


def server_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def aws_event(name, payload, kind="event"):
    fields = {f":{kind}-type": name, ":message-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    message = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


@cache
def _adapter(kind):
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _checked(kind, value):
    _adapter(kind).validate_python(value)
    return value


def _halves(arguments):
    text = json.dumps(arguments)
    return text[:3], text[3:]


def _chat(answer):
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    endings = {"stop": "tool_calls" if answer.calls else "stop", "filtered": "content_filter"}
    finish = endings.get(answer.ending, answer.ending)
    usage = {"prompt_tokens": 100, "completion_tokens": 9, "total_tokens": 109}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    calls, deltas = [], [{"role": "assistant", "content": ""}, {"reasoning_content": answer.thinking}]
    deltas += [{"content": piece} for piece in answer.pieces]
    for index, (name, arguments) in enumerate(answer.calls):
        call = {"id": f"c{index}", "type": "function"}
        calls.append(call | {"function": {"name": name, "arguments": json.dumps(arguments)}})
        deltas.append({"tool_calls": [call | {"index": index, "function": {"name": name}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": h}}]} for h in _halves(arguments)
        ]
    message = {"role": "assistant", "content": "".join(answer.pieces) or None, "tool_calls": calls}
    head = {"id": "1", "created": 1, "model": "served"}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events += [
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    return (
        _checked(ChatCompletion, head | {"object": "chat.completion", "choices": [choice], "usage": usage}),
        [_checked(ChatCompletionChunk, head | {"object": "chat.completion.chunk"} | e) for e in events],
    )


def responses_form(items, ending="stop"):
    """A reply of the Responses API with these items, and its events."""
    from openai.types.responses import Response, ResponseStreamEvent

    started = {"id": "resp_1", "object": "response", "created_at": 1, "model": "served", "output": []}
    started |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "in_progress"}
    usage = {"input_tokens": 100, "output_tokens": 9, "total_tokens": 109}
    usage["input_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    final = started | {"output": [item for item, _ in items], "usage": usage, "status": "completed"}
    if reason := {"length": "max_output_tokens", "filtered": "content_filter"}.get(ending):
        final |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    events = [{"type": "response.created", "response": started}]
    for index, (item, deltas) in enumerate(items):
        empty = item | {key: type(item[key])() for key in item.keys() & {"content", "arguments"}}
        events.append({"type": "response.output_item.added", "output_index": index, "item": empty})
        events += [delta | {"item_id": item["id"], "output_index": index} for delta in deltas]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{final['status']}", "response": final})
    numbered = (event | {"sequence_number": number} for number, event in enumerate(events))
    return _checked(Response, final), [_checked(ResponseStreamEvent, event) for event in numbered]


def _responses(answer):
    items = []
    if answer.thinking:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        delta = {
            "type": "response.reasoning_summary_text.delta",
            "summary_index": 0,
            "delta": answer.thinking,
        }
        items.append(({"type": "reasoning", "id": "rs_1", "summary": summary}, [delta]))
    if answer.pieces:
        content = [{"type": "output_text", "text": "".join(answer.pieces), "annotations": []}]
        item = {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content}
        delta = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        items.append((item, [delta | {"delta": piece} for piece in answer.pieces]))
    for index, (name, arguments) in enumerate(answer.calls):
        item = {"type": "function_call", "id": f"fc_{index}", "call_id": f"c{index}", "name": name}
        deltas = [{"type": "response.function_call_arguments.delta", "delta": h} for h in _halves(arguments)]
        items.append((item | {"arguments": json.dumps(arguments)}, deltas))
    return responses_form(items, answer.ending)


def _anthropic(answer):
    from anthropic.types import Message, RawMessageStreamEvent

    blocks = []
    if answer.thinking:
        block = {"type": "thinking", "thinking": answer.thinking, "signature": "s"}
        blocks.append((block, {"thinking": ""}, [{"type": "thinking_delta", "thinking": answer.thinking}]))
    if answer.pieces:
        deltas = [{"type": "text_delta", "text": piece} for piece in answer.pieces]
        blocks.append(({"type": "text", "text": "".join(answer.pieces)}, {"text": ""}, deltas))
    for index, (name, arguments) in enumerate(answer.calls):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
        call = {"type": "tool_use", "id": f"c{index}", "name": name, "input": arguments}
        blocks.append((call, {"input": {}}, deltas))
    endings = {
        "stop": "tool_use" if answer.calls else "end_turn",
        "length": "max_tokens",
        "filtered": "refusal",
    }
    ending = {"stop_reason": endings[answer.ending]}
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}
    head = {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "served",
        "content": [],
        "usage": usage,
    }
    events = [{"type": "message_start", "message": head}]
    for index, (block, emptied, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | emptied})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    message = (
        head | ending | {"content": [block for block, *_ in blocks], "usage": usage | {"output_tokens": 9}}
    )
    return _checked(Message, message), [_checked(RawMessageStreamEvent, event) for event in events]


def _gemini(answer):
    from google.genai.types import GenerateContentResponse

    def response(parts, is_last):
        candidate = {"content": {"role": "model", "parts": parts}}
        more = {"modelVersion": "served"}
        if is_last:
            candidate["finishReason"] = {"stop": "STOP", "length": "MAX_TOKENS", "filtered": "SAFETY"}[
                answer.ending
            ]
            more["usageMetadata"] = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
            more["usageMetadata"] |= {
                "candidatesTokenCount": 4,
                "thoughtsTokenCount": 5,
                "totalTokenCount": 109,
            }
        return _checked(GenerateContentResponse, {"candidates": [candidate], **more})

    parts = [{"text": answer.thinking, "thought": True}] if answer.thinking else []
    parts += [{"text": piece} for piece in answer.pieces]
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]
    return response(parts, True), [*(response([part], False) for part in parts), response([], True)]


@cache
def _bedrock_service():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    return ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))


def checked_for_bedrock(shape, value):
    from botocore.validate import validate_parameters

    validate_parameters(value, _bedrock_service().shape_for(shape))
    return value


def _bedrock(answer):
    content, events = [], [{"messageStart": {"role": "assistant"}}]

    def add(block, deltas, start=None):
        at = {"contentBlockIndex": len(content)}
        content.append(block)
        events.extend([{"contentBlockStart": at | {"start": start}}] if start else [])
        events.extend([*({"contentBlockDelta": at | {"delta": d}} for d in deltas), {"contentBlockStop": at}])

    if answer.thinking:
        thought = {"text": answer.thinking}
        add({"reasoningContent": {"reasoningText": thought}}, [{"reasoningContent": thought}])
    if answer.pieces:
        add({"text": "".join(answer.pieces)}, [{"text": piece} for piece in answer.pieces])
    for index, (name, arguments) in enumerate(answer.calls):
        call = {"toolUseId": f"c{index}", "name": name}
        deltas = [{"toolUse": {"input": half}} for half in _halves(arguments)]
        add({"toolUse": call | {"input": arguments}}, deltas, {"toolUse": call})
    endings = {"stop": "tool_use" if answer.calls else "end_turn", "length": "max_tokens"}
    ending = {"stopReason": endings.get(answer.ending, "guardrail_intervened")}
    usage = {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 9, "totalTokens": 109}
    totals = {"usage": usage, "metrics": {"latencyMs": 1}}
    events += [{"messageStop": ending}, {"metadata": totals}]
    output = {"output": {"message": {"role": "assistant", "content": content}}}
    return (
        checked_for_bedrock("ConverseResponse", output | ending | totals),
        [checked_for_bedrock("ConverseStreamOutput", event) for event in events],
    )


_FORMS = dict(zip(APIS, (_chat, _responses, _anthropic, _gemini, _bedrock), strict=True))
