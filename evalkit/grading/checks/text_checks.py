"""Checks on the words of an answer. Each function builds one type of check from its settings."""

import math
from decimal import Context
from fractions import Fraction
from typing import Any

from evalkit.grading.checks.base import CheckFunction, CheckInput, CheckOutcome
from evalkit.grading.checks.user_patterns import compile_pattern, find_matches
from evalkit.grading.matching.phrases import mentions, states, why_not_stated
from evalkit.grading.matching.words import UNSPACED, normalize
from evalkit.records.cases import Check
from evalkit.records.cells import comma_separated
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing, quoted

# A word is a run between spaces, or one Chinese or Japanese character, as word processors count them. In
# other scripts without spaces, such as Thai, three letters count as a word, which is a rough guess.
_WORD = (
    rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]|(?:{UNSPACED}){{1,3}}"
    rf"|(?:(?!{UNSPACED})[^\s、。，！？：；「」（）ー])+"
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
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{field}: expected a number")


def equals(check: Check) -> CheckFunction:
    expected = normalize(text_value(check.value, may_be_empty=True), check.ignore_case)

    def run(answer: CheckInput) -> CheckOutcome:
        actual = normalize(answer.text, check.ignore_case)
        spacing = ", with other spaces around it" if actual != expected == actual.strip() else ""
        return CheckOutcome(actual == expected, f"got {quoted(answer.text)}{spacing}")

    return run


def starts_with(check: Check) -> CheckFunction:
    start = normalize(text_value(check.value), check.ignore_case)

    def run(answer: CheckInput) -> CheckOutcome:
        holds = normalize(answer.text, check.ignore_case).startswith(start)
        return CheckOutcome(holds, f"it starts {quoted(answer.text, 60)}")

    return run


def contains(check: Check) -> CheckFunction:
    """All six of contains, contains-any and contains-all, with and without the leading i."""
    ignore_case = check.ignore_case or "icontains" in check.type
    values = [check.value]
    if check.type.endswith(("-any", "-all")):
        values = comma_separated(check.value) if isinstance(check.value, str) else check.value
        if not isinstance(values, list) or not values:
            raise InputError("value: expected a list of texts")
    phrases = {text: normalize(text, ignore_case) for text in map(text_value, values)}

    def run(answer: CheckInput) -> CheckOutcome:
        normalized = normalize(answer.text, ignore_case)
        found = [text for text, phrase in phrases.items() if phrase in normalized]
        if found and (check.type.endswith("-any") or len(found) == len(phrases)):
            return CheckOutcome(True, f"the answer has {listing(map(quoted, found))}")
        return CheckOutcome(
            False, f"the answer lacks {listing(quoted(text) for text in phrases if text not in found)}"
        )

    return run


def regex(check: Check) -> CheckFunction:
    pattern = compile_pattern(text_value(check.value), check.ignore_case)

    def run(answer: CheckInput) -> CheckOutcome:
        found = find_matches(pattern, answer.text)
        return CheckOutcome(
            bool(found), f"{quoted(found[0])} matches" if found else "nothing in the answer matches"
        )

    return run


def phrase(check: Check) -> CheckFunction:
    """Matches like `requiredFacts`, or like `forbiddenClaims` if negated. A list holds alternatives."""
    phrases = [
        text_value(value) for value in (check.value if isinstance(check.value, list) else [check.value])
    ]
    if not phrases or not all(map(str.strip, phrases)):
        raise InputError("value: expected some text, or a list of texts")
    is_in = mentions if check.type.startswith("not-") else states

    def run(answer: CheckInput) -> CheckOutcome:
        if found := [text for text in phrases if is_in(answer.text, text)]:
            return CheckOutcome(True, f"the answer has {listing(map(quoted, found))}")
        return CheckOutcome(False, why_not_stated(answer.text, phrases))

    return run


def number(check: Check) -> CheckFunction:
    from evalkit.grading.matching.final_number import NotOneNumber, final_number

    approximate = number_value(check.value, "value")
    # A float would round a long integer.
    expected = Fraction(str(check.value if isinstance(check.value, int | str) else approximate))
    tolerance = Fraction(str(check.tolerance or 0))
    # The slack lets 0.30000000000000004 be 0.3, and never hides a whole unit of a large number.
    limit = tolerance + min(max(abs(expected), tolerance) / 10**12, Fraction(1, 10**6))

    def run(answer: CheckInput) -> CheckOutcome:
        try:
            actual = final_number(answer.text)
        except NotOneNumber as reason:
            return CheckOutcome(False, str(reason))
        distance = abs(actual - expected)
        return CheckOutcome(
            distance <= limit,
            f"got {_format_number(actual, 24)}, which is {_format_number(distance, 6)} away",
        )

    return run


def _format_number(value: Fraction, digits: int) -> str:
    return f"{Context(prec=digits).divide(value.numerator, value.denominator):g}"


def levenshtein(check: Check) -> CheckFunction:
    from rapidfuzz.distance import Levenshtein

    expected = normalize(text_value(check.value), check.ignore_case)
    # promptfoo's default.
    most = 5 if check.threshold is None else check.threshold

    def run(answer: CheckInput) -> CheckOutcome:
        edits = Levenshtein.distance(normalize(answer.text, check.ignore_case), expected)
        return CheckOutcome(edits <= most, f"it is {counted(edits, 'edit')} away; the limit is {most:g}")

    return run


def word_count(check: Check) -> CheckFunction:
    limits = check.value if isinstance(check.value, dict) else {"min": check.value, "max": check.value}
    if not limits or limits.keys() - {"min", "max"}:
        raise InputError("value: expected a number, or min and max")
    least = number_value(limits.get("min", 0), "value")
    most = number_value(limits["max"], "value") if "max" in limits else math.inf

    def run(answer: CheckInput) -> CheckOutcome:
        text = answer.text
        words = len(text.split() if text.isascii() else compile_pattern(_WORD, False).findall(text))
        return CheckOutcome(least <= words <= most, f"the answer has {counted(words, 'word')}")

    return run
