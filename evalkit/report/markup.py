"""Builds HTML in which users' and models' text stays text."""

import base64
import gzip
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import unescape
from importlib.resources import files
from typing import Any

from markupsafe import Markup, escape

from evalkit.report import palette
from evalkit.report.terminal import printable
from evalkit.util.encoding import to_json

PLOTLY = "application/vnd.plotly.v1+json"


def tag(name: str, *children: str, css: str = "", **attributes: str) -> Markup:
    """Any text that is not Markup is escaped. An underscore in an attribute's name becomes a hyphen."""
    given = ((key.replace("_", "-"), value) for key, value in {"class": css, **attributes}.items() if value)
    written = "".join(f' {key}="{escape(value)}"' for key, value in given)
    return Markup(f"<{name}{written}>{''.join(map(escape, children))}</{name}>")


def with_code(sentence: str) -> Markup:
    """One of evalkit's own sentences, in which backticks mark code."""
    pieces = sentence.split("`")
    if len(pieces) % 2 == 0:
        return tag("span", sentence)
    return tag("span", *(tag("code", piece) if place % 2 else piece for place, piece in enumerate(pieces)))


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", column) for column in columns)))
    return tag("table", head, tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows)))


def wide_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    """On a phone, each row becomes a list in which every value has its column's name."""
    named = (
        [tag("div", cell, data_column=column) for column, cell in zip(columns, row, strict=True)]
        for row in rows
    )
    return tag("div", table(columns, named), css="ek-wide")


def fold(title: str, *parts: str, is_open: bool = False, css: str = "") -> Markup:
    """A section of which only the heading shows, until the reader opens it."""
    summary = tag("summary", tag("h2", title))
    return tag("details", summary, *parts, css=f"ek-fold {css}".strip(), open="open" if is_open else "")


def note(sentence: str) -> Markup:
    """Small print."""
    return tag("p", with_code(sentence), css="ek-muted")


def bullets(sentences: Iterable[str]) -> Markup:
    return tag("ul", *(tag("li", with_code(sentence)) for sentence in sentences))


def definitions(facts: Mapping[str, str]) -> Markup:
    return tag("dl", *(tag("dt", name) + tag("dd", fact) for name, fact in facts.items()))


def key_figure(value: str, *captions: str, border: str = "") -> Markup:
    """A large number, with lines of small print under it. `border` names one of the style sheet's colours."""
    lines = (tag("div", caption, css="ek-muted") for caption in captions)
    style = f"border-color: var(--ek-{border})" if border else ""
    return tag("div", tag("div", value, css="ek-value"), *lines, style=style)


def script_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return to_json(value).replace("<", "\\u003c")


def packed(text: str) -> Markup:
    """An element that holds a text compressed. No later search can see into it, so hide secrets first."""
    content = base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
    return Markup(f'<script type="application/gzip">{content}</script>')


@cache
def asset(path: str) -> str:
    """A script or a style sheet of this package."""
    return files("evalkit.report").joinpath(path).read_text("utf-8")


@dataclass(frozen=True, repr=False)
class Block:
    """A piece of a report, which a notebook displays."""

    content: Markup
    # What a terminal, or a reader of the raw notebook, gets instead of the HTML.
    text: str

    @classmethod
    def of(cls, *parts: str) -> "Block":
        """A block whose plain text is its HTML without the tags."""
        content = tag("div", *parts)
        lines = re.sub(r"</(p|li|tr|div|dd|summary|h3)>", "\n", re.sub(r"</(td|th|dt)>", "  ", content))
        return cls(content, printable(unescape(re.sub("<[^>]*>", "", lines)).strip()))

    @property
    def html(self) -> str:
        # Without the last two classes, JupyterLab typesets "$5 or $6" as maths.
        content = tag("div", self.content, css="ek mathjax_ignore tex2jax_ignore")
        return f"{self.styles()}{content}"

    @staticmethod
    def styles() -> str:
        return f"<style>.ek{{{palette.css_variables()}}}{asset('blocks.css')}</style>"

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text
