"""The history's charts."""

from typing import Any

import pandas as pd

from evalkit.report import palette
from evalkit.report.charts.chart import Chart, Spec, chart_text
from evalkit.report.labels import metric_label
from evalkit.workflows.history.api import History
from evalkit.workflows.history.disagreement import AGAINST

MOST_TAGS = 12
# Beyond these, names and error bars would overlap.
MOST_NAMED_RUNS, MOST_RUNS_WITH_BARS = 12, 60
_VERDICTS = {"pass": "circle", "review": "diamond", "block": "x"}
_KINDS = dict(
    zip(AGAINST, (palette.BETTER, palette.SIDE["candidate"], palette.WORSE, palette.NEUTRAL), strict=True)
)


def trend(history: History, metric: str = "pass_rate") -> Chart:
    table = history.trend(metric)
    if table["mean"].isna().all():
        return Chart.saying("There is no valid run to draw.")
    data = [
        _broken_line(table, "baseline", "baseline", palette.SIDE["baseline"])
        | {"line": {"dash": "dot", "width": 1.5}},
        _broken_line(
            table, "mean", "candidate, with 95% interval", palette.SIDE["candidate"], with_interval=True
        )
        | {"mode": "lines"},
    ]
    for status, runs in table.groupby("status"):
        data.append(_points(runs, "number", "mean", str(status)))
    axis = {
        "title": {"text": chart_text(metric_label(metric))},
        "tickformat": ".0%" if metric == "pass_rate" else "",
    }
    return Chart(data, _over_runs(history) | {"yaxis": axis})


def judge_disagreement(history: History) -> Chart:
    table = history.judge_disagreement()
    if table.empty:
        return Chart.saying("There is no judged run to draw.")
    data = []
    for place, (against, runs) in enumerate(table.groupby("against", sort=False)):
        # Side by side, so that one interval does not hide another.
        beside = runs.assign(number=runs["number"] + 0.07 * place)
        data.append(
            _broken_line(beside, "rate", AGAINST[str(against)], _KINDS[str(against)], with_interval=True)
        )
    axis = {"title": {"text": "disagreement, with 95% interval"}, "tickformat": ".0%", "rangemode": "tozero"}
    return Chart(data, _over_runs(history) | {"yaxis": axis, "showlegend": True})


def regressing_tags(history: History) -> Chart:
    table = history.regressing_tags().query("regressed > 0").head(MOST_TAGS)
    if table.empty:
        return Chart.saying("There is no regression to draw.")
    places = list(range(len(table)))
    data: list[Spec] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": moved,
            "y": places,
            "x": _values(table[moved]),
            "marker": {"color": colour},
        }
        for moved, colour in (("regressed", palette.WORSE), ("fixed", palette.BETTER))
    ]
    tags = {
        "tickvals": places,
        "ticktext": list(map(chart_text, table["tag"])),
        "autorange": "reversed",
        "showgrid": False,
    }
    return Chart(
        data,
        {
            "height": 110 + 30 * len(table),
            "yaxis": tags,
            "xaxis": {"title": {"text": "cases, summed over runs"}},
        },
    )


def tradeoffs(history: History) -> Chart:
    """Each candidate against its own baseline, so that runs on different cases share one chart."""
    table = history.tradeoffs()
    titles = {"latency_ms_delta": "change in latency (ms)", "cost_delta": "change in cost a case"}
    known = [column for column in titles if table[column].notna().any()]
    if not known:
        return Chart.saying("No run has latencies or costs.")
    table["points"] = table["pass_rate_delta"] * 100
    data, layout = [], dict[str, Any](yaxis={"title": {"text": "change in pass rate (points)"}})
    for place, column in enumerate(known):
        axis, width = str(place + 1) if place else "", 1 / len(known)
        domain = [place * width + 0.03 * bool(place), (place + 1) * width - 0.03]
        layout[f"xaxis{axis}"] = {
            "domain": domain,
            "title": {"text": titles[column]},
            "exponentformat": "none",
            "nticks": 5,
        }
        for status, runs in table.groupby("status"):
            trace = _points(runs, column, "points", str(status)) | {
                "xaxis": f"x{axis}",
                "showlegend": not place,
            }
            if len(table) <= MOST_NAMED_RUNS:
                numbers = [f"#{number}" for number in runs["number"]]
                trace |= {
                    "mode": "markers+text",
                    "text": numbers,
                    "textposition": "top center",
                    "cliponaxis": False,
                }
            data.append(trace)
    return Chart(data, layout | {"showlegend": True})


def _values(column: "pd.Series[Any]") -> list[Any]:
    return [None if pd.isna(value) or abs(value) == float("inf") else value for value in column.tolist()]


def _points(runs: pd.DataFrame, x: str, y: str, status: str) -> Spec:
    names = [f"#{n} {chart_text(name)}" for n, name in zip(runs["number"], runs["candidate"], strict=True)]
    colour = {"pass": palette.BETTER, "review": palette.MOVEMENT["suspect"], "block": palette.WORSE}[status]
    marker = {
        "symbol": _VERDICTS[status],
        "color": colour,
        "size": 11 if len(runs) <= MOST_RUNS_WITH_BARS else 5,
    }
    return {
        **{"type": "scatter", "mode": "markers", "name": status, "legendgroup": status, "marker": marker},
        **{"x": _values(runs[x]), "y": _values(runs[y]), "hovertext": names, "hoverinfo": "text+y"},
    }


def _broken_line(
    table: pd.DataFrame, column: str, name: str, colour: str, with_interval: bool = False
) -> Spec:
    """An empty point after each line's last run keeps it from joining the next."""
    gaps = table.groupby("line")["number"].max() + 0.25
    points = pd.concat([table, gaps.to_frame()]).sort_values("number")
    trace: Spec = {"type": "scatter", "mode": "lines+markers", "name": name, "hoverinfo": "y"}
    trace |= {
        "x": _values(points["number"]),
        "y": _values(points[column]),
        "marker": {"color": colour, "size": 6},
    }
    if with_interval:
        above, below = _values(points["high"] - points[column]), _values(points[column] - points["low"])
        is_crowded = len(table) > MOST_RUNS_WITH_BARS
        bars = {
            "color": palette.faded(colour, 0.2 if is_crowded else 0.6),
            "thickness": 1.5,
            "width": 0 if is_crowded else 4,
        }
        trace["error_y"] = {"array": above, "arrayminus": below, **bars}
    return trace


def _over_runs(history: History) -> Spec:
    """Runs along the bottom, and a labelled rule wherever the measure changed."""
    runs = history.runs
    axis: Spec = {
        "showgrid": False,
        "zeroline": False,
        "range": [0.5, len(runs) + 0.5],
        "title": {"text": "run"},
    }
    if len(runs) <= MOST_NAMED_RUNS:
        names = [f"#{n}<br>{chart_text(name, 16)}" for n, name in enumerate(runs["candidate"], start=1)]
        axis |= {
            "tickvals": _values(runs["number"]),
            "ticktext": names,
            "tickfont": {"size": 12},
            "title": {"text": ""},
        }
    breaks = runs.dropna(subset="line_break")
    is_crowded = len(breaks) > 1 and breaks["number"].diff().min() < len(runs) / 5
    rules, labels = [], []
    for number, what in zip(_values(breaks["number"]), breaks["line_break"], strict=True):
        line = {"color": palette.INK, "width": 1, "dash": "dash"}
        rules.append(
            {
                "type": "line",
                "x0": number - 0.5,
                "x1": number - 0.5,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "line": line,
            }
        )
        label = {
            "text": chart_text(f"{what} changed", 50),
            "x": number - 0.5,
            "y": 1,
            "yref": "paper",
            "showarrow": False,
        }
        upright = {"textangle": -90, "xanchor": "left", "y": 0, "yanchor": "bottom"}
        labels.append(label | {"font": {"size": 12}, "yanchor": "bottom"} | (upright if is_crowded else {}))
    return {"xaxis": axis, "shapes": rules, "annotations": labels, "height": 420, "margin": {"t": 70}}
