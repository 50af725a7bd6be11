"""The chart of a metric over the releases."""

from typing import Any

import pandas as pd

from evalkit.report import palette
from evalkit.report.charts.chart import Chart, Spec, annotation, chart_text, dashed_line
from evalkit.report.labels import axis_label
from evalkit.workflows.history.api import History

# Beyond these, labels, error bars and the marks of breaks would overlap.
MOST_LABELLED_BREAKS, MOST_RUNS_WITH_BARS = 8, 60
_STATUS_SYMBOLS = {"pass": "circle", "review": "diamond", "block": "x"}


def trend(history: History, metric: str | None = None) -> Chart:
    metric = metric or history.main_metric
    table = history.trend(metric)
    if table["mean"].isna().all():
        return Chart.empty("No valid run has this metric.")
    baseline = _line_with_breaks(table, "baseline", "baseline", palette.SIDE["baseline"])
    candidate = _line_with_interval(table, "mean", "candidate", palette.SIDE["candidate"])
    data = [baseline | {"line": {"dash": "dot", "width": 1.5}}, candidate | {"mode": "lines"}]
    size = 11 if len(table) <= MOST_RUNS_WITH_BARS else 5
    colours = {"pass": palette.BETTER, "review": palette.MOVEMENT["suspect"], "block": palette.WORSE}
    for status, symbol in _STATUS_SYMBOLS.items():
        if len(runs := table[table["status"] == status]):
            data.append(_points(runs, status, {"symbol": symbol, "color": colours[status], "size": size}))
    if len(promoted := table.dropna(subset="promoted")):
        ring = {"symbol": "circle-open", "color": palette.INK, "size": 2 * size, "line_width": 2}
        data.append(_points(promoted, "promoted", ring))
    axis = {
        "title_text": chart_text(axis_label(metric)),
        "tickformat": ".0%" if metric == "pass_rate" else "",
    }
    return Chart(data, _layout_over_runs(history) | {"yaxis": axis})


def _values(column: "pd.Series[Any]") -> list[Any]:
    return [None if pd.isna(value) or abs(value) == float("inf") else value for value in column.tolist()]


def _points(runs: pd.DataFrame, name: str, marker: Spec) -> Spec:
    names = [f"#{n} {chart_text(name)}" for n, name in zip(runs["number"], runs["candidate"], strict=True)]
    trace: Spec = {"type": "scatter", "mode": "markers", "name": name, "marker": marker}
    trace.update(x=_values(runs["number"]), y=_values(runs["mean"]), hovertext=names, hoverinfo="text+y")
    return trace


def _with_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """An empty point after each line's last run keeps it from joining the next."""
    gaps = table.groupby("line")["number"].max() + 0.25
    return pd.concat([table, gaps.to_frame()]).sort_values("number")


def _line_with_breaks(table: pd.DataFrame, column: str, name: str, colour: str) -> Spec:
    points = _with_gaps(table)
    trace: Spec = {"type": "scatter", "mode": "lines+markers", "name": name, "hoverinfo": "y"}
    trace.update(x=_values(points["number"]), y=_values(points[column]), marker={"color": colour, "size": 6})
    return trace


def _line_with_interval(table: pd.DataFrame, column: str, name: str, colour: str) -> Spec:
    points = _with_gaps(table)
    above, below = _values(points["high"] - points[column]), _values(points[column] - points["low"])
    opacity, width = (0.2, 0) if len(table) > MOST_RUNS_WITH_BARS else (0.6, 4)
    bars = {"color": palette.faded(colour, opacity), "thickness": 1.5, "width": width}
    trace = _line_with_breaks(table, column, name, colour)
    return trace | {"error_y": {"array": above, "arrayminus": below, **bars}}


def _layout_over_runs(history: History) -> Spec:
    """Runs along the bottom, and a labelled line wherever the cases or the evaluator changed."""
    runs = history.runs
    axis: Spec = {"showgrid": False, "zeroline": False, "range": [0.5, len(runs) + 0.5], "title_text": "run"}
    axis.update(tickprefix="#", dtick=1 if len(runs) <= MOST_LABELLED_BREAKS else None)
    breaks = runs.dropna(subset="line_break")
    places = _values(breaks["number"] - 0.5) if len(breaks) <= MOST_RUNS_WITH_BARS else []
    lines = [dashed_line(x0=x, x1=x, yref="paper", y0=0, y1=1) for x in places]
    upright: Spec = {"xref": "x", "y": 0, "xanchor": "left", "yanchor": "bottom", "textangle": -90}
    labels = [
        annotation(chart_text(f"{what} changed", 50), x=x, font_size=12, **upright)
        for x, what in zip(places, breaks["line_break"], strict=False)
        if len(breaks) <= MOST_LABELLED_BREAKS
    ]
    return {"xaxis": axis, "shapes": lines, "annotations": labels, "height": 420, "margin": {"t": 70}}
