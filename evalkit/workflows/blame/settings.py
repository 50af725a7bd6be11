"""Takes a side's settings apart, so that each can be mixed alone, and puts them together again."""

import re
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
_FOR_KEYS = {"api_key_env", "api_key_header", "aws_keys_env"}
# The endings of settings that may decide which server is called.
_FOR_PLACES = ("url", "uri", "host", "endpoint", "_base", "provider", "api", "python", "command")


def settings_of(system: System, read_files: bool) -> Settings:
    """With `read_files`, prompts, tools and the corpus are given by their content, wherever that is kept."""
    given = {key: v for key, v in msgspec.structs.asdict(system.spec).items() if key not in _NO_CHANGES}
    if isinstance(function := given["python"], partial) and not function.args:
        given |= {"python": function.func, "arguments": function.keywords | given["arguments"]}
    given["http"] = msgspec.structs.asdict(given["http"]) if given["http"] else {}
    settings: Settings = {}
    if isinstance(request := given["http"].get("request"), dict) and request:
        settings |= {("http", "request", entry): item for entry, item in given["http"].pop("request").items()}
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
        if key[0] == "tools" and len(key) > 1:
            given.setdefault("tools", []).append(value)
            continue
        holder = given
        for name in key[:-1]:
            # Copied, since the other side may have given this entry whole.
            holder[name] = dict(holder[name]) if isinstance(holder.get(name), dict) else {}
            holder = holder[name]
        holder[key[-1]] = value
    if callable(given.get("python")) and any(isinstance(side.python, partial) for side in sides):
        # A partial's keywords are bound again. As `arguments`, one that holds a key would be refused.
        written = {name for side in sides for name in side.arguments}
        arguments = given.get("arguments", {})
        bound = {name: arguments.pop(name) for name in arguments.keys() - written}
        given["python"] = partial(given["python"], **bound)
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


def inseparable(changed: list[Key], sides: list[Settings], secret_variables: list[str]) -> list[Key]:
    """Changed keys go with changed addresses, so that no mix sends one side's key to the other's server."""

    def holds_secret(key: Key) -> bool:
        values = [side[key] for side in sides if key in side and is_plain(side[key])]
        named = any(name in secret_variables for name in secrets.references(to_json(values)))
        return named or key[0] in _FOR_KEYS or any(secrets.is_secret(key[-1], value) for value in values)

    def is_place(key: Key) -> bool:
        # In a function's own settings, the model's name often chooses the provider.
        is_model = key[0] in ("arguments", "env") and key[-1].lower().endswith("model")
        is_address = any(
            re.fullmatch(r"\w+://\S+", v) for side in sides if isinstance(v := side.get(key), str)
        )
        return is_model or is_address or key[-1].lower().endswith(_FOR_PLACES)

    places, keys = list(filter(is_place, changed)), list(filter(holds_secret, changed))
    return list(dict.fromkeys(places + keys)) if places and keys else []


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
