"""Money, time and scores in the units that people read them in."""

import os
from typing import NamedTuple

from evalkit.util.wording import figure

# Each unit of time, its length, and from how many milliseconds on it is used.
_TIMES = (("h", 3_600_000, 7_200_000), ("min", 60_000, 120_000), ("s", 1000, 999.5), ("ms", 1, 0))
_CENT = 0.01


class Unit(NamedTuple):
    # What a stored value is multiplied by.
    factor: float = 1
    currency: str = ""
    time: str = ""
    # What an amount of money pays for. It is said once, after all the amounts.
    per: str = ""

    def write(self, value: float, signed: bool = False, digits: int = 3) -> str:
        size = abs(value) * self.factor
        # Otherwise money would be given to a tenth of a cent.
        number = figure(size, digits - bool(self.currency and size < 1))
        if self.currency and "." in number:
            number = number.ljust(number.index(".") + len(".00"), "0")
        sign = "-" if value < 0 else "+" if signed else ""
        return f"{sign}{self.currency}{number} {self.time}".rstrip()

    def write_apart(self, *values: float, signed: bool = False) -> list[str]:
        """With as many digits as it takes to show which of the values differ."""
        written = ([self.write(value, signed, digits) for value in values] for digits in range(3, 11))
        plain = [self.write(value, signed) for value in values]
        return next((texts for texts in written if len(set(texts)) == len(set(values))), plain)


def unit_for(metric: str, *values: float | None) -> Unit:
    """The unit that suits the largest of a metric's values. A score has none."""
    size = max((abs(value) for value in values if value is not None), default=0)
    if metric == "cost":
        is_small = 0 < size < _CENT
        return Unit(1000 if is_small else 1, _currency(), per=" per 1,000 cases" if is_small else " a case")
    if metric.endswith("_ms"):
        name, length, _ = next((time for time in _TIMES if size >= time[2]), _TIMES[-1])
        return Unit(1 / length, time=name)
    return Unit()


def in_units(metric: str, template: str, *values: float) -> str:
    """Fills the template with values in one unit, as in "from $0.48 to $0.57 per 1,000 cases"."""
    unit = unit_for(metric, *values)
    return template.format(*unit.write_apart(*values)) + unit.per


def duration(milliseconds: float) -> str:
    return unit_for("latency_ms", milliseconds).write(milliseconds)


def money(total: float) -> str:
    """To the cent, or to two digits if it is under ten cents."""
    if 10 * _CENT <= total < 100:
        return f"{_currency()}{total:.2f}"
    return Unit(currency=_currency()).write(total)


def _currency() -> str:
    # Providers' list prices are in US dollars. Nothing is converted.
    return os.environ.get("EVALKIT_CURRENCY", "$")
