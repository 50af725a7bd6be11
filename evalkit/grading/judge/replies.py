"""Reads a judge's reply. Whatever is in doubt is unusable, never a 0 or a pass.

A code fence or thinking before the object is fine. An object that is cut off, two objects, an unknown label,
or fewer verdicts than claims is unusable. So is a reply that hit the token limit or was filtered, even if it
holds a verdict.
"""

import json
from contextlib import suppress
from typing import Any

from evalkit.grading.judge.prompts import R, Shape
from evalkit.records.finish_reasons import finish_of
from evalkit.records.outputs import Output
from evalkit.records.validation import FieldError, validate

_UNFINISHED = {
    "length": "it was cut off at the token limit",
    "filtered": "it was stopped by a content filter",
    "repetition": "it was stopped for repeating itself",
    "error": "it ended in an error",
}


class JudgeError(Exception):
    """The judge failed, or its reply cannot be used. The message says why."""


def require_finished(output: Output) -> None:
    """A verdict in an unfinished reply may be a draft that the judge was about to take back."""
    if fault := _UNFINISHED.get(finish_of(output.finish_reason)):
        raise JudgeError(fault)


def read_reply(text: str, kind: type[R], shape: Shape) -> R:
    faults: list[FieldError] = []
    reply = validate(_json_object(text), kind, faults)
    if faults:
        raise JudgeError("; ".join(map(str, faults[:3])))
    for name in shape.keys() & kind.__struct_fields__:
        value, rule = getattr(reply, name), shape[name]
        if "enum" in rule and value not in rule["enum"]:
            raise JudgeError(f"{name}: expected one of {rule['enum']}, got {value}")
        if "maxItems" in rule and not rule.get("minItems", 0) <= len(value) <= rule["maxItems"]:
            raise JudgeError(f"{name}: expected {rule['maxItems']} items, got {len(value)}")
    return reply


def _json_object(text: str) -> Any:
    # Tried whole first, since a reason may quote an answer that holds a thinking tag.
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text)
    _, closed, body = text.partition("</think>")
    if not closed and "<think>" in text:
        raise JudgeError("it ended while still thinking")
    body = body if closed else text
    try:
        found, end = _DECODER.raw_decode(body, body.index("{"))
    except (ValueError, RecursionError):
        raise JudgeError("it holds no whole JSON object") from None
    if "{" in body[end:]:
        raise JudgeError("it holds more than one JSON object")
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise JudgeError("it gives a key twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
