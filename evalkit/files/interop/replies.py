"""Providers' replies as output records: OpenAI's chat completions and Responses, and Anthropic's messages."""

import re
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
_UUID = re.compile(r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}")


def reply_record(reply: Mapping[str, Any]) -> Json | None:
    """The fields of an output record, or None if it is no provider's reply."""
    if reply.get("choices"):
        choice = reply["choices"][0]
        record = message_record(choice.get("message") or {}) | {"finishReason": choice.get("finish_reason")}
    elif is_responses_reply(reply):
        record = _from_responses(reply)
    elif reply.get("role") == "assistant":
        record = message_record(reply) | {"finishReason": reply.get("stop_reason")}
    else:
        return None
    return record | {"usage": reply.get("usage"), "model": reply.get("model")}


def is_responses_reply(reply: Mapping[str, Any]) -> bool:
    return reply.get("object") == "response" or ("status" in reply and isinstance(reply.get("output"), list))


def message_record(message: Mapping[str, Any]) -> Json:
    content, older_call = message.get("content"), message.get("function_call")
    blocks = [block for block in content if isinstance(block, Mapping)] if isinstance(content, list) else []
    listed = message.get("tool_calls") or ([older_call] if older_call else [])
    calls = [_call(call.get("function") or call.get("custom") or call) for call in listed]
    calls = calls or [_call(block) for block in blocks if str(block.get("type")).endswith("tool_use")]
    refusal = message.get("refusal") or "".join(block.get("refusal") or "" for block in blocks)
    return {"text": content_text(content) or refusal, "toolCalls": calls, "refused": bool(refusal)}


def content_text(content: Any) -> str:
    """Without thinking. A text is split into blocks wherever it cites something, so nothing joins them."""
    if not isinstance(content, list):
        return str(content or "")
    blocks = (block if isinstance(block, Mapping) else {"text": block} for block in content)
    said = (block for block in blocks if not str(block.get("type")).startswith(("thinking", "reasoning")))
    return "".join(str(block.get("text") or "") for block in said)


def passage_record(document: Mapping[str, Any]) -> Json:
    metadata = document["metadata"] if isinstance(document.get("metadata"), Mapping) else {}
    names = [
        str(name) for name in (document.get("id"), *map(metadata.get, ("id", "source"))) if name is not None
    ]
    # A vector store makes up a new id each time that it is filled, which no case can expect.
    name = next((name for name in names if not _UUID.fullmatch(name)), names[0] if names else None)
    text = document.get("page_content") or document.get("content") or document.get("text") or ""
    return {"id": name, "text": str(text)}


def _call(call: Mapping[str, Any]) -> Json:
    given = next(
        (call[key] for key in ("arguments", "args", "input", "action", "queries") if key in call), None
    )
    # A provider's own tool, such as `web_search_call`, has only its type.
    kind = call.get("type")
    return {"name": call.get("name") or (kind and str(kind).removesuffix("_call")), "arguments": given}


def _from_responses(reply: Mapping[str, Any]) -> Json:
    items, status = reply.get("output") or [], reply.get("status")
    messages = [message_record(item) for item in items if item.get("type") == "message"]
    calls = [_call(item) for item in items if str(item.get("type")).endswith("_call")]
    found = [
        found
        for item in items
        if item.get("type") == "file_search_call"
        for found in item.get("results") or ()
    ]
    finish = (reply.get("incomplete_details") or {}).get("reason") or status
    awaits_tool = bool(items) and items[-1].get("type") in ("function_call", "custom_tool_call")
    is_unfinished = status in ("failed", "cancelled", "queued", "in_progress")
    error = reply.get("error") or {}
    return {
        "text": "\n\n".join(message["text"] for message in messages),
        "toolCalls": calls,
        "contexts": [passage_record(passage | {"id": passage.get("filename")}) for passage in found],
        "refused": any(message["refused"] for message in messages),
        "finishReason": "tool_calls" if awaits_tool and status == "completed" else finish,
        "error": {"type": error.get("code") or status, "message": error.get("message") or ""}
        if is_unfinished
        else None,
    }
