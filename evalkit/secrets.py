"""Secrets come from the environment and reach no file."""

import json
import os
import re
from collections.abc import Iterable

from evalkit.errors import InputError

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(
    r"(api.?key|(access|secret|private|subscription|license).?key|secret|password|passwd|authorization"
    r"|(auth|access|api|bearer|session|refresh).?token|cookie)$|^(key|token|sig)$|(?-i:_(KEY|TOKEN))$",
    re.IGNORECASE,
)
HIDDEN_MARK = "[secret hidden: "


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def references(text: str) -> list[str]:
    """The environment variables that `text` names as `${NAME}`."""
    return _REFERENCE.findall(text)


def from_environment(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise InputError(f"the environment variable {name} is not set, or is empty")
    return value


def expand(text: str) -> str:
    return _REFERENCE.sub(lambda found: from_environment(found[1]), text)


class Secrets:
    """The values of the named variables, and of every variable whose name sounds secret."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        names = {*named, *filter(is_secret_name, os.environ)}
        values = {os.environ.get(name, "").strip(): name for name in sorted(names)}
        # Local servers take placeholders such as "ollama"; hiding those would mangle ordinary answers.
        real = [value for value in values if len(value) >= 8 and not re.fullmatch(r"[A-Za-z]{,15}|\d+", value)]
        self._marks = {
            spelling: f"{HIDDEN_MARK}{values[value]}]"
            for value in sorted(real, key=len, reverse=True)
            for spelling in (json.dumps(value, ensure_ascii=False)[1:-1], value)
        }

    def hide(self, text: str) -> str:
        """Works on plain text and on JSON."""
        for value, mark in self._marks.items():
            text = text.replace(value, mark)
        return text
