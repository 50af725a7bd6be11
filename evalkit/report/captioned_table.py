"""A sentence with a table under it, that reads as well in a terminal as in a notebook."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.report.markup import Block, table, tag, with_code
from evalkit.report.terminal import printable


class Sheet(NamedTuple):
    sentence: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def sheets(*parts: Sheet) -> Block:
    drawn = (
        (tag("p", with_code(one.sentence)), table(one.columns, one.rows) if one.rows else "") for one in parts
    )
    text = "\n\n".join("\n".join(filter(None, [one.sentence, _aligned(one)])) for one in parts)
    return Block(tag("div", *(piece for pair in drawn for piece in pair)), printable(text))


def _aligned(sheet: Sheet) -> str:
    lines = [[" ".join(cell.split()) for cell in row] for row in (sheet.columns, *sheet.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join(f"  {line}" for line in padded) if sheet.rows else ""
