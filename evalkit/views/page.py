"""Renders an executed notebook as one page that works offline, without its code."""

import html
from collections.abc import Iterator
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mistune

from evalkit.records.results import Verdict
from evalkit.views.blocks import verdict_banner
from evalkit.views.markup import script_json

PLOTLY = "application/vnd.plotly.v1+json"
# The browser itself then refuses every request, whatever a cell put on the page.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:"
)
_markdown = mistune.create_markdown(escape=True, plugins=["table"])


def render_page(notebook: dict[str, Any], verdict: Verdict) -> str:
    shown = [cell for cell in notebook["cells"] if "not-published" not in cell["metadata"].get("tags", ())]
    has_chart = any(PLOTLY in output.get("data", ()) for cell in shown for output in cell.get("outputs", ()))
    return _page(verdict, "\n".join(part for cell in shown for part in _cell(cell)), has_chart)


def failure_page(verdict: Verdict) -> str:
    return _page(verdict, verdict_banner(verdict).html, has_chart=False)


def _page(verdict: Verdict, body: str, has_chart: bool) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{verdict.status.upper()} · evalkit</title>
<link rel="icon" href="data:,">
<style>{files("evalkit.views").joinpath("page.css").read_text("utf-8")}</style>
<script>{_plotly_js() if has_chart else ""}</script>
</head>
<body><main>
{body}
</main></body>
</html>
"""


def _plotly_js() -> str:
    # Read from its place in the package, since importing plotly for it takes longer than the whole page.
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text("utf-8")


def _cell(cell: dict[str, Any]) -> Iterator[str]:
    if cell["cell_type"] == "markdown":
        yield str(_markdown("".join(cell["source"])))
    for output in cell.get("outputs", ()):
        if output["output_type"] == "error":
            yield _preformatted(f"{output['ename']}: {output['evalue']}")
        elif output["output_type"] == "stream":
            yield _preformatted("".join(output["text"])) if output["name"] == "stdout" else ""
        else:
            yield _display(output["data"])


def _display(data: dict[str, Any]) -> str:
    if PLOTLY in data:
        draw = f"Plotly.newPlot(document.currentScript.previousElementSibling, {script_json(data[PLOTLY])})"
        return f'<div class="chart"></div><script>{draw}</script>'
    if "text/html" in data:
        return "".join(data["text/html"])
    if "text/markdown" in data:
        return str(_markdown("".join(data["text/markdown"])))
    for image in data.keys() & {"image/png", "image/jpeg"}:
        return f'<img alt="" src="data:{image};base64,{html.escape("".join(data[image]))}">'
    # A widget without an HTML form, such as a progress bar, has nothing to show offline.
    is_widget = "application/vnd.jupyter.widget-view+json" in data
    return "" if is_widget else _preformatted("".join(data.get("text/plain", "")))


def _preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"
