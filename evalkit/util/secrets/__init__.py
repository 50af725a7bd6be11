"""Secrets reach no file: neither those in the environment or a `.env` file, nor what looks like one.

Secrets are hidden with or without `redact`: in every file, in what is printed, and in what the judge is sent.

- A known secret is a key or header that the parameters name, or a key-like value of a variable such as
  `*_KEY`, `*_TOKEN` or `*_PASSWORD`, in the environment or in the project's `.env` files. It becomes
  `[secret hidden: NAME]`. In the candidate's answer or tool calls, it blocks at any risk.
- A key shape is a vendor's key such as `sk-…` or `AKIA…`, a JSON Web Token, a private key, or a credential in
  a URL, header, cookie or setting. It becomes a mark such as `[key hidden: sk-proj-{48} Qq2 #3fa9c1]`. In the
  candidate's answer it gives `review`, unless the baseline's answer to that case has one too.

Placeholders such as `YOUR_API_KEY`, short plain words such as `ollama`, and the models and ids in a `.env`
file are left alone. A credential with no known prefix and no telling name before it looks like any other id.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from evalkit.util.errors import InputError
from evalkit.util.secrets.env_files import env_file_settings
from evalkit.util.secrets.marks import hide_keys
from evalkit.util.secrets.shapes import find_keys
from evalkit.util.secrets.values import is_placeholder, is_random, is_wordy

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
# In a `.env` file or under `env`, a random value is a secret unless its name says that it is something else.
_PUBLIC_NAME = re.compile(
    r"(^|_)(IDS?|MODEL|DEPLOYMENT|ENGINE|NAME|SHA|COMMIT|HASH|REVISION|VERSION|TAG|BUCKET|INDEX|PROJECT|ORG"
    r"|ORGANIZATION|TENANT|ACCOUNT|ADDRESS|HOST|PATH|DIR|PUBLIC|PUBLISHABLE)(_|$)",
    re.IGNORECASE,
)
_SHORT_FOR_PASSWORD = re.compile(r"_(PASS|PWD?|PASSPHRASE)$", re.IGNORECASE)
HIDDEN_MARK = "[secret hidden: "


def is_secret_name(name: str) -> bool:
    return bool(_SURE_NAME.search(name) or _LIKELY_NAME.search(name))


def is_secret(name: str, value: Any) -> bool:
    if not (isinstance(value, str) and is_secret_name(name)) or _PLACEHOLDER.fullmatch(value):
        return False
    is_path = re.fullmatch(r"/[\w./-]+", value) and os.access(value, os.F_OK)
    return bool(_SURE_NAME.search(name) or _RANDOM_RUN.search(value)) and not is_path


def scrub(text: str) -> str:
    """For settings and error messages, before they are cut short: no secret, and no URL's login."""
    return hide_keys(_PASSWORD_IN_URL.sub("…", Secrets().hide_known(text)))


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
    if not isinstance(settings, dict):
        return
    for key, value in settings.items():
        is_variable = isinstance(key, str) and key.isupper()
        if isinstance(value, str) and (
            is_secret_name(key) or (is_variable and _is_secret_variable(key, value))
        ):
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
    """Knows the values of the named variables, and the secrets in the environment and in `.env` files."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        self._named, self._variable_count = list(named), -1
        self._marks: dict[str, str] = {}
        self._in_files: list[tuple[str, str]] | None = None

    def hide(self, text: str) -> str:
        """Hide the known secrets, and all that looks like a credential. Works on plain text and on JSON."""
        return hide_keys(self.hide_known(text))

    def hide_all(self, value: Any) -> Any:
        """`hide` for every text inside nested lists and dictionaries."""
        text = json.dumps(value, ensure_ascii=False, default=str)
        hidden = self.hide(text)
        return value if hidden == text else json.loads(hidden)

    def hide_known(self, text: str) -> str:
        """For an answer that is still to be graded, and for text that is mostly a program."""
        # The user's code may set more as it is imported or called.
        if len(os.environ) != self._variable_count:
            self._collect()
        for value, mark in self._marks.items():
            text = text.replace(value, mark)
        return text

    def _collect(self) -> None:
        if self._in_files is None:
            self._in_files = list(env_file_settings())
        variables = [(name, _value(name)) for name in list(os.environ)]
        names = {value: name for name, value in self._in_files if _is_secret_variable(name, value)}
        for name, value in (*self._in_files, *variables):
            names |= dict.fromkeys(_secrets_in(name, value), name)
        # Hiding a placeholder such as "ollama" or "your-key-here" would mangle ordinary text.
        names = {
            value: name for value, name in names.items() if not (is_placeholder(value) and is_wordy(value))
        }
        names |= {_value(name): name for name in self._named}
        self._marks = {
            spelling: f"{HIDDEN_MARK}{names[value]}]"
            for value in sorted(names, key=len, reverse=True)
            if not _PLACEHOLDER.fullmatch(value)
            for spelling in _spellings(value)
        }
        self._variable_count = len(variables)


def _secrets_in(name: str, value: str) -> Iterator[str]:
    if is_secret(name, value) and not re.search("[xX]{16}", value):
        yield value
    yield from _PASSWORD_IN_URL.findall(value)
    if not re.search("PUBLIC|PUBLISHABLE", name):
        data = value.encode(errors="replace")
        yield from (data[key.start : key.end].decode() for key in find_keys(data) if key.public)


def _is_secret_variable(name: str, value: str) -> bool:
    if _SHORT_FOR_PASSWORD.search(name):
        return True
    is_token = re.fullmatch(r"\w[\w+/=-]*", value) and is_random(value, 20)
    return bool(is_token) and not _PUBLIC_NAME.search(name)


def _spellings(value: str) -> list[str]:
    """The value as it is written in JSON, in a URL and in plain text."""
    data = value.encode(errors="replace")
    return [json.dumps(value, ensure_ascii=False)[1:-1], quote(data), quote_plus(data), value]


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()
