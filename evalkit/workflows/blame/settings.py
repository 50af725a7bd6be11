"""Takes a side's settings apart, so that each can be mixed alone, and puts them together again."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from evalkit.records.parameters import HttpSpec, SystemSpec
from evalkit.systems.base import System
from evalkit.systems.endpoint import Endpoint
from evalkit.util import secrets
from evalkit.util.encoding import to_json

# A setting, and the name of one of its entries if it has several: ("model",) or ("sampling", "seed").
Key = tuple[str, ...]
Settings = dict[Key, Any]

# These say how a side is called or shown, and not what it answers.
_NO_CHANGES = {"name", "revisions", "approved", "git", "prices"}
_NO_CHANGES |= {"timeout", "retries", "rate_limit", "concurrency", "serial"}
_WITH_ENTRIES = {"sampling", "extra_body", "arguments", "env", "headers", "http"}
_CONNECTION = {"endpoint", "api", "api_key_env", "api_key_header", "aws_keys_env", "headers"}


def settings_of(system: System, read_files: bool) -> Settings:
    """With `read_files`, prompts, tools and the corpus are given by their content, wherever that is kept."""
    given = {key: v for key, v in msgspec.structs.asdict(system.spec).items() if key not in _NO_CHANGES}
    if isinstance(function := given["python"], partial) and not function.args:
        given |= {"python": function.func, "arguments": function.keywords | given["arguments"]}
    given["http"] = msgspec.structs.asdict(given["http"]) if given["http"] else {}
    settings: Settings = {}
    if read_files:
        given |= {"prompt": system.prompt_template or None, "prompt_file": None}
        if isinstance(system, Endpoint):
            given |= {"system_prompt": system.prompt or None, "system_prompt_file": None, "tools": None}
            given["corpus"] = system.corpus
            tools: Any = system.fixed.get("tools", ())
            for tool in tools:
                settings["tools", str(tool.get("function", tool).get("name") or tool["type"])] = tool
    for name, value in given.items():
        if name in _WITH_ENTRIES:
            settings |= {(name, entry): item for entry, item in value.items()}
        elif value is not None:
            settings[name,] = value
    return settings


def spec_of(settings: Settings, sides: list[SystemSpec]) -> SystemSpec:
    """It is called within the limits of both sides, since it may use the server of either."""
    given: dict[str, Any] = {}
    for key, value in settings.items():
        if len(key) == 1:
            given[key[0]] = value
        elif key[0] == "tools":
            given.setdefault("tools", []).append(value)
        else:
            given.setdefault(key[0], {})[key[1]] = value
    if "http" in given:
        given["http"] = HttpSpec(**given["http"])
    return SystemSpec(
        **given,
        timeout=max(side.timeout for side in sides),
        retries=sides[-1].retries,
        rate_limit=min((side.rate_limit for side in sides if side.rate_limit), default=None),
        concurrency=min((side.concurrency for side in sides if side.concurrency), default=None),
        serial=any(side.serial for side in sides),
    )


def differing(before: Mapping[Key, Any], after: Mapping[Key, Any]) -> list[Key]:
    keys = {**after, **before}
    return [key for key in keys if not (key in before and key in after and _equal(before[key], after[key]))]


def is_connection(key: Key, value: Any, secret_variables: list[str]) -> bool:
    """Whether the setting says where calls go, or holds a key for them."""
    text = to_json(value) if is_plain(value) else ""
    is_address = isinstance(value, str) and "://" in value and len(value.split()) == 1
    is_key = secrets.is_secret(key[-1], value) or any(name in text for name in secret_variables)
    names_place = key[-1].lower().endswith(("url", "host", "endpoint", "_base"))
    return key[0] in _CONNECTION or is_address or is_key or (names_place and isinstance(value, str))


def is_plain(value: Any) -> bool:
    """Whether it can be written as JSON."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (str, int, float, bool)


def _equal(one: Any, other: Any) -> bool:
    # Arrays and frames refuse to be compared as a whole.
    with suppress(ValueError, TypeError):
        return one is other or bool(one == other)
    return False
