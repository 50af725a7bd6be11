"""Differences with their 95% intervals: for each metric, and for each slice."""

import math
from itertools import islice

from evalkit.analysis.slices import compare_slices, slice_members
from evalkit.analysis.stored_run import StoredRun
from evalkit.records.parameters import Metric
from evalkit.records.results import MetricResult
from evalkit.report import labels, palette
from evalkit.report.case_links import leads
from evalkit.report.charts.chart import Chart, Spec, chart_text
from evalkit.report.charts.rows import NOTHING_COMPARED, row_layout
from evalkit.util.wording import counted

MOST_METRICS = 40
MOST_SLICES = 18
# Tags that are all but unique would cost a bootstrap each. Choosing by size favours no outcome.
MOST_SLICES_TESTED = 500
_PANEL_HEIGHT = 112
_COLOURS = {-1: palette.WORSE, 0: palette.NEUTRAL, 1: palette.BETTER}
_SYMBOLS = {-1: "diamond", 0: "circle-open", 1: "circle"}


def differences(run: StoredRun) -> Chart:
    """One panel for each metric, since their units differ."""
    metrics = labels.shown_metrics(run.verdict.metrics)
    if not any(result.cases for result in metrics.values()):
        return Chart.saying(NOTHING_COMPARED)
    shown = dict(islice(metrics.items(), MOST_METRICS))
    data, axes, shapes, notes = [], {}, [], []
    for place, (name, result) in enumerate(shown.items()):
        number = str(place + 1) if place else ""
        x, y, sign, scale = f"x{number}", f"y{number}", _sign(run, name), _scale(name)
        sizes = result.delta, result.low, result.high, result.noise, result.detectable
        reach = 1.15 * scale * max(abs(size or 0) for size in sizes) or 1
        top = 1 - place / len(shown)
        axes[f"xaxis{number}"] = _difference_axis(name, sign) | {"anchor": y, "range": [-reach, reach]}
        axes[f"xaxis{number}"] |= {"domain": [0.44, 1], "visible": result.delta is not None}
        domain = [top - 0.42 / len(shown), top]
        axes[f"yaxis{number}"] = {"domain": domain, "range": [-1, 1], "visible": False, "fixedrange": True}
        notes.append(
            {"text": _account(name, result, sign), "x": 0, "y": top, "xref": "paper", "yref": "paper"}
            | {"xanchor": "left", "yanchor": "top", "align": "left", "showarrow": False}
        )
        shapes += [shape | {"xref": x, "yref": y, "y0": -1, "y1": 1} for shape in _noise(result, sign, scale)]
        trace: Spec = {"type": "scatter", "x": []}
        if result.delta is not None:
            low = -math.inf if result.low is None else result.low
            high = math.inf if result.high is None else result.high
            clear = (low > 0 or high < 0) and abs(result.delta) > (result.noise or 0)
            direction = clear * (1 if result.delta * sign > 0 else -1)
            trace = _points([(0, result.delta, low, high)], direction, scale, reach)
        data.append(trace | {"xaxis": x, "yaxis": y, "hoverinfo": "skip"})
    if len(metrics) > len(shown):
        left_out = f"Left out: {counted(len(metrics) - len(shown), 'metric')}; see verdict.json."
        notes.append({"text": left_out, "x": 0, "y": 0, "xref": "paper", "yref": "paper", "showarrow": False})
    frame = {"height": _PANEL_HEIGHT * len(shown) + 20, "margin": {"t": 10, "b": 10}, "showlegend": False}
    return Chart(data, frame | axes | {"shapes": shapes, "annotations": notes})


def slices(run: StoredRun, metric: str | None = None) -> Chart:
    """Every risk, and the suites and tags with the strongest evidence of a move."""
    metric = metric or run.verdict.main_metric
    pairs, members = slice_members(run, metric)
    if not members or not run.verdict.metrics[metric].cases:
        return Chart.saying(NOTHING_COMPARED)
    by_size = sorted(members, key=lambda name: (name[0] != "risk", -len(members[name])))
    tested = set(by_size[:MOST_SLICES_TESTED])
    table = compare_slices(run, metric, pairs, {name: members[name] for name in members if name in tested})
    sign, scale = _sign(run, metric), _scale(metric)
    risks = [row for row in table if row.name[0] == "risk"]
    others = sorted((row for row in table if row.name[0] != "risk"), key=lambda row: (row.p, -row.cases))
    rows = risks + sorted(
        others[: MOST_SLICES - len(risks)], key=lambda row: (row.name[0], not row.moved, row.delta * sign)
    )

    sizes = (abs(size) for row in rows for size in (row.delta, row.low, row.high))
    reach = 1.05 * scale * max(filter(math.isfinite, sizes)) or 1
    found = leads(run, [(" ".join(row.name), [pairs.ids[i] for i in members[row.name]]) for row in rows])
    directions = [row.moved * (1 if row.delta * sign > 0 else -1) for row in rows]
    data = []
    for direction, name in {-1: "worse", 1: "better", 0: "could be chance"}.items():
        if chosen := {place: row for place, row in enumerate(rows) if directions[place] == direction}:
            trace = _points([(i, r.delta, r.low, r.high) for i, r in chosen.items()], direction, scale, reach)
            results = (MetricResult(r.baseline, r.candidate, r.delta, r.low, r.high) for r in chosen.values())
            hover = {"hovertext": [_change(metric, result) for result in results], "hoverinfo": "text"}
            data.append(trace | hover | {"name": name, "customdata": [found[place] for place in chosen]})

    omissions = {
        "with weaker evidence": len(table) - len(rows),
        "too small to test": len(members) - len(table),
    }
    left_out = " and ".join(f"{counted(count, 'slice')} {why}" for why, count in omissions.items() if count)
    layout = row_layout(
        [f"{row.name[0]}: {chart_text(row.name[1])} ({row.cases:,})" for row in rows],
        "Slice (cases)",
        _difference_axis(metric, sign) | {"range": [-reach, reach]},
        row=26,
        left_out=left_out and f"Left out: {left_out}. run.slices() has them all.",
    )
    return Chart(data, layout | {"showlegend": True})


def _sign(run: StoredRun, metric: str) -> int:
    """1 where higher is better, else -1."""
    listed = {one.name: one for one in run.manifest.gates.metrics}
    return -1 if metric in ("latency_ms", "cost") else listed.get(metric, Metric(metric)).sign


def _scale(metric: str) -> int:
    return 100 if metric == "pass_rate" else 1


def _difference_axis(metric: str, sign: int) -> Spec:
    unit = "pass rate (points)" if metric == "pass_rate" else chart_text(labels.metric_label(metric), 30)
    left, right = ("worse", "better")[::sign]
    title = {"text": f"← {left}  ·  change in {unit}  ·  {right} →"}
    return {
        "title": title,
        "zerolinewidth": 2,
        "exponentformat": "none",
        "nticks": 5 if metric == "cost" else 9,
        "tickangle": 0,
        "fixedrange": True,
    }


def _points(rows: list[tuple[int, float, float, float]], direction: int, scale: int, reach: float) -> Spec:
    """From each row's place, difference and interval. An unbounded interval runs off the chart."""
    return {
        "type": "scatter",
        "mode": "markers",
        "y": [place for place, *_ in rows],
        "x": [delta * scale for _, delta, _, _ in rows],
        "marker": {"color": _COLOURS[direction], "symbol": _SYMBOLS[direction], "size": 11},
        "error_x": {
            "array": [min((high - delta) * scale, 3 * reach) for _, delta, _, high in rows],
            "arrayminus": [min((delta - low) * scale, 3 * reach) for _, delta, low, _ in rows],
            "color": _COLOURS[direction],
            "thickness": 2,
            "width": 4,
        },
    }


def _noise(result: MetricResult, sign: int, scale: int) -> list[Spec]:
    if result.noise is not None:
        band = {"type": "rect", "x0": -result.noise * scale, "x1": result.noise * scale, "layer": "below"}
        return [band | {"fillcolor": palette.faded(palette.NEUTRAL, 0.25), "line": {"width": 0}}]
    if result.detectable:
        at = -sign * result.detectable * scale
        return [
            {"type": "line", "x0": at, "x1": at, "line": {"color": palette.INK, "dash": "dot", "width": 2}}
        ]
    return []


def _change(metric: str, result: MetricResult) -> str:
    before, after = (labels.amount(metric, value) for value in (result.baseline, result.candidate))
    return f"{before} → {after}<br>{labels.difference(metric, result)}"


def _account(metric: str, result: MetricResult, sign: int) -> str:
    """A panel's figures in words."""

    def size(value: float) -> str:
        return labels.amount(metric, value, "+").lstrip("+") + " points" * (metric == "pass_rate")

    name = f"<b>{chart_text(labels.metric_label(metric), 28)}</b>"
    if result.delta is None:
        return f"{name}<br>No case has it on both sides"
    if result.noise is not None:
        source = "a noise run" if result.noise_source == "noise run" else "repeats"
        noise = f"Noise band: ±{size(result.noise)}, from {source}"
    else:
        noise = "Run-to-run noise is not known"
    if result.detectable:
        missed = f"{'fall' if sign > 0 else 'rise'} under {size(result.detectable)} could be missed"
        noise += f"<br>Dotted line: a {missed}" if result.noise is None else f"<br>A {missed}"
    return f"{name}  {_change(metric, result)} on {counted(result.cases, 'case')}<br>{noise}"
