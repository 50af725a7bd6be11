"""Reads the planner's numbers as people type them: "1,000", "90%" or "3 points"."""

import re

from evalkit.util.errors import InputError
from evalkit.util.wording import quoted

_WHOLE = re.compile(r"\d{1,9}|[1-9]\d{0,2}([,._'\s]\d{3}){1,2}")
_AMOUNT = re.compile(r"(\d+(?:[.,]\d*)?|[.,]\d+)(e-?\d{1,2})?\s*(%|percent|points?|pts?|pp)?", re.IGNORECASE)


def read_count(name: str, given: float | str) -> int:
    text = str(int(given) if isinstance(given, float) and given.is_integer() else given).strip()
    if not _WHOLE.fullmatch(text) or not (count := int(re.sub(r"\D", "", text))):
        raise InputError(f"{name}: expected a whole number from 1 up, such as 1,000, got {quoted(text, 30)}")
    return count


def read_chance(name: str, given: float | str) -> float:
    number, has_unit = _amount(name, given, "0.9 or 90%")
    chance = number / 100 if has_unit or number > 1 else number
    if chance >= 1:
        raise InputError(f"{name}: expected a chance below 100%, got {chance:.0%}")
    return chance


def read_drop(given: float | str, scale: float | None) -> float:
    """`scale` is a score's range, of which a point is a hundredth. The pass rate has None."""
    number, has_unit = _amount("drop", given, '0.03 or "3 points"')
    # A pass rate cannot fall by 3, so that means points.
    in_points = has_unit or (scale is None and number >= 1)
    return number / 100 * (scale or 1) if in_points else number


def _amount(name: str, given: float | str, example: str) -> tuple[float, bool]:
    """The number, and whether it is in percent or points."""
    text = str(given).strip()
    found = _AMOUNT.fullmatch(text) if len(text) < 40 else None
    if not found or not (number := float(found[1].replace(",", ".") + (found[2] or ""))):
        raise InputError(f"{name}: expected a number above 0, such as {example}, got {quoted(text, 30)}")
    return number, bool(found[3])
