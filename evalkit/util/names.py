"""Splits the name of a column, a score or a system into words."""

import re

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# A number keeps its decimals and the letters after it, so that 8b and 1.10 stay whole.
_WORD = re.compile(r"\d+(?:\.\d+)*[^\W_]*|[^\W\d_]+")


def words_of(name: str) -> list[str]:
    """`errorRate`, `error_rate` and `Error rate` all give ["error", "rate"]; `v2` gives ["v", "2"]."""
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())
