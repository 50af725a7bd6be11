"""Secrets come from the environment and reach no file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalkit.errors import InputError

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_SURE_NAME = re.compile(
    r"(api.?key|(access|secret|private|subscription|license).?key|secret|password|passwd|authorization"
    r"|[_-]auth|credentials?|(auth|access|api|bearer|session|refresh).?token|cookie)$",
    re.IGNORECASE,
)
# Often a secret's, but also a SORT_KEY's or a CACHE_KEY's.
_LIKELY_NAME = re.compile(r"(?i:(^|-)(key|token|sig))$|_(KEY|TOKEN)$")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]{,15}\d)[A-Za-z\d]{8}|[A-Za-z]{16}")
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/@\s:]*:([^/@\s]+)(?=@)")
# What local servers tell their users to send as a key.
_PLACEHOLDER = re.compile(
    r"[A-Za-z]{,15}|\d{,15}|.{,7}|lm-studio|.*(not?[-_]|no[-_]key[-_])(needed|required)"
)
HIDDEN_MARK = "[secret hidden: "


def is_secret_name(name: str) -> bool:
    return bool(_SURE_NAME.search(name) or _LIKELY_NAME.search(name))


def is_secret(name: str, value: Any) -> bool:
    if not (isinstance(value, str) and is_secret_name(name)) or _PLACEHOLDER.fullmatch(value):
        return False
    is_path = re.fullmatch(r"/[\w./-]+", value) and os.access(value, os.F_OK)
    return bool(_SURE_NAME.search(name) or _RANDOM_RUN.search(value)) and not is_path


def scrub(text: str) -> str:
    """For settings and error messages, before they are cut short: no known secret, and no URL's login."""
    return _PASSWORD_IN_URL.sub("…", Secrets().hide(text))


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
        self._named, self._variables = list(named), -1
        self._marks: dict[str, str] = {}

    def _look(self) -> None:
        names = list(os.environ)
        guessed = [name for name in names if is_secret(name, _value(name))]
        values = {_value(name): name for name in (*guessed, *self._named)}
        values |= {found[1]: name for name in names for found in _PASSWORD_IN_URL.finditer(_value(name))}
        # Hiding a placeholder such as "ollama" would mangle ordinary text.
        values = {value: name for value, name in values.items() if not _PLACEHOLDER.fullmatch(value)}
        self._marks = {
            spelling: f"{HIDDEN_MARK}{values[value]}]"
            for value in sorted(values, key=len, reverse=True)
            for spelling in (json.dumps(value, ensure_ascii=False)[1:-1], value)
        }
        self._variables = len(names)

    def hide(self, text: str) -> str:
        """Works on plain text and on JSON."""
        # The user's code may set more as it is imported or called, from a .env file for one.
        if len(os.environ) != self._variables:
            self._look()
        for value, mark in self._marks.items():
            text = text.replace(value, mark)
        return text


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()
