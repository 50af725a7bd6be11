"""What the text in a table's cell means, once it is known what kind of value is wanted.

A cell is read by what its field needs:

- A number may be written `0.5`, `0,5`, `50%`, `1,840.5`, `1.840,5` or `$2`. `1,840` is refused as ambiguous.
  So is `1.840` in a file with semicolons, unless other numbers there have a decimal point.
- True and false may be `true`, `yes`, `y`, `1` and their opposites, in any letter case, or Excel's `WAHR`,
  `VRAI`, `VERDADERO` and the like.
- A list is JSON, or items with separators. Passages are never split.
- A record is JSON, or a dict as pandas writes it.
"""

import ast
import csv
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

from evalkit.util.encoding import parse_json

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "0", "0.0"), False)
# Excel saves a boolean in its own language.
_BOOLEANS |= dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), True)
_BOOLEANS |= dict.fromkeys(("falsch", "faux", "falso", "onwaar"), False)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# One point before three digits is a decimal point.
_GROUPED = re.compile(r"(?!\S?\d+\.\d{3}$)[+-]?[1-9]\d{0,2}([ ,.'])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_STRING_AND_NEXT = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?=(\s*['"])?)""")
_BULLET = re.compile(r"^[-*•]\s+")
_LONGEST_PYTHON_LITERAL = 1_000_000


class Cell(str):
    """Text from a table, which may represent a number, a boolean, a list or a record."""


class AmbiguousNumber(Cell):
    """Such as 1.840, in a file that may group thousands with a point."""


def parse_bool(cell: str) -> bool | None:
    return _BOOLEANS.get(cell.strip().lower())


def parse_number(cell: str) -> float:
    """Reads 0.5, 0,5, 1,840.5, $2 and 50%. Raises ValueError with the reason."""
    text = unicodedata.normalize("NFKC", cell).strip().strip("$€£ ")
    if _THOUSANDS_OR_DECIMALS.fullmatch(text) or isinstance(cell, AmbiguousNumber):
        raise ValueError(
            f"{text!r} is ambiguous; write {re.sub('[.,]', '', text)}, or {text}0 for a fraction"
        )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"expected a number, got {text[:60]!r}") from None


def parse_structure(cell: str) -> Any:
    """The list or mapping that a cell holds in JSON, or as pandas writes one. Else None."""
    text = cell.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    with suppress(ValueError):
        return parse_json(text)
    if len(text) > _LONGEST_PYTHON_LITERAL:
        return None
    # NumPy writes ['a' 'b'], which Python would read as one string.
    text = _STRING_AND_NEXT.sub(lambda found: found[1] + ("," if found[2] else ""), text)
    with (
        suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        if isinstance(value := ast.literal_eval(text), list | dict):
            return value
    return None


def as_list(value: Any) -> list[Any]:
    """The items of a list, tuple, set or array. Any other value is a single item."""
    if isinstance(value, set):
        return sorted(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple) else [value]


def split_items(cell: str, separators: str = "\n|;,") -> list[Any]:
    """A JSON list, or else the parts between the first of `separators` that the cell holds."""
    text = cell.strip()
    # [1] is more likely a citation than a list.
    if not re.fullmatch(r"\[\d+\]", text) and isinstance(listed := parse_structure(text), list):
        return listed
    if re.match(r"""\[\s*["'“‘{]""", text):
        raise ValueError('starts like a list and is not one; write ["one", "two"], with straight quotes')
    separator = next((mark for mark in separators if mark in text), None)
    parts = (part.strip() for part in (text.split(separator) if separator else [text]))
    return [_BULLET.sub("", part) if separator == "\n" else part for part in parts if part]


def comma_separated(text: str) -> list[str]:
    """The parts between commas, as promptfoo reads them: "2,500",gone has two."""
    parts = next(csv.reader([re.sub(r"[\r\n]", " ", text.strip())], skipinitialspace=True), [])
    return [part.strip() for part in parts if part.strip()]
