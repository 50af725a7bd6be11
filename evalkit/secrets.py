"""Secrets come from the environment and reach no file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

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


def is_variable_name(text: str) -> bool:
    return re.fullmatch(r"[A-Za-z_]\w{,63}", text) is not None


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


def expand_all(value: Any) -> Any:
    """`expand` for every text inside nested settings."""
    if isinstance(value, dict):
        return {key: expand_all(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_all(item) for item in value]
    return expand(value) if isinstance(value, str) else value


def written_out(settings: Any) -> Iterator[str]:
    """The keys in nested settings that sound secret, and whose value does not come from the environment."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if isinstance(value, str) and value and is_secret_name(key) and not re.search(r"\$\{|\{\{", value):
            yield key
        yield from written_out(value)


class Secrets:
    """The values of the named variables, and of every variable whose name sounds secret."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        names = {*named, *filter(is_secret_name, os.environ)}
        values = {os.environ.get(name, "").strip(): name for name in sorted(names)}
        # Local servers take placeholders such as "ollama"; hiding those would mangle ordinary answers.
        real = [
            value for value in values if len(value) >= 8 and not re.fullmatch(r"[A-Za-z]{,15}|\d+", value)
        ]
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
