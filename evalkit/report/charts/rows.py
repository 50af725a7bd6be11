"""The layout of a chart with one labelled row for each risk, tag or slice."""

from collections.abc import Sequence

from evalkit.report.charts.chart import Spec

NO_RESULTS = "Nothing to draw: this run has no case results."
NOTHING_COMPARED = "Nothing to draw: no case has a result on both sides."
_MARGIN = {"t": 36, "b": 56}
_NOTE_HEIGHT = 28


def row_layout(labels: Sequence[str], y_title: str, x_axis: Spec, *, row: int, left_out: str = "") -> Spec:
    """Rows are numbered from 0 at the top, so that two labels cut to the same text stay two rows."""
    # A chart of few rows gets taller ones, to leave room for the axis title.
    plot_height = max(row * len(labels), 96)
    bottom = _MARGIN["b"] + _NOTE_HEIGHT * bool(left_out)
    note = {"text": left_out, "x": 1, "y": 0, "xref": "paper", "yref": "paper", "showarrow": False}
    return {
        "height": plot_height + _MARGIN["t"] + bottom,
        "margin": _MARGIN | {"b": bottom},
        "hovermode": "closest",
        "xaxis": {"fixedrange": True, **x_axis},
        "yaxis": {
            "title": {"text": y_title},
            "tickvals": list(range(len(labels))),
            "ticktext": list(labels),
            "ticklabelstandoff": 8,
            "range": [len(labels) - 0.5, -0.5],
            "ticks": "",
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
        "annotations": [note | {"yanchor": "top", "yshift": -_MARGIN["b"] - 4}] if left_out else [],
    }
