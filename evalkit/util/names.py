"""Normalizes names, and splits them into words."""

import re
import unicodedata

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# A number keeps its decimals and the letters after it, so that 8b and 1.10 stay whole.
_WORD = re.compile(r"\d+(?:\.\d+)*[^\W_]*|[^\W\d_]+")


def normalize_name(text: str) -> str:
    """An id or tag, such that two that look the same are the same."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text.strip())


def words_of(name: str) -> list[str]:
    """`errorRate`, `error_rate` and `Error rate` all give ["error", "rate"]; `v2` gives ["v", "2"]."""
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())
