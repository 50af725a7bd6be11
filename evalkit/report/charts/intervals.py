"""Differences with their 95% intervals: for each metric, and for each slice."""

import math
from itertools import islice

import plotly.graph_objects as go

from evalkit.analysis.run_data import RunData
from evalkit.analysis.slices import compare_slices, slice_members
from evalkit.records.results import MetricResult
from evalkit.report import labels, palette
from evalkit.report.case_links import links
from evalkit.report.charts.chart import NOTHING_COMPARED, Chart, Spec, annotation, chart_text
from evalkit.report.charts.rows import left_out_note, row_layout
from evalkit.util.units import Unit
from evalkit.util.wording import counted

MOST_METRICS = 40
MOST_SLICES = 18
# Nearly unique tags would cost a bootstrap each. Choosing the largest slices favours no outcome.
MOST_SLICES_TESTED = 500
# A panel holds a caption, the mark and its axis. These are the shares of its height above the last two.
_PANEL_HEIGHT, _ABOVE_MARK, _ABOVE_AXIS = 165, 0.44, 0.64
_MARKERS = {
    "worse": (palette.WORSE, "diamond"),
    "better": (palette.BETTER, "circle"),
    "could be chance": (palette.NEUTRAL, "circle-open"),
}


def differences(run: RunData) -> Chart:
    """One panel for each metric, since their units differ."""
    metrics = labels.shown_metrics(run.verdict.metrics)
    if not any(result.cases for result in metrics.values()):
        return Chart.empty(NOTHING_COMPARED)
    shown = dict(islice(metrics.items(), MOST_METRICS))
    traces, shapes, notes = [], [], []
    layout: Spec = {
        "height": _PANEL_HEIGHT * len(shown) + 20,
        "margin": {"t": 10, "b": 10},
        "showlegend": False,
    }
    for panel, (name, result) in enumerate(shown.items(), start=1):
        x, y, sign, unit = f"x{panel}", f"y{panel}", run.sign_of(name), _unit(name, result)
        scale = unit.factor
        sizes = result.delta, result.low, result.high, result.noise, result.detectable
        limit = 1.15 * scale * max(abs(size or 0) for size in sizes) or 1
        top = 1 - (panel - 1) / len(shown)
        x_axis = _difference_axis(name, unit, sign, limit)
        layout[f"xaxis{panel}"] = dict(x_axis, anchor=y, visible=result.delta is not None)
        domain = [top - share / len(shown) for share in (_ABOVE_AXIS, _ABOVE_MARK)]
        layout[f"yaxis{panel}"] = {"domain": domain, "range": [-1, 1], "visible": False, "fixedrange": True}
        caption = _caption(name, result, sign)
        notes.append(annotation(caption, x=0, y=domain[1], xanchor="left", yanchor="bottom", align="left"))
        if shape := _noise_shape(result, sign, scale):
            shapes.append(dict(shape, xref=x, yref=y, y0=-1, y1=1))
        traces.append(_metric_point(result, sign, scale, limit).update(xaxis=x, yaxis=y, hoverinfo="skip"))
    if len(metrics) > len(shown):
        left_out = f"Left out: {counted(len(metrics) - len(shown), 'metric')}; see verdict.json."
        notes.append(annotation(left_out, x=0, y=0))
    return Chart(traces, dict(layout, shapes=shapes, annotations=notes))


def slices(run: RunData, metric: str | None = None) -> Chart:
    """Every risk, and the suites and tags with the strongest evidence of a move."""
    metric = metric or run.verdict.main_metric
    pairs, members = slice_members(run, metric)
    if not members or not run.verdict.metrics[metric].cases:
        return Chart.empty(NOTHING_COMPARED)
    if all(len(places) == len(pairs) for places in members.values()):
        return Chart.empty("Nothing to draw: all the cases have the same risk, suite and tags.")
    by_size = sorted(members, key=lambda name: (name[0] != "risk", -len(members[name])))
    tested = set(by_size[:MOST_SLICES_TESTED])
    table = compare_slices(run, metric, pairs, {name: members[name] for name in members if name in tested})
    if list(pairs.baseline) == list(pairs.candidate):
        return Chart.empty(f"Nothing to draw: no case's {labels.metric_label(metric)} changed.")
    sign, unit = run.sign_of(metric), _unit(metric, run.verdict.metrics[metric])
    scale = unit.factor
    risks = [row for row in table if row.name[0] == "risk"]
    others = sorted((row for row in table if row.name[0] != "risk"), key=lambda row: (row.p, -row.cases))
    rows = risks + sorted(
        others[: MOST_SLICES - len(risks)], key=lambda row: (row.name[0], not row.moved, row.delta * sign)
    )

    sizes = (abs(size) for row in rows for size in (row.delta, row.low, row.high))
    limit = 1.05 * scale * max(filter(math.isfinite, sizes)) or 1
    row_links = links(run, [(" ".join(row.name), [pairs.ids[i] for i in members[row.name]]) for row in rows])
    traces = []
    for direction in _MARKERS:
        chosen = {y: row for y, row in enumerate(rows) if _direction(row.moved, row.delta, sign) == direction}
        if chosen:
            trace = _points([(y, r.delta, r.low, r.high) for y, r in chosen.items()], direction, scale, limit)
            results = (MetricResult(r.baseline, r.candidate, r.delta, r.low, r.high) for r in chosen.values())
            trace.update(hovertext=[_change(metric, result) for result in results], hoverinfo="text")
            traces.append(trace.update(name=direction, customdata=[row_links[y] for y in chosen]))

    left_out = {
        "with weaker evidence": len(table) - len(rows),
        "too small to test": len(members) - len(table),
    }
    if note := left_out_note("slice", left_out):
        note += " run.slices() has them all."
    names = [f"{row.name[0]}: {chart_text(row.name[1])} ({row.cases:,})" for row in rows]
    layout = row_layout(
        names, "Slice (cases)", _difference_axis(metric, unit, sign, limit), row_height=26, note=note
    )
    return Chart(traces, dict(layout, showlegend=True))


def _unit(metric: str, result: MetricResult) -> Unit:
    return Unit(100) if metric == "pass_rate" else labels.unit_of(metric, result)


def _direction(is_significant: bool, delta: float, sign: int) -> str:
    if not is_significant:
        return "could be chance"
    return "better" if delta * sign > 0 else "worse"


def _difference_axis(metric: str, unit: Unit, sign: int, limit: float) -> Spec:
    what = "pass rate (points)" if metric == "pass_rate" else chart_text(labels.axis_label(metric, unit), 36)
    left, right = ("worse", "better") if sign > 0 else ("better", "worse")
    return {
        "title_text": f"← {left}  ·  change in {what}  ·  {right} →",
        "range": [-limit, limit],
        "zerolinewidth": 2,
        "exponentformat": "none",
        "nticks": 5 if metric == "cost" else 9,
        "tickangle": 0,
        "fixedrange": True,
    }


def _metric_point(result: MetricResult, sign: int, scale: float, limit: float) -> go.Scatter:
    if result.delta is None:
        return go.Scatter(x=[])
    low = -math.inf if result.low is None else result.low
    high = math.inf if result.high is None else result.high
    is_significant = (low > 0 or high < 0) and abs(result.delta) > (result.noise or 0)
    return _points(
        [(0, result.delta, low, high)], _direction(is_significant, result.delta, sign), scale, limit
    )


def _points(
    rows: list[tuple[int, float, float, float]], direction: str, scale: float, limit: float
) -> go.Scatter:
    """Each row is (y, difference, low, high). An unbounded interval runs off the chart."""
    colour, symbol = _MARKERS[direction]
    return go.Scatter(
        x=[delta * scale for _, delta, _, _ in rows],
        y=[y for y, *_ in rows],
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 11},
        error_x={
            "array": [min((high - delta) * scale, 3 * limit) for _, delta, _, high in rows],
            "arrayminus": [min((delta - low) * scale, 3 * limit) for _, delta, low, _ in rows],
            "color": colour,
            "thickness": 2,
            "width": 4,
        },
    )


def _noise_shape(result: MetricResult, sign: int, scale: float) -> Spec | None:
    """The noise band if it is known, or else a line at the smallest detectable change."""
    if result.noise is not None:
        band = {"type": "rect", "x0": -result.noise * scale, "x1": result.noise * scale, "layer": "below"}
        return dict(band, fillcolor=palette.faded(palette.NEUTRAL, 0.25), line_width=0)
    if result.detectable:
        x = -sign * result.detectable * scale
        return {"type": "line", "x0": x, "x1": x, "line": {"color": palette.INK, "dash": "dot", "width": 2}}
    return None


def _change(metric: str, result: MetricResult) -> str:
    return chart_text(f"{labels.before_and_after(metric, result)}: {labels.difference(metric, result)}", 200)


def _caption(metric: str, result: MetricResult, sign: int) -> str:
    name = f"<b>{chart_text(labels.metric_label(metric), 28)}</b>"
    if result.delta is None:
        return f"{name}<br>No case has it on both sides"
    if result.noise is not None:
        source = "a noise run" if result.noise_source == "noise run" else "repeats"
        noise = f"Noise band: ±{labels.change(metric, result.noise).lstrip('+')}, from {source}"
    else:
        noise = "Run-to-run noise is not known"
    if result.detectable:
        size = labels.change(metric, result.detectable).lstrip("+")
        missed = f"{'fall' if sign > 0 else 'rise'} under {size} could be missed"
        noise += f". Dotted line: a {missed}" if result.noise is None else f". A {missed}"
    return (
        f"{name}  {_change(metric, result)}, on {counted(result.cases, 'case')}<br>{chart_text(noise, 200)}"
    )
