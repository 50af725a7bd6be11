"""JSON in and out, and the hashes made from it."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from evalkit.util.frameworks import is_runnable

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def _as_json_value(value: Any) -> Any:
    if isinstance(value, str):
        # A subclass, such as the text that LangChain returns, which is also callable.
        return str.__str__(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if is_runnable(value):
        return f"<function {getattr(value, '__qualname__', type(value).__name__)}>"
    return str(value)


encode = msgspec.json.Encoder(enc_hook=_as_json_value).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_as_json_value, order="sorted").encode


def to_json(value: Any) -> str:
    return encode(value).decode()


def digest(value: Any) -> str:
    """A short hash of a value's content, whatever the order of its keys."""
    return hashlib.sha256(_encode_sorted(value)).hexdigest()[:16]


def digest_of_list(values: Iterable[Any]) -> str:
    """The `digest` of the values as a list, without holding them all."""
    content, separator = hashlib.sha256(b"["), b""
    for value in values:
        content.update(separator + _encode_sorted(value))
        separator = b","
    content.update(b"]")
    return content.hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def replace_surrogates(text: str) -> str:
    """Replace halves of surrogate pairs, which no file can hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


def parse_json(data: str | bytes) -> Any:
    """Parse JSON as models and Python programs write it, NaN and broken Unicode included."""
    text = data if isinstance(data, str) else as_text(data)
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            # Several times slower, and more lenient.
            return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def as_text(data: bytes) -> str:
    """Decode a reply or a program's output as UTF-8. Invalid bytes become replacement characters."""
    return data.decode(errors="replace").removeprefix("\ufeff")
