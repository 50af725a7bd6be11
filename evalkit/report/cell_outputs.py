"""Turns whatever a notebook's cell displayed into HTML for the page, and redacts it."""

import base64
import json
import re
from collections.abc import Callable
from html import escape, unescape
from typing import Any

import mistune

from evalkit.privacy.patterns import MARK
from evalkit.report.markup import PLOTLY, Block, script_json, tag

Json = dict[str, Any]
Hide = Callable[[str], str]

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SVG = "image/svg+xml"
# How a block and the stepper start.
_OWN_HTML = ("<style>.ek{", '<div id="eks-')
# In a plotly figure, these hold styles and packed numbers.
_NOT_TEXT = ("template", "type", "bdata", "dtype")
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# A text between tags, or a quoted attribute other than an embedded file.
_HTML_TEXT = re.compile(r"""(?:^|(?<=>))[^<]+|(?<==")(?!data:)[^"]+|(?<==')(?!data:)[^']+""")

_FRAME = '<div class="frame" tabindex="0" role="group" aria-label="Table">{}</div>'
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+(e[-+]?\d+)?%?|NaN|&lt;NA&gt;|\.\.\.")
# A longer text in a table may wrap.
_LONGEST_UNWRAPPED = 30

_markdown = mistune.create_markdown(escape=True, plugins=["table"])


def markdown(source: str) -> str:
    return re.sub("(?s)<table>.*?</table>", lambda found: _FRAME.format(found[0]), str(_markdown(source)))


def output_html(output: Json) -> str:
    """Empty for a block that has nothing to say."""
    if output["output_type"] == "error":
        return tag("pre", f"{output['ename']}: {output['evalue']}")
    if output["output_type"] == "stream":
        return tag("pre", _TERMINAL_CODES.sub("", "".join(output["text"])))
    data = output["data"]
    if PLOTLY in data:
        draw = f"drawChart(document.currentScript.previousElementSibling, {script_json(data[PLOTLY])})"
        return f'<div class="chart"></div><script>{draw}</script>'
    if "text/html" in data:
        html = "".join(data["text/html"])
        if html.startswith(_OWN_HTML):
            return "" if html == Block.of().html else html
        return _framed(html) if "<table" in html else html
    if "text/markdown" in data:
        return f'<div class="markdown">{markdown("".join(data["text/markdown"]))}</div>'
    for kind in (_SVG, *_IMAGES):
        if kind in data:
            return _image(kind, "".join(data[kind]), output["metadata"].get(kind, {}).get("width"))
    if "application/json" in data:
        return tag("pre", json.dumps(data["application/json"], indent=2, ensure_ascii=False))
    text = "".join(data.get("text/latex") or data.get("text/plain", ""))
    return tag("pre", text) if text else ""


def _framed(html: str) -> str:
    """A table in a box that scrolls. A DataFrame's columns of numbers, with their names, are set right."""
    if 'class="dataframe"' not in html:
        return _FRAME.format(html)
    rows = [re.findall("<td>(.*?)</td>", row) for row in html.split("<tr")]
    columns = zip(*(reversed(row) for row in rows if row), strict=False)
    # Counted from the right, since the index takes a varying number of cells on the left.
    numeric = [all(map(_NUMBER.fullmatch, column)) for column in columns]

    def styled(row: str) -> str:
        start, *cells = re.split("(?=<t[dh][ >])", row)
        for place, is_numeric in zip(reversed(range(len(cells))), numeric, strict=False):
            is_long = len(cells[place].strip()) > _LONGEST_UNWRAPPED + len("<td></td>")
            if cells[place][3] == ">" and (is_numeric or is_long):
                cells[place] = (
                    f'{cells[place][:3]} class="{"number" if is_numeric else "long"}"{cells[place][3:]}'
                )
        return "".join([start, *cells])

    plain = re.sub("(?s)<style scoped>.*?</style>", "", html)
    return _FRAME.format("</tr>".join(map(styled, plain.split("</tr>"))))


def _image(kind: str, content: str, width: int | None) -> str:
    if kind == _SVG:
        content = base64.b64encode(content.encode()).decode()
    size = f' width="{escape(str(width))}"' if width else ""
    return f'<img alt=""{size} src="data:{kind};base64,{escape(content)}">'


def redact_output(output: Json, hide: Hide) -> None:
    """Searches a user's output for private text, in case the cell read it from outside the redacted run."""
    data = output.get("data", {})
    # evalkit's own outputs come from the redacted run, and a pattern could match their scripts or run ids.
    if (
        "".join(data.get("text/html", "")).startswith(_OWN_HTML)
        or "".join(data.get("text/plain", "")) == "<Chart>"
    ):
        return
    if "text" in output:
        output["text"] = _hide_text("".join(output["text"]), hide)
    for field in output.keys() & {"evalue", "traceback"}:
        output[field] = _hide_json(output[field], hide)
    for kind in data.keys() - _IMAGES:
        if kind.endswith("json"):
            data[kind] = _hide_json(data[kind], hide, _NOT_TEXT if kind == PLOTLY else ())
        elif kind in ("text/html", _SVG):
            data[kind] = _hide_html("".join(data[kind]), hide)
        else:
            data[kind] = _hide_text("".join(data[kind]), hide)


def _hide_text(text: str, hide: Hide) -> str:
    # pandas and repr write a line break as \n, and pandas ends a text that it cut short with three dots.
    restored = text.replace("\\n", "\n").replace("...", "…")
    # The private text may hold those characters itself, so use whichever form hides more.
    hidden = {form: hide(form) for form in (text, restored)}
    return hidden[max(hidden, key=lambda form: len(form) - len(hidden[form].replace(MARK, "")))]


def _hide_html(html: str, hide: Hide) -> str:
    def replace(found: re.Match[str]) -> str:
        text = unescape(found[0])
        hidden = _hide_text(text, hide)
        return found[0] if hidden == text else escape(hidden, quote=False)

    return _HTML_TEXT.sub(replace, html)


def _hide_json(value: Any, hide: Hide, skip: tuple[str, ...] = ()) -> Any:
    if isinstance(value, dict):
        return {
            hide(key): item if key in skip else _hide_json(item, hide, skip) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_hide_json(item, hide, skip) for item in value]
    return _hide_text(value, hide) if isinstance(value, str) else value
