"""One answer as each provider's API sends it, without importing its SDK."""

import json

TEXT, ARGUMENTS = "It is ok.", '{"order": 7}'


def chat(text=TEXT, tool=None, arguments=ARGUMENTS):
    message = {"role": "assistant", "content": text}
    if tool:
        message["tool_calls"] = [
            {"id": "c1", "type": "function", "function": {"name": tool, "arguments": arguments}}
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    return {
        "id": "r",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def response(text=TEXT, tool=None, **more):
    output = [
        {"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]},
        *([{"type": "function_call", "call_id": "c1", "name": tool, "arguments": ARGUMENTS}] if tool else []),
    ]
    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    body = {"object": "response", "status": "completed", "model": "m", "text": {"format": {"type": "text"}}}
    return body | {"output": output, "usage": usage, "error": None} | more


def message(tool):
    content = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "s"},
        {"type": "text", "text": TEXT[:4]},
        {"type": "text", "text": TEXT[4:]},
        {"type": "tool_use", "id": "c1", "name": tool, "input": json.loads(ARGUMENTS)},
    ]
    body = {"id": "r", "type": "message", "role": "assistant", "model": "m", "stop_reason": "tool_use"}
    return body | {"content": content, "usage": {"input_tokens": 10, "output_tokens": 2}}


def as_json(body):
    return 200, body, {"Content-Type": "application/json"}
