"""Latency and cost against quality."""

import numpy as np
import plotly.graph_objects as go

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult
from evalkit.report import palette
from evalkit.report.charts.chart import Chart, Spec, chart_text

_AXES = {"latency_ms": "Latency allowed (ms)", "cost": "Cost allowed for a case"}
_MOST_POINTS = 300


def quality_within_budget(run: RunData) -> Chart:
    """The pass rate that each side would have, if slower or more expensive answers counted as failures."""
    if not _measured(run.case_results, "pass_rate"):
        return Chart.empty("Nothing to draw. This run has no pass rate, since no check can fail a case.")
    panels = {metric: results for metric in _AXES if (results := _measured(run.case_results, metric))}
    if not panels:
        return Chart.empty("Nothing to draw. No case has a latency or a cost on both sides.")
    traces = []
    layout: Spec = {"height": 100 + 220 * len(panels), "showlegend": True, "hovermode": "x unified"}
    # One above the other, so that they fit a phone.
    domains = [(0, 1)] if len(panels) == 1 else [(0.59, 1), (0, 0.41)]
    for panel, (metric, results) in enumerate(panels.items(), start=1):
        x, y = f"x{panel}", f"y{panel}"
        spent = np.unique([getattr(result, side)[metric] for result in results for side in SIDES])
        limits = spent[np.linspace(0, len(spent) - 1, min(len(spent), _MOST_POINTS)).astype(int)]
        for side in SIDES:
            traces.append(
                _curve(run, side, results, metric, limits).update(xaxis=x, yaxis=y, showlegend=panel == 1)
            )
        title = f"{_AXES[metric]}, {len(results):,} cases"
        x_axis: Spec = {"title_text": title, "rangemode": "tozero", "nticks": 6}
        if limits[0] > 0 and limits[-1] > 30 * limits[0]:
            x_axis = {"title_text": f"{title}, log scale", "type": "log", "dtick": 1}
        x_axis.update(anchor=y, exponentformat="none", separatethousands=True)
        y_axis = {
            "title_text": "Cases passed within it",
            "anchor": x,
            "domain": domains[panel - 1],
            "tickformat": ".0%",
            "range": [0, 1.02],
        }
        layout |= {f"xaxis{panel}": x_axis, f"yaxis{panel}": y_axis}
    return Chart(traces, layout)


def _curve(
    run: RunData, side: Side, results: list[CaseResult], metric: str, limits: np.ndarray
) -> go.Scatter:
    means = sorted((getattr(result, side)[metric], getattr(result, side)["pass_rate"]) for result in results)
    spent, passed = np.array(means).T
    shares = np.append(0, passed.cumsum())[np.searchsorted(spent, limits, side="right")] / len(results)
    name = run.manifest.system(side).name
    return go.Scatter(
        x=limits.tolist(),
        y=shares.round(4).tolist(),
        mode="lines" if len(limits) > 2 else "lines+markers",
        name=side if name == side else f"{side}: {chart_text(name)}",
        line={"color": palette.SIDE[side], "shape": "hv", "width": 2 if side == "baseline" else 3},
        hovertemplate="%{y:.1%}",
    )


def _measured(results: list[CaseResult], metric: str) -> list[CaseResult]:
    compared = (result for result in results if result.movement != "incomparable")
    return [result for result in compared if metric in result.baseline and metric in result.candidate]
