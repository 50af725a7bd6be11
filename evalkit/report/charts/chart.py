"""A plotly figure as plain dicts, since importing plotly takes longer than drawing the whole report."""

import re
from html import escape
from typing import TYPE_CHECKING, Any

from evalkit.report import palette

if TYPE_CHECKING:
    import plotly.graph_objects as go

PLOTLY = "application/vnd.plotly.v1+json"
Spec = dict[str, Any]

_CLEAR = "rgba(0, 0, 0, 0)"
_CONFIG = {"showSendToCloud": False, "displaylogo": False, "displayModeBar": False, "responsive": True}
_AXIS = {
    "automargin": True,
    "gridcolor": palette.GRID,
    "linecolor": palette.GRID,
    "zerolinecolor": palette.INK,
    "title": {"standoff": 10, "font": {"size": 14}},
}
_HOUSE: Spec = {
    # In a template, these reach every axis of a chart with several panels.
    "template": {"layout": {"xaxis": _AXIS, "yaxis": _AXIS}},
    "height": 360,
    "paper_bgcolor": _CLEAR,
    "plot_bgcolor": _CLEAR,
    "font": {"family": "system-ui, sans-serif", "size": 14, "color": palette.INK},
    "colorway": [palette.BETTER, palette.WORSE, palette.SIDE["candidate"], palette.NEUTRAL],
    "margin": {"l": 10, "r": 20, "t": 40, "b": 50},
    # Hung from the top edge: one that stands on the plot is left lying over it when JupyterLab resizes.
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yref": "container",
        "yanchor": "top",
        "traceorder": "normal",
    },
    "hoverlabel": {"bgcolor": "#24292f", "font": {"color": "#ffffff"}, "align": "left"},
}


class Chart:
    """`layout` is laid over the house layout. Users' text in either must come through `chart_text`."""

    def __init__(self, data: list[Spec], layout: Spec) -> None:
        self.data, self.layout = data, _merged(_HOUSE, layout)

    @classmethod
    def saying(cls, message: str) -> "Chart":
        """Stands where a chart has nothing to draw."""
        note = {"text": chart_text(message, 200), "showarrow": False, "xref": "paper", "yref": "paper"}
        hidden = {"visible": False, "fixedrange": True}
        layout = {"height": 36, "margin": dict.fromkeys("lrtb", 0), "xaxis": hidden, "yaxis": hidden}
        return cls([], layout | {"annotations": [note | {"x": 0, "y": 0.5}]})

    @property
    def figure(self) -> "go.Figure":
        """To change it, or to save it as an image."""
        import plotly.graph_objects as go

        return go.Figure(self.data, self.layout)

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return {PLOTLY: {"data": self.data, "layout": self.layout, "config": _CONFIG}}

    def __repr__(self) -> str:
        return "<Chart>"


def chart_text(text: str, most: int = 40) -> str:
    """Users' text as at most `most` characters. It loses its middle, since names often differ at the end."""
    line = " ".join(text.split())
    if len(line) > most:
        line = f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"
    # Plotly obeys HTML tags, `$…$` and `%{…}` in text, and shows their entities as the characters.
    return re.sub("[$%]", lambda found: f"&#{ord(found[0])};", escape(line, quote=False))


def _merged(base: Spec, over: Spec) -> Spec:
    nested = (key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict))
    return base | over | {key: _merged(base[key], over[key]) for key in nested}
