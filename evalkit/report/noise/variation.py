"""Each metric's spread, and pass@k beside pass^k."""

import plotly.graph_objects as go

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.repeated import usual_trials
from evalkit.analysis.noise.spread import Spread
from evalkit.records.results import Movement
from evalkit.report import labels, palette
from evalkit.report.charts import Chart, chart_text
from evalkit.report.charts.chart import Spec
from evalkit.report.markup import Block, table
from evalkit.report.noise.formats import size
from evalkit.util.wording import counted

MOST_PANELS, MOST_STEPS = 12, 12
_PANEL_HEIGHT = 118
_SAME, _OTHER = palette.BETTER, palette.NEUTRAL


def spread_table(study: NoiseStudy) -> Block:
    columns = ["Metric", "Mean", "Same cases again (95% of runs)", "Other cases (95% interval)"]
    rows = (
        [
            labels.metric_label(spread.metric),
            labels.amount(spread.metric, spread.mean),
            "unknown" if spread.run_sd is None else f"±{size(spread.metric, 1.96 * spread.run_sd)}",
            f"−{size(spread.metric, spread.mean - spread.low).removesuffix(' points')} to "
            f"+{size(spread.metric, spread.high - spread.mean)}",
            f"{spread.cases:,}",
            f"{spread.trials:,}",
        ]
        for spread in study.spreads
    )
    return Block.of(table([*columns, "Cases", "Trials"], rows))


def spread_chart(study: NoiseStudy) -> Chart:
    """One panel for each metric, since their units differ. The table has any that do not fit."""
    shown = study.spreads[:MOST_PANELS]
    traces: list[go.Scatter] = []
    layout: Spec = {"height": _PANEL_HEIGHT * len(shown) + 45, "margin": {"t": 40, "b": 5}}
    for panel, spread in enumerate(shown, start=1):
        x, y, top = f"x{panel}", f"y{panel}", 1 - (panel - 1) / len(shown)
        marks = [trace.update(xaxis=x, yaxis=y, showlegend=panel == 1) for trace in _spread_traces(spread)]
        traces += marks
        title = f"mean {chart_text(labels.metric_label(spread.metric))}"
        ends = [value for trace in marks for value in trace.x]
        padding = 0.04 * (max(ends) - min(ends) or abs(spread.mean) or 1)
        layout[f"xaxis{panel}"] = {
            "range": [min(ends) - padding, max(ends) + padding],
            "anchor": y,
            "title": {"text": "pass rate" if spread.metric == "pass_rate" else title, "standoff": 4},
            "tickformat": ".1~%" if spread.metric == "pass_rate" else "",
            "exponentformat": "none",
            "zeroline": False,
            "fixedrange": True,
        }
        layout[f"yaxis{panel}"] = {
            "anchor": x,
            "domain": [top - 0.48 / len(shown), top],
            "range": [1.6, -0.6],
            "tickvals": [0, 1],
            "ticktext": ["same cases again", "other cases"],
            "ticklabelstandoff": 8,
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        }
    return Chart(traces, layout)


def _spread_traces(spread: Spread) -> list[go.Scatter]:
    def bar(name: str, row: int, low: float, high: float, colour: str) -> go.Scatter:
        line = {"color": palette.faded(colour, 0.45), "width": 18}
        return go.Scatter(x=[low, high], y=[row, row], mode="lines", name=name, line=line, hoverinfo="x")

    margin = 1.96 * (spread.run_sd or 0)
    low, high = spread.mean - margin, spread.mean + margin
    if spread.metric == "pass_rate":
        low, high = max(low, 0), min(high, 1)
    # The dots are staggered, since runs often have exactly the same mean.
    staggered = [(number % 3 - 1) / 6 for number in range(len(spread.run_means))]
    runs = go.Scatter(x=spread.run_means, y=staggered, mode="markers", marker={"color": _SAME, "size": 8})
    return [
        runs.update(name="one pass through the suite", hoverinfo="x"),
        bar("95% of such runs", 0, low, high, _SAME),
        bar("95% interval over cases", 1, spread.low, spread.high, _OTHER),
    ]


def pass_k_table(study: NoiseStudy) -> Block:
    rows = study.pass_k
    return Block.of(
        table(
            ["Tries (k)", *(str(row.k) for row in rows)],
            [
                ["pass@k: any try passes", *(f"{row.pass_at_k:.1%}" for row in rows)],
                ["pass^k: every try passes", *(f"{row.pass_power_k:.1%}" for row in rows)],
                ["Cases with k trials", *(f"{row.cases:,}" for row in rows)],
            ],
        )
    )


def pass_k_chart(study: NoiseStudy) -> Chart:
    """The two curves, beside a histogram of how often each case passed."""
    ks = [row.k for row in study.pass_k]
    curves = {
        "pass@k": ([row.pass_at_k for row in study.pass_k], palette.BETTER, "circle"),
        "pass^k": ([row.pass_power_k for row in study.pass_k], palette.WORSE, "diamond"),
    }
    traces = []
    for name, (values, colour, symbol) in curves.items():
        marker = {"color": colour, "symbol": symbol, "size": 9}
        curve = go.Scatter(x=ks, y=values, mode="lines+markers", name=name, marker=marker)
        traces.append(curve.update(hovertemplate="%{y:.1%}", xaxis="x2", yaxis="y2"))
    histogram, histogram_axis = _pass_histogram(study)
    fixed = {"fixedrange": True}
    layout = {
        "height": 300,
        "hovermode": "x",
        "legend_x": 0.57,
        "xaxis": dict(fixed, **histogram_axis, domain=[0, 0.46]),
        "yaxis": dict(fixed, title_text="cases"),
        "xaxis2": dict(fixed, domain=[0.57, 1], anchor="y2", title_text="tries (k)", dtick=1),
        "yaxis2": dict(fixed, anchor="x2", title_text="chance to pass", tickformat=".1~%"),
    }
    return Chart([*traces, histogram], layout)


def _pass_histogram(study: NoiseStudy) -> tuple[go.Bar, Spec]:
    """The bars, and their x axis."""
    steps = max(2, min(usual_trials(study.cases), MOST_STEPS))
    heights = [0] * (steps + 1)
    for repeated in study.cases:
        step = round(steps * repeated.passes / len(repeated.trials))
        if repeated.is_flaky:
            # Only a case that never, or always, passed goes in an outer bar.
            step = min(max(step, 1), steps - 1)
        heights[step] += 1
    kinds: list[Movement] = ["flaky"] * (steps + 1)
    kinds[0], kinds[-1] = "still_failing", "preserved_pass"
    is_exact = all(len(repeated.trials) == steps for repeated in study.cases)
    bars = go.Bar(
        x=[step if is_exact else step / steps for step in range(steps + 1)],
        y=heights,
        text=[f"{height:,}" for height in heights],
        textposition="outside",
        cliponaxis=False,
        marker_color=[palette.MOVEMENT[kind] for kind in kinds],
        hoverinfo="skip",
        showlegend=False,
    )
    if is_exact:
        return bars, {"title_text": f"passes in {counted(steps, 'trial')}", "dtick": 1}
    return bars, {"title_text": "share of trials passed (rounded)", "tickformat": ".0%"}
