"""Checks on the words of an answer. Each function turns a check's settings into a test."""

import math
import re
from typing import Any

from evalkit.errors import InputError
from evalkit.records.cases import Check
from evalkit.scoring.subject import Finding, NothingToCheck, Subject, Test, compile_pattern, matches, normal
from evalkit.wording import counted, listing, quoted

_NUMBER = re.compile(
    r"(?:(?<![\w-])[-−][$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?"
)


def text_value(value: Any, may_be_empty: bool = False) -> str:
    if isinstance(value, bool | float):
        raise InputError(f"value: expected text, got {value!r}; put it in quotes, or use the `number` check")
    if not isinstance(value, str | int) or (value == "" and not may_be_empty):
        raise InputError("value: expected some text")
    return str(value)


def number_value(value: Any, field: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{field}: expected a number")


def equals(check: Check) -> Test:
    expected = normal(text_value(check.value, may_be_empty=True), check.ignore_case)

    def test(subject: Subject) -> Finding:
        actual = normal(subject.text, check.ignore_case)
        spacing = ", with other spaces around it" if actual != expected == actual.strip() else ""
        return actual == expected, f"got {quoted(subject.text)}{spacing}"

    return test


def starts_with(check: Check) -> Test:
    start = normal(text_value(check.value), check.ignore_case)
    return lambda s: (normal(s.text, check.ignore_case).startswith(start), f"it starts {quoted(s.text, 60)}")


def contains(check: Check) -> Test:
    """All six of contains, contains-any and contains-all, with and without the leading i."""
    ignore_case = check.ignore_case or "icontains" in check.type
    values = [check.value]
    if check.type.endswith(("-any", "-all")):
        values = [v.strip() for v in check.value.split(",")] if isinstance(check.value, str) else check.value
        if not isinstance(values, list) or not values:
            raise InputError("value: expected a list of texts")
    phrases = {text: normal(text, ignore_case) for text in map(text_value, values)}

    def test(subject: Subject) -> Finding:
        answer = normal(subject.text, ignore_case)
        found = [text for text, phrase in phrases.items() if phrase in answer]
        if found and (check.type.endswith("-any") or len(found) == len(phrases)):
            return True, f"the answer has {listing(map(quoted, found))}"
        return False, f"the answer lacks {listing(quoted(text) for text in phrases if text not in found)}"

    return test


def regex(check: Check) -> Test:
    pattern = compile_pattern(text_value(check.value), check.ignore_case)

    def test(subject: Subject) -> Finding:
        found = matches(pattern, subject.text)
        return bool(found), f"{quoted(found[0])} matches" if found else "nothing in the answer matches"

    return test


def number(check: Check) -> Test:
    expected, tolerance = number_value(check.value, "value"), check.tolerance or 0.0

    def test(subject: Subject) -> Finding:
        found = _NUMBER.findall(subject.text)
        if not found:
            raise NothingToCheck("the answer holds no number")
        actual = float(re.sub("[,$€£]", "", found[-1]).replace("−", "-"))
        # The slack keeps 0.1 + 0.2 within 0.1 of 0.2.
        close = abs(actual - expected) <= tolerance + 1e-12 * max(abs(expected), tolerance)
        return close, f"got {actual:.12g}, which is {abs(actual - expected):.6g} away"

    return test


def levenshtein(check: Check) -> Test:
    from rapidfuzz.distance import Levenshtein

    expected = normal(text_value(check.value), check.ignore_case)
    most = 5 if check.threshold is None else check.threshold

    def test(subject: Subject) -> Finding:
        edits = Levenshtein.distance(normal(subject.text, check.ignore_case), expected)
        return edits <= most, f"it is {counted(edits, 'edit')} away; the limit is {most:g}"

    return test


def word_count(check: Check) -> Test:
    limits = check.value if isinstance(check.value, dict) else {"min": check.value, "max": check.value}
    if not limits or limits.keys() - {"min", "max"}:
        raise InputError("value: expected a number, or min and max")
    least = number_value(limits.get("min", 0), "value")
    most = number_value(limits["max"], "value") if "max" in limits else math.inf

    def test(subject: Subject) -> Finding:
        words = len(subject.text.split())
        return least <= words <= most, f"the answer has {counted(words, 'word')}"

    return test
