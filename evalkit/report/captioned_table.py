"""A sentence with a table under it, that reads as well in a terminal as in a notebook."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.report.markup import Block, table, tag, with_code
from evalkit.report.terminal import printable


class CaptionedTable(NamedTuple):
    sentence: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def as_block(*parts: CaptionedTable) -> Block:
    html, text = [], []
    for part in parts:
        html.append(tag("p", with_code(part.sentence)))
        if part.rows:
            html.append(table(part.columns, part.rows))
        text.append("\n".join(filter(None, [part.sentence, _aligned(part)])))
    return Block(tag("div", *html), printable("\n\n".join(text)))


def _aligned(part: CaptionedTable) -> str:
    lines = [[" ".join(cell.split()) for cell in row] for row in (part.columns, *part.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join(f"  {line}" for line in padded) if part.rows else ""
