"""Makes the parts of a case from the free-form values that other tools keep with one.

A label such as `risk`, `severity` or `priority` sets the risk, in the words that cases use. `suite` sets the
suite. `tags`, `category`, `subject`, `topic`, `domain`, `dataset` and `pluginId` become tags. Other short
values become metadata. In a folder with several tasks, each id starts with its task.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evalkit.files.interop.aliases import result_file_names
from evalkit.files.interop.results.risk_ratings import rated_risk, ratings_in
from evalkit.files.interop.results.values import canonical_text
from evalkit.records.cases import is_chat
from evalkit.records.cells import parse_bool
from evalkit.records.validation import normalize_key
from evalkit.util.encoding import parse_json

QUESTION_NAMES = result_file_names("input")
TAG_NAMES = result_file_names("tags")
# A longer value is prose, which is of no use for grouping cases.
_LONGEST_LABEL = 80


def case_labels(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Risk, suite and tags. Other short values stay metadata, where the search for causes looks."""
    case: dict[str, Any] = {"risk": rated_risk(ratings_in(metadata)), "tags": [], "metadata": {}}
    for key, value in metadata.items():
        name, values = normalize_key(key), value if isinstance(value, list) else [value]
        if not all(isinstance(v, str | int | float) and len(str(v)) <= _LONGEST_LABEL for v in values):
            continue
        if name == "mustpass":
            case["mustPass"] = parse_bool(str(value))
        elif name == "suite":
            case["suite"] = canonical_text(value)
        elif name in TAG_NAMES:
            parts = value.split(",") if name == "tags" and isinstance(value, str) else values
            case["tags"] += map(canonical_text, parts)
        elif not isinstance(value, list) and value == value and not rated_risk(ratings_in({key: value})):
            case["metadata"][key] = value
    return case


def chat_messages(value: Any) -> list[dict[str, Any]] | None:
    """The messages, if that is what the value holds, perhaps as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = parse_json(value)
    if isinstance(value, dict):
        value = value.get("messages")
    if is_chat(value):
        return [{"role": message["role"], "content": message.get("content") or ""} for message in value]
    return None


def as_messages(value: Any) -> list[dict[str, Any]]:
    return chat_messages(value) or [
        {"role": "user", "content": value if isinstance(value, str) else canonical_text(value)}
    ]


def question_key(values: Mapping[str, Any]) -> str | None:
    """Which of a test's named values is what the user asks."""
    keys = {normalize_key(key): key for key in values}
    return next((keys[name] for name in QUESTION_NAMES if name in keys), None)


def as_input(values: Mapping[str, Any]) -> dict[str, Any]:
    key = question_key(values) or (next(iter(values)) if len(values) == 1 else None)
    if key is None:
        return {"vars": values} if values else {}
    return {"messages": as_messages(values[key]), "vars": {k: v for k, v in values.items() if k != key}}
