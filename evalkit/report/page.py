"""Renders an executed notebook as one page that works offline, without its code."""

import html
from collections.abc import Iterator
from importlib.resources import files
from importlib.util import find_spec
from itertools import filterfalse
from pathlib import Path
from typing import Any

import mistune
from markupsafe import Markup

from evalkit.records.results import Verdict
from evalkit.report import palette
from evalkit.report.blocks import verdict_banner
from evalkit.report.markup import PLOTLY, Block, script_json, tag

WIDGET = "application/vnd.jupyter.widget-view+json"
# The browser itself then refuses every request, whatever a cell put on the page.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:"
)
_markdown = mistune.create_markdown(escape=True, plugins=["table"])


def render_page(notebook: dict[str, Any], verdict: Verdict) -> str:
    shown = list(filter(_is_shown, notebook["cells"]))
    has_chart = any(PLOTLY in output.get("data", ()) for cell in shown for output in cell.get("outputs", ()))
    body = "\n".join(part for cell in shown for part in _cell(cell))
    return offline_page(
        verdict.status.upper(), f"{_navigation(verdict, shown)}\n<main>{body}</main>", has_chart
    )


def _is_shown(cell: dict[str, Any]) -> bool:
    """A code cell that has nothing to say gets no room on the page, and no link to it."""
    if "not-published" in cell["metadata"].get("tags", ()):
        return False
    return cell["cell_type"] != "code" or not all(map(_is_empty, cell.get("outputs", ())))


def _is_empty(output: dict[str, Any]) -> bool:
    data = output.get("data", {})
    return "".join(data.get("text/html", "")) == Block.of().html


def drop_widgets(notebook: dict[str, Any]) -> None:
    """Leave each widget's HTML form in its place. A widget outranks that, and is dead without its kernel."""
    notebook["metadata"].pop("widgets", None)
    for cell in notebook["cells"]:
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET, None)


def failure_page(verdict: Verdict) -> str:
    advice = tag("p", "The run stopped before it could compare the sides. Mend this, and run it again.")
    body = tag("main", tag("h1", "May this change ship?"), advice, Markup(verdict_banner(verdict).html))
    return offline_page(verdict.status.upper(), body)


def offline_page(title: str, body: str, has_chart: bool = False) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)} · evalkit</title>
<link rel="icon" href="data:,">
<style>{_asset("page.css")}</style>
<script>{_plotly_js() if has_chart else ""}</script>
<script>{_asset("page.js")}</script>
</head>
<body>
{body}
</body>
</html>
"""


def _asset(name: str) -> str:
    return files("evalkit.report").joinpath(name).read_text("utf-8")


def _navigation(verdict: Verdict, cells: list[dict[str, Any]]) -> Markup:
    """The status, always in sight, and a link to each cell whose metadata names a `section`."""
    colour = f"background: {palette.STATUS[verdict.status]}"
    names = filter(None, (cell["metadata"].get("section") for cell in cells))
    links = (tag("a", name, href=f"#{name}") for name in names)
    return tag(
        "nav", tag("div", tag("a", verdict.status.upper(), css="status", href="#top", style=colour), *links)
    )


def _plotly_js() -> str:
    # Read from its place in the package, since importing plotly for it takes longer than the whole page.
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text("utf-8")


def _cell(cell: dict[str, Any]) -> Iterator[str]:
    if section := cell["metadata"].get("section"):
        yield tag("div", id=section)
    if cell["cell_type"] == "markdown":
        yield str(_markdown("".join(cell["source"])))
    for output in filterfalse(_is_empty, cell.get("outputs", ())):
        if output["output_type"] == "error":
            yield _preformatted(f"{output['ename']}: {output['evalue']}")
        elif output["output_type"] == "stream":
            yield _preformatted("".join(output["text"])) if output["name"] == "stdout" else ""
        else:
            yield _display(output["data"])


def _display(data: dict[str, Any]) -> str:
    if PLOTLY in data:
        draw = f"drawChart(document.currentScript.previousElementSibling, {script_json(data[PLOTLY])})"
        return f'<div class="chart"></div><script>{draw}</script>'
    if "text/html" in data:
        return "".join(data["text/html"])
    if "text/markdown" in data:
        return str(_markdown("".join(data["text/markdown"])))
    for image in data.keys() & {"image/png", "image/jpeg"}:
        return f'<img alt="" src="data:{image};base64,{html.escape("".join(data[image]))}">'
    # A widget without an HTML form, such as a progress bar, has nothing to show offline.
    return "" if WIDGET in data else _preformatted("".join(data.get("text/plain", "")))


def _preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"
