"""What the explore notebook's blocks share: their styles, and bars made of HTML."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from evalkit.views.markup import Block, Markup, tag


@cache
def asset(name: str) -> str:
    return files("evalkit.views.explore").joinpath(name).read_text("utf-8")


def block(*parts: str) -> Block:
    plain = Block.of(*parts)
    return Block(Markup(f"<style>{asset('explore.css')}</style>{plain.content}"), plain.text)


def bar(parts: Iterable[tuple[str, float]]) -> Markup:
    """From each part's colour and share of the full width."""
    fills = (tag("i", style=f"width:{share:.2%};background:{colour}") for colour, share in parts if share)
    return tag("span", *fills, css="ekx-bar")


def legend(colours: Iterable[tuple[str, str]]) -> Markup:
    keys = (tag("span", tag("i", style=f"background:{colour}"), f"{name} ") for name, colour in colours)
    return tag("div", *keys, css="ekx-legend")


def muted(*parts: str) -> Markup:
    return tag("p", *parts, css="ek-muted")
