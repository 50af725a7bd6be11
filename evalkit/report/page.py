"""Renders an executed notebook as one page that works offline, without its code.

A page holds the prose, and whatever a cell displays: a plotly figure, a DataFrame, an image, HTML, Markdown,
a value or printed text. A widget shows only its HTML or text form. LaTeX, and HTML in a Markdown cell, are
shown as they were typed. A cell that is tagged `not-published` is left out, and one with `"section": "Name"`
in its metadata gets a link in the top bar. Two neighbours that are tagged `half-width` stand side by side.

The page's content security policy forbids every request, so paste an image in and do not link to it. The page
needs Chrome 111, Safari 16.4, Firefox 125 or later. It is tested in Chromium and Firefox.
"""

import html
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import product
from threading import Thread
from typing import Any

from markupsafe import Markup

from evalkit.records.results import Verdict
from evalkit.report import palette
from evalkit.report.blocks import verdict_banner
from evalkit.report.cell_outputs import Hide, markdown, output_html, redact_output
from evalkit.report.markup import PLOTLY, Block, asset, packed, tag
from evalkit.util.secrets import Secrets

WIDGET = "application/vnd.jupyter.widget-view+json"
# How a progress bar's text ends, as in "[00:03<00:01, 9call/s]".
_PROGRESS = re.compile(r"\[\d\d:\d\d.*\]$")
# With this policy the browser refuses every request, whatever a cell put on the page.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:"
)


def render_page(notebook: dict[str, Any], verdict: Verdict | None = None, untitled: str = "Notebook") -> str:
    """The page is named after the verdict, or else the notebook's first heading, or else `untitled`."""
    parts, sections, has_chart = [], list[str](), False
    for cell in notebook["cells"]:
        tags = cell["metadata"].get("tags", ())
        if "not-published" in tags:
            continue
        content = _cell_html(cell)
        # A cell that has nothing to say takes no room, and gets no link.
        if content:
            section = cell["metadata"].get("section", "")
            sections += filter(None, [section])
            css = "cell half" if "half-width" in tags else "cell"
            parts.append(tag("div", Markup(content), css=css, id=section, tabindex="-1" if section else ""))
        has_chart |= any(PLOTLY in output.get("data", ()) for output in cell.get("outputs", ()))
    # Every block brings the same styles, and a page needs them once.
    before, styles, after = "".join(parts).partition(Block.styles())
    body = before + styles + (after.replace(styles, "") if styles else "")
    heading = re.search("<h1>(.*?)</h1>", body)
    title = verdict.status.upper() if verdict else Markup(heading[1]).striptags() if heading else untitled
    return offline_page(title, f"{_navigation(verdict, sections)}\n<main>{body}</main>", has_chart)


def _cell_html(cell: dict[str, Any]) -> str:
    if cell["cell_type"] != "markdown":
        return "\n".join(filter(None, map(output_html, cell.get("outputs", ()))))
    source = "".join(cell["source"])
    # Images that were pasted into the cell.
    for name, image in cell.get("attachments", {}).items():
        for kind, content in image.items():
            source = source.replace(
                f"(attachment:{name})", f"(data:{kind};base64,{''.join(''.join(content).split())})"
            )
    return markdown(source)


def fit_to_publish(notebook: dict[str, Any], secrets: Secrets, hiders: Sequence[Hide]) -> dict[str, Any]:
    """The notebook without its widgets' state, any secret, or what `hiders` find in its outputs."""
    drop_widgets(notebook)
    notebook = dict(secrets.hide_all(notebook))
    for cell in notebook["cells"]:
        for output, hide in product(cell.get("outputs", ()), hiders):
            redact_output(output, hide)
    return notebook


def drop_widgets(notebook: dict[str, Any]) -> None:
    """Keep only each widget's HTML form. Viewers prefer the widget, which does not work without a kernel."""
    notebook["metadata"].pop("widgets", None)
    for cell in notebook["cells"]:
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            # A progress bar's text is that of its first moment.
            if data.pop(WIDGET, None) and _PROGRESS.search("".join(data.get("text/plain", ""))):
                data["text/plain"] = ""


def failure_page(verdict: Verdict) -> str:
    advice = tag("p", "The run stopped before it could compare the sides. Fix this, and run it again.")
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
<style>{asset("page.css")}</style>
<script>{asset("chart_links.js")}{asset("chart_fit.js")}{asset("page.js")}</script>
</head>
<body>
{body}
{f'<div id="plotly" hidden>{_packed_plotly()}</div>' if has_chart else ""}
</body>
</html>
"""


def _navigation(verdict: Verdict | None, sections: list[str]) -> str:
    """A bar that stays on screen, with the status and a link to each section."""
    links = [tag("a", name, href=f"#{name}") for name in sections]
    if verdict:
        colour = f"background: {palette.STATUS[verdict.status]}"
        links.insert(0, tag("a", verdict.status.upper(), css="status", href="#top", style=colour))
    if "Cases" in sections:
        links.insert(0, tag("a", "Skip to the cases", css="skip", href="#Cases"))
    return tag("nav", tag("div", *links)) if links else ""


def pack_plotly_meanwhile() -> None:
    """Compressing takes about 0.1 s, which a thread can spend while this process waits for a kernel."""
    Thread(target=_packed_plotly, daemon=True).start()


@cache
def _packed_plotly() -> Markup:
    # Read as a file, since importing plotly.offline takes longer than rendering the whole page.
    return packed(files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"))
