"""What a check looks at, and how it answers."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.util.errors import InputError

if TYPE_CHECKING:
    import regex

PATTERN_SECONDS = 2.0
# After so many, a pattern is tried no more until the next run.
MOST_TIMEOUTS = 5
timeouts_in_a_row: dict[object, int] = {}


class Subject(NamedTuple):
    # The whole answer, or the part that `extract` and `path` chose.
    text: str
    output: Output
    case: Case
    # What `path` found, as JSON.
    value: Any = msgspec.UNSET


# Whether it holds, and what was seen. The words serve as the reason whichever way the check is negated.
Finding = tuple[bool, str]
Test = Callable[[Subject], Finding]


class NothingToCheck(Exception):
    """The answer lacks the part in question. That fails a check, negated or not."""


class CannotCheck(Exception):
    """The check itself could not be made. That is no grade at all."""


def normal(text: str, ignore_case: bool = False) -> str:
    """One spelling for composed and decomposed accents."""
    composed = unicodedata.normalize("NFC", text)
    return composed.casefold() if ignore_case else composed


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    # Unlike `re`, this module can time a match out.
    import regex

    try:
        return regex.compile(normal(pattern), regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise InputError(f"{pattern!r} is not a valid pattern: {error}") from None


def matches(pattern: "regex.Pattern[str]", text: str) -> list[str]:
    """Every match, or its first group if the pattern has one."""
    too_slow = CannotCheck(f"the pattern ran for over {PATTERN_SECONDS:g} s; simplify it")
    if timeouts_in_a_row.get(pattern, 0) >= MOST_TIMEOUTS:
        raise too_slow
    try:
        found = list(pattern.finditer(normal(text), timeout=PATTERN_SECONDS))
    except TimeoutError:
        timeouts_in_a_row[pattern] = timeouts_in_a_row.get(pattern, 0) + 1
        raise too_slow from None
    timeouts_in_a_row.pop(pattern, None)
    return [match[0] if not pattern.groups or match[1] is None else match[1] for match in found]


def as_json(subject: Subject) -> Any:
    if subject.value is not msgspec.UNSET:
        return subject.value
    try:
        return msgspec.json.decode(subject.text)
    except (msgspec.DecodeError, RecursionError) as error:
        detail = "it is inside a code fence" if subject.text.lstrip().startswith("```") else error
        raise NothingToCheck(f"the answer is not JSON: {detail}") from None


def same_json(expected: Any, actual: Any) -> bool:
    """Like `==`, except that true is not 1."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(same_json(v, actual[k]) for k, v in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(same_json, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)
