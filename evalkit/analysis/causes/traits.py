"""What can be said of a case before any system answers it."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from evalkit.analysis.causes.contrast import Pair
from evalkit.records.cases import Case, message_text
from evalkit.util.wording import quoted, shorten

# A field, such as "tag" or "metadata", a key within it, and a value.
Label = tuple[str, str, str]
_LABEL_WORDS = {
    "tag": "have the tag {value}",
    "suite": "are in the suite {value}",
    "risk": "have the risk level {value}",
    "metadata": "have the metadata {key} = {value}",
    "vars": "have the variable {key} = {value}",
    "context": "are given the passage {value}",
    "turns": "have more than one user turn",
    "check": "are graded by the check {value}",
}
_LONGEST_VALUE, _MOST_LIST_ITEMS = 80, 20


def labels(pair: Pair) -> Iterator[Label]:
    case = pair.case
    for tag in case.tags:
        yield "tag", "", tag
    if case.suite:
        yield "suite", "", case.suite
    for field, values in (("metadata", case.metadata), ("vars", case.input.vars)):
        for key, value in flattened(values):
            if len(text := str(value)) <= _LONGEST_VALUE:
                yield field, key, text
    yield "risk", "", case.tier
    for reference in case.input.context_refs:
        yield "context", "", reference
    said = case.input.written_messages
    if case.input.most_turns > 1 or (
        len(said) > 1 and sum(message["role"] == "user" for message in said) > 1
    ):
        yield "turns", "", ""
    if grade := pair.trials[0].grade:
        yield from (("check", "", check.kind) for check in grade.checks)


def has_label(label: Label) -> Callable[[Pair], bool]:
    field, _, value = label
    return lambda pair: value in pair.case.tags if field == "tag" else label in labels(pair)


def label_words(label: Label) -> str:
    field, key, value = label
    return _LABEL_WORDS[field].format(key=shorten(key, 40), value=quoted(value, 60))


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value, with nested keys joined by dots and a list's items under the list's key."""
    for key, value in values.items():
        items = value[:_MOST_LIST_ITEMS] if isinstance(value, list) else [value]
        for item in items:
            if isinstance(item, dict):
                yield from flattened(item, f"{prefix}{key}.")
            elif item is not None and not isinstance(item, list):
                yield f"{prefix}{key}", item


def input_text(case: Case) -> str:
    texts = list(map(message_text, case.input.written_messages))
    if case.input.vars:
        texts += (value for _, value in flattened(case.input.vars) if isinstance(value, str))
    return "\n".join(texts)


def amounts(case: Case) -> dict[str | None, float]:
    """The numbers in its metadata, and under None the length of its input."""
    found: dict[str | None, float] = {None: len(input_text(case))}
    for key, value in flattened(case.metadata):
        if type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value):
            found[key] = value
    return found


def amount_words(key: str | None, limit: float, above: bool) -> str:
    size, sign = ("longer", "≥") if above else ("shorter", "≤")
    if key is None:
        return f"have a {size} input (length {sign} {limit:,.0f} characters)"
    return f"have the metadata {shorten(key, 40)} {sign} {limit:g}"
