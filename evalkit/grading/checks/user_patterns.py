"""Runs the regular expressions that users write, with a time limit.

A pattern may run for 2 seconds on one answer, and is given up after doing so five times in a row. A JSON
Schema's `patternProperties` are not timed.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

from evalkit.grading.errors import CannotGrade
from evalkit.grading.matching.words import normalize
from evalkit.util.errors import InputError

if TYPE_CHECKING:
    import regex

# Far longer than a sound pattern takes on the longest answer.
PATTERN_SECONDS = 2.0
# A pattern that times out this often in a row is skipped until the next run.
MOST_TIMEOUTS = 5
timeouts_in_a_row: dict[object, int] = {}


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    # Unlike `re`, this module can time a match out.
    import regex

    try:
        return regex.compile(normalize(pattern), regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise InputError(f"{pattern!r} is not a valid pattern: {error}") from None


def find_matches(pattern: "regex.Pattern[str]", text: str) -> list[str]:
    """Every match, or its first group if the pattern has one."""
    too_slow = CannotGrade(f"the pattern ran for over {PATTERN_SECONDS:g} s; simplify it")
    if timeouts_in_a_row.get(pattern, 0) >= MOST_TIMEOUTS:
        raise too_slow
    try:
        found = list(pattern.finditer(normalize(text), timeout=PATTERN_SECONDS))
    except TimeoutError:
        timeouts_in_a_row[pattern] = timeouts_in_a_row.get(pattern, 0) + 1
        raise too_slow from None
    timeouts_in_a_row.pop(pattern, None)
    return [match[0] if not pattern.groups or match[1] is None else match[1] for match in found]
