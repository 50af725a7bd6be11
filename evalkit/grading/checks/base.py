"""What a check looks at, and how it answers."""

import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from evalkit.records.cases import Case
from evalkit.records.outputs import Output


class CheckInput(NamedTuple):
    # The whole answer, or the part that `extract` and `path` chose.
    text: str
    output: Output
    case: Case
    # What `path` found, as JSON.
    value: Any = msgspec.UNSET


# Whether it holds, and what was seen. The words serve as the reason whichever way the check is negated.
CheckOutcome = tuple[bool, str]
CheckFunction = Callable[[CheckInput], CheckOutcome]


class NothingToCheck(Exception):
    """The answer lacks the part in question. That fails a check, negated or not."""


class CannotCheck(Exception):
    """The check itself could not be made. That is no grade at all."""


def normalize(text: str, ignore_case: bool = False) -> str:
    """One spelling for composed and decomposed accents."""
    composed = unicodedata.normalize("NFC", text)
    return composed.casefold() if ignore_case else composed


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
