"""A plotly figure in evalkit's style."""

import json
import re
from html import escape
from typing import Any

import plotly.graph_objects as go

from evalkit.report import palette
from evalkit.report.markup import PLOTLY

Spec = dict[str, Any]
NOTHING_COMPARED = "Nothing to draw: no case has a result on both sides."

_TRANSPARENT = "rgba(0, 0, 0, 0)"
_CONFIG = {"showSendToCloud": False, "displaylogo": False, "displayModeBar": False, "responsive": True}
_AXIS = {
    "automargin": True,
    "gridcolor": palette.GRID,
    "linecolor": palette.GRID,
    "zerolinecolor": palette.INK,
    "title": {"standoff": 10, "font": {"size": 14}},
}
_DEFAULT_LAYOUT: Spec = {
    # In a template, these reach every axis of a chart with several panels.
    "template": {"layout": {"xaxis": _AXIS, "yaxis": _AXIS}},
    "height": 360,
    "paper_bgcolor": _TRANSPARENT,
    "plot_bgcolor": _TRANSPARENT,
    "font": {"family": "system-ui, sans-serif", "size": 14, "color": palette.INK},
    "colorway": [palette.BETTER, palette.WORSE, palette.SIDE["candidate"], palette.NEUTRAL],
    "margin": {"l": 10, "r": 20, "t": 40, "b": 50},
    # Anchored to the top edge: a legend anchored to the plot overlaps it when JupyterLab resizes.
    "legend": {
        "orientation": "h",
        "x": 0,
        "xref": "container",
        "y": 1,
        "yref": "container",
        "yanchor": "top",
        "traceorder": "normal",
    },
    "hoverlabel": {"bgcolor": "#24292f", "font": {"color": "#ffffff"}, "align": "left"},
}


class Chart(go.Figure):  # type: ignore[misc]
    """`layout` is merged into the default layout. Users' text must go through `chart_text` first."""

    def __init__(self, data: Any = None, layout: Spec | None = None) -> None:
        super().__init__(data, _DEFAULT_LAYOUT)
        self.update_layout(layout)

    @classmethod
    def empty(cls, message: str) -> "Chart":
        """A chart that has nothing to draw, and says why."""
        hidden = {"visible": False, "fixedrange": True}
        layout = {"height": 36, "margin": dict.fromkeys("lrtb", 0), "xaxis": hidden, "yaxis": hidden}
        return cls([], layout | {"annotations": [annotation(chart_text(message, 200), x=0, y=0.5)]})

    # Plotly's own display shows a button that uploads the chart, and takes about 0.9 s to load.
    _ipython_display_ = _repr_html_ = None

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return {PLOTLY: json.loads(self.to_json()) | {"config": _CONFIG}, "text/plain": "<Chart>"}


def annotation(text: str, **placement: Any) -> Spec:
    """A text whose `x` and `y` are shares of the plot's width and height."""
    return {"text": text, "xref": "paper", "yref": "paper", "showarrow": False, **placement}


def dashed_line(**placement: Any) -> Spec:
    """A shape that marks a threshold or a break."""
    return {"type": "line", "line": {"color": palette.INK, "width": 1, "dash": "dash"}, **placement}


def chart_text(text: str, most: int = 40) -> str:
    """Users' text in at most `most` characters. The middle is cut, since names often differ at the end."""
    line = " ".join(text.split())
    if len(line) > most:
        line = f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"
    # Plotly interprets HTML tags, `$…$` and `%{…}` in text, and shows their entities as plain characters.
    return re.sub("[$%]", lambda found: f"&#{ord(found[0])};", escape(line, quote=False))
