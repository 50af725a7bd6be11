"""Turns the values in result files into text that can be compared."""

import hashlib
import json
import unicodedata
from typing import Any

_sorted_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=str).encode


def canonical_text(value: Any) -> str:
    """Normalized text, so that texts that look the same compare equal. Other values become JSON."""
    if not isinstance(value, str):
        value = _sorted_json(value)
    text: str = value.strip().replace("\r\n", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def as_label(value: Any) -> str:
    """Tables turn whole numbers into floats, so 7.0 gives "7"."""
    return canonical_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def fingerprint(value: Any) -> str:
    return hashlib.sha256(canonical_text(value).encode()).hexdigest()[:10]


def as_answer(value: Any) -> str | None:
    """A structured answer is kept as JSON."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
