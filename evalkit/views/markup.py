"""Builds HTML in which users' and models' text stays text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from evalkit.records.encoding import to_json


class Markup(str):
    """HTML that is safe already. Any other string is escaped."""


def tag(name: str, *children: str, css: str = "") -> Markup:
    inner = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f'<{name} class="{escape(css)}">{inner}</{name}>' if css else f"<{name}>{inner}</{name}>")


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", column) for column in columns)))
    return tag("table", head, tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows)))


def script_json(value: Any) -> str:
    """JSON that cannot end the script that it stands in."""
    return to_json(value).replace("<", "\\u003c")


@cache
def _styles() -> str:
    return files("evalkit.views").joinpath("blocks.css").read_text("utf-8")


@dataclass(frozen=True, repr=False)
class Block:
    """A piece of a report, which a notebook displays."""

    content: Markup
    # What a terminal, or a reader of the raw notebook, gets in its place.
    text: str

    @property
    def html(self) -> str:
        # Without the last two classes, JupyterLab typesets "$5 or $6" as maths.
        return f"<style>{_styles()}</style>" + tag(
            "div", self.content, css="ek mathjax_ignore tex2jax_ignore"
        )

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text
