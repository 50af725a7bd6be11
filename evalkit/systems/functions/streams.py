"""Joins what a generator or a library's stream yields into one whole reply."""

import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any

from evalkit.systems.apis.streams import StreamedAnswer

Json = dict[str, Any]


def joined(pieces: list[Any]) -> Any:
    """The reply that the same call would have given without streaming. None if the pieces are unknown."""
    # A generator that yields `delta.content` yields None for the first and last chunks.
    pieces = [piece for piece in pieces if piece is not None]
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(hasattr(piece, "__add__") and not isinstance(piece, str | bytes | tuple) for piece in pieces):
        # LangChain's chunks, of messages and of dicts, add up.
        return reduce(operator.add, pieces)
    events = [piece.model_dump(warnings=False) if hasattr(piece, "model_dump") else piece for piece in pieces]
    if not all(isinstance(event, Mapping) for event in events):
        return None
    if "choices" in events[0]:
        return _chat_completion(events)
    if events[0].get("type") == "message_start":
        return _anthropic_message(events)
    # A graph's stream of values ends with its whole state, and the Responses API with the whole response.
    last = events[-1]
    if str(last.get("type")).startswith("response."):
        return last.get("response")
    return last if "messages" in last else None


def _chat_completion(chunks: list[Json]) -> Json:
    answer = StreamedAnswer()
    for chunk in chunks:
        answer.add(chunk, 0)
    return answer.as_completion()


def _anthropic_message(events: list[Json]) -> Json:
    message, blocks = dict(events[0]["message"]), dict[int, Json]()
    for event in events:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for key, name in (("text", "text"), ("partial_json", "arguments")):
                if piece := event["delta"].get(key):
                    block[name] = block.get(name, "") + piece
        elif event["type"] == "message_delta":
            counts = {key: count for key, count in event["usage"].items() if count is not None}
            message |= {"stop_reason": event["delta"]["stop_reason"], "usage": message["usage"] | counts}
    return message | {"content": list(blocks.values())}
