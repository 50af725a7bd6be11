"""The layout of a chart with one labelled row for each risk, tag or slice."""

from collections.abc import Mapping, Sequence

from evalkit.report.charts.chart import Spec, annotation
from evalkit.util.wording import counted

_TOP_MARGIN, _BOTTOM_MARGIN, _NOTE_HEIGHT = 36, 56, 28


def row_layout(labels: Sequence[str], y_title: str, x_axis: Spec, *, row_height: int, note: str = "") -> Spec:
    """Rows are numbered from 0 at the top, so that two labels cut to the same text stay two rows."""
    # A chart of few rows gets taller ones, to leave room for the axis title.
    plot_height = max(row_height * len(labels), 96)
    bottom, notes = _BOTTOM_MARGIN, []
    if note:
        notes.append(annotation(note, x=1, y=0, yanchor="top", yshift=-_BOTTOM_MARGIN - 4))
        bottom += _NOTE_HEIGHT
    return {
        "height": plot_height + _TOP_MARGIN + bottom,
        "margin": {"t": _TOP_MARGIN, "b": bottom},
        "hovermode": "closest",
        "xaxis": {"fixedrange": True, **x_axis},
        "yaxis": {
            "title_text": y_title,
            "tickvals": list(range(len(labels))),
            "ticktext": list(labels),
            "ticklabelstandoff": 8,
            "range": [len(labels) - 0.5, -0.5],
            "ticks": "",
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
        "annotations": notes,
    }


def left_out_note(noun: str, counts: Mapping[str, int]) -> str:
    """`counts` holds the number of rows left out for each reason. Empty if there are none."""
    parts = [f"{counted(count, noun)} {reason}" for reason, count in counts.items() if count]
    return f"Left out: {' and '.join(parts)}." if parts else ""
