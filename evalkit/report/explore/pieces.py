"""What the explore notebook's blocks share: their styles, and bars made of HTML."""

from collections.abc import Iterable

import pandas as pd
from markupsafe import Markup

from evalkit.report.labels import amount
from evalkit.report.markup import Block, asset, note, table, tag
from evalkit.util.wording import listing, shorten


def block(*parts: str) -> Block:
    plain = Block.of(*parts)
    return Block(Markup(f"<style>{asset('explore/explore.css')}</style>{plain.content}"), plain.text)


def bar(parts: Iterable[tuple[str, float]]) -> Markup:
    """Each part is a colour and a share of the full width."""
    fills = (tag("i", style=f"width:{share:.2%};background:{colour}") for colour, share in parts if share)
    return tag("span", *fills, css="ekx-bar")


def legend(colours: Iterable[tuple[str, str]]) -> Markup:
    keys = (tag("span", tag("i", style=f"background:{colour}"), f"{name} ") for name, colour in colours)
    return tag("div", *keys, css="ekx-legend")


def preview(frame: pd.DataFrame, rows: int = 6) -> Block:
    """A DataFrame's first rows. Shown by pandas, a text such as "$5 or $6" would be typeset as maths."""
    shown = [list(map(_cell, row)) for row in frame.head(rows).itertuples(index=False)]
    more = note(f"The first {rows:,} of {len(frame):,} rows.") if len(frame) > rows else ""
    return block(tag("div", table(list(map(str, frame.columns)), shown), css="ekx-frame"), more)


def _cell(value: object) -> str:
    if isinstance(value, list):
        value = listing(map(str, value))
    return amount("", value) if isinstance(value, float) else shorten(str(value), 60)
