"""Small pieces of the sentences that evalkit writes."""

import re
from collections.abc import Iterable
from decimal import Decimal

# Half of a key would no longer be recognised and hidden, so a cut takes the whole token.
_LAST_TOKEN = re.compile(r"(?<![\w-])[\w-]{4,}$", re.ASCII)


def listing(items: Iterable[str], most: int = 5) -> str:
    names = list(items)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, most: int = 120) -> str:
    """One line of at most `most` characters."""
    line = " ".join(text[: most * 4].split())
    if len(line) <= most and len(text) <= most * 4:
        return line
    kept = line[: most - 1]
    return (_LAST_TOKEN.sub("", kept) or kept) + "…"


def quoted(text: str, most: int = 120) -> str:
    return f'"{shorten(text, most)}"'


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def figure(value: float, digits: int = 3) -> str:
    """With at least that many significant digits, and no exponent."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{Decimal(f'{value:.{digits}g}'):,f}"


def told_apart(first: float, second: float) -> tuple[str, str]:
    """Both figures, with as many digits as it takes to show that they differ."""
    shown = ((figure(first, digits), figure(second, digits)) for digits in range(3, 11))
    return next((pair for pair in shown if pair[0] != pair[1]), (figure(first), figure(second)))
