"""The input and result of a check, and helpers that several checks use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from evalkit.grading.errors import NothingToCheck
from evalkit.records.cases import Case
from evalkit.records.outputs import Output


class CheckInput(NamedTuple):
    # The whole answer, or the part that `extract` and `path` chose.
    text: str
    output: Output
    case: Case
    # What `path` found, as JSON.
    value: Any = msgspec.UNSET


class CheckOutcome(NamedTuple):
    holds: bool
    # What was seen, worded so that it also explains the negated check.
    reason: str
    score: float | None = None


CheckFunction = Callable[[CheckInput], CheckOutcome]


def as_json(answer: CheckInput) -> Any:
    if answer.value is not msgspec.UNSET:
        return answer.value
    try:
        return msgspec.json.decode(answer.text)
    except (msgspec.DecodeError, RecursionError) as error:
        detail = "it is inside a code fence" if answer.text.lstrip().startswith("```") else error
        raise NothingToCheck(f"the answer is not JSON: {detail}") from None


def same_json(expected: Any, actual: Any) -> bool:
    """Like `==`, except that true is not 1."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(same_json(v, actual[k]) for k, v in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(same_json, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)
