"""The history's charts."""

from typing import Any

import pandas as pd

from evalkit.report import palette
from evalkit.report.charts.chart import Chart, Spec, annotation, chart_text, dashed_line
from evalkit.report.labels import metric_label
from evalkit.workflows.history.api import History
from evalkit.workflows.history.disagreement import AGAINST

MOST_TAGS = 12
# Beyond these, names and error bars would overlap.
MOST_NAMED_RUNS, MOST_RUNS_WITH_BARS = 12, 60
_STATUS_SYMBOLS = {"pass": "circle", "review": "diamond", "block": "x"}
_DISAGREEMENT_COLOURS = dict(
    zip(AGAINST, (palette.BETTER, palette.SIDE["candidate"], palette.WORSE, palette.NEUTRAL), strict=True)
)


def trend(history: History, metric: str = "pass_rate") -> Chart:
    table = history.trend(metric)
    if table["mean"].isna().all():
        return Chart.empty("There is no valid run with this metric to draw.")
    baseline = _line_with_breaks(table, "baseline", "baseline", palette.SIDE["baseline"])
    candidate = _line_with_interval(table, "mean", "candidate, with 95% interval", palette.SIDE["candidate"])
    data = [baseline | {"line": {"dash": "dot", "width": 1.5}}, candidate | {"mode": "lines"}]
    for status, runs in table.groupby("status"):
        data.append(_points(runs, "number", "mean", str(status)))
    axis = {
        "title_text": chart_text(metric_label(metric)),
        "tickformat": ".0%" if metric == "pass_rate" else "",
    }
    return Chart(data, _layout_over_runs(history) | {"yaxis": axis})


def judge_disagreement(history: History) -> Chart:
    table = history.judge_disagreement()
    if table.empty:
        return Chart.empty("There is no judged run to draw.")
    data = []
    for position, (against, runs) in enumerate(table.groupby("against", sort=False)):
        # Side by side, so that one interval does not hide another.
        beside = runs.assign(number=runs["number"] + 0.07 * position)
        name, colour = AGAINST[str(against)], _DISAGREEMENT_COLOURS[str(against)]
        data.append(_line_with_interval(beside, "rate", name, colour))
    axis = {"title": {"text": "disagreement, with 95% interval"}, "tickformat": ".0%", "rangemode": "tozero"}
    return Chart(data, _layout_over_runs(history) | {"yaxis": axis, "showlegend": True})


def regressing_tags(history: History) -> Chart:
    table = history.regressing_tags().query("regressed > 0").head(MOST_TAGS)
    if table.empty:
        return Chart.empty("There is no regression to draw.")
    rows = list(range(len(table)))
    bar: Spec = {"type": "bar", "orientation": "h", "y": rows}
    data = [
        bar | {"name": movement, "x": _values(table[movement]), "marker_color": colour}
        for movement, colour in (("regressed", palette.WORSE), ("fixed", palette.BETTER))
    ]
    tags = list(map(chart_text, table["tag"]))
    y_axis = {"tickvals": rows, "ticktext": tags, "autorange": "reversed", "showgrid": False}
    x_axis = {"title_text": "cases, summed over runs"}
    return Chart(data, {"height": 110 + 30 * len(table), "xaxis": x_axis, "yaxis": y_axis})


def tradeoffs(history: History) -> Chart:
    """Each candidate against its own baseline, so that runs on different cases share one chart."""
    table = history.tradeoffs()
    titles = {"latency_ms_delta": "change in latency (ms)", "cost_delta": "change in cost a case"}
    known = [column for column in titles if table[column].notna().any()]
    if not known:
        return Chart.empty("No run has latencies or costs.")
    table["points"] = table["pass_rate_delta"] * 100
    layout: Spec = {"yaxis_title_text": "change in pass rate (points)", "showlegend": True}
    data, width, gap = [], 1 / len(known), 0.03
    for panel, column in enumerate(known):
        domain = [panel * width + gap if panel else 0, (panel + 1) * width - gap]
        ticks = {"exponentformat": "none", "nticks": 5}
        layout[f"xaxis{panel + 1}"] = {"domain": domain, "title_text": titles[column], **ticks}
        for status, runs in table.groupby("status"):
            trace = _points(runs, column, "points", str(status))
            trace.update(xaxis=f"x{panel + 1}", showlegend=panel == 0)
            if len(table) <= MOST_NAMED_RUNS:
                numbers = [f"#{number}" for number in runs["number"]]
                trace.update(mode="markers+text", text=numbers, textposition="top center", cliponaxis=False)
            data.append(trace)
    return Chart(data, layout)


def _values(column: "pd.Series[Any]") -> list[Any]:
    return [None if pd.isna(value) or abs(value) == float("inf") else value for value in column.tolist()]


def _points(runs: pd.DataFrame, x: str, y: str, status: str) -> Spec:
    names = [f"#{n} {chart_text(name)}" for n, name in zip(runs["number"], runs["candidate"], strict=True)]
    colour = {"pass": palette.BETTER, "review": palette.MOVEMENT["suspect"], "block": palette.WORSE}[status]
    size = 11 if len(runs) <= MOST_RUNS_WITH_BARS else 5
    trace: Spec = {"type": "scatter", "mode": "markers", "name": status, "legendgroup": status}
    trace.update(x=_values(runs[x]), y=_values(runs[y]), hovertext=names, hoverinfo="text+y")
    return trace | {"marker": {"symbol": _STATUS_SYMBOLS[status], "color": colour, "size": size}}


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
    if len(runs) <= MOST_NAMED_RUNS:
        names = [f"#{n}<br>{chart_text(name, 16)}" for n, name in enumerate(runs["candidate"], start=1)]
        axis.update(tickvals=_values(runs["number"]), ticktext=names, tickfont_size=12, title_text="")
    breaks = runs.dropna(subset="line_break")
    placement: Spec = {"xref": "x", "y": 1, "yanchor": "bottom", "font_size": 12}
    if len(breaks) > 1 and breaks["number"].diff().min() < len(runs) / 5:
        # Too close together for level labels.
        placement.update(textangle=-90, xanchor="left", y=0)
    lines, labels = [], []
    for x, what in zip(_values(breaks["number"] - 0.5), breaks["line_break"], strict=True):
        lines.append(dashed_line(x0=x, x1=x, yref="paper", y0=0, y1=1))
        labels.append(annotation(chart_text(f"{what} changed", 50), x=x, **placement))
    return {"xaxis": axis, "shapes": lines, "annotations": labels, "height": 420, "margin": {"t": 70}}
