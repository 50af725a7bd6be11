"""Secrets come from the environment and reach no file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalkit.errors import InputError

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(
    r"(api.?key|(access|secret|private|subscription|license).?key|secret|password|passwd|authorization|[_-]auth|credentials?"
    r"|(auth|access|api|bearer|session|refresh).?token|cookie)$|^(key|token|sig)$|(?-i:_(KEY|TOKEN))$",
    re.IGNORECASE,
)
HIDDEN_MARK = "[secret hidden: "


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def is_secret(name: str, value: Any) -> bool:
    """Asks more than a name: an ANSWER_KEY of {...} or a SORT_KEY of "created_at" is no secret."""
    if not (isinstance(value, str) and is_secret_name(name)) or value.isdigit() or value.startswith("/"):
        return False
    return len(value) >= (10 if any(map(str.isdigit, value)) else 16)


def is_variable_name(text: str) -> bool:
    return re.fullmatch(r"[A-Za-z_]\w{,63}", text) is not None


def references(text: str) -> list[str]:
    """The environment variables that `text` names as `${NAME}`."""
    return _REFERENCE.findall(text)


def from_environment(name: str) -> str:
    if not (value := _value(name)):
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


def secret_settings(settings: Any) -> Iterator[tuple[str, str]]:
    """The keys and texts in nested settings that sound secret, with an address's password and key."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if isinstance(value, str) and is_secret_name(key):
            yield key, value
        elif isinstance(value, str) and "://" in value:
            yield from ((key, login) for login in re.findall(r"://([^/@\s]+)@", value))
            yield from (
                (key, text)
                for name, text in re.findall(r"[?&]([\w-]+)=([^&]*)", value)
                if is_secret_name(name)
            )
        else:
            yield from secret_settings(value)


class Secrets:
    """The values of the named variables, and of every variable whose name sounds secret."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        # Hiding a placeholder such as "ollama" would mangle ordinary text.
        known = [name for name in named if re.fullmatch(r"(?![A-Za-z]{,15}$|\d+$).{8,}", _value(name))]
        guessed = [name for name in os.environ if is_secret(name, _value(name))]
        values = {_value(name): name for name in guessed + known}
        self._marks = {
            spelling: f"{HIDDEN_MARK}{values[value]}]"
            for value in sorted(values, key=len, reverse=True)
            for spelling in (json.dumps(value, ensure_ascii=False)[1:-1], value)
        }

    def hide(self, text: str) -> str:
        """Works on plain text and on JSON."""
        for value, mark in self._marks.items():
            text = text.replace(value, mark)
        return text


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()
