"""What this suite can detect, and what a larger or smaller one could."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.study import USUAL_POWER
from evalkit.report import labels, palette
from evalkit.report.charts import Chart
from evalkit.report.charts.chart import Spec
from evalkit.report.markup import Block, note, table, tag, with_code
from evalkit.report.noise.formats import size
from evalkit.util.wording import counted

FEWEST_CASES, MOST_CASES, MOST_REPEATS = 5, 20_000, 20
_PLANNED_CASES = (30, 100, 300, 1000, 3000, 10_000)
_PLANNED_REPEATS = (1, 2, 3, 5, 10)


def detectable_table(study: NoiseStudy) -> Block:
    rows = (
        [
            labels.metric_label(detectable.metric),
            tag("strong", size(detectable.metric, detectable.drop)),
            "the test for a broad decline"
            if detectable.band is None
            else with_code(
                f"noise gate: with this run as `noise`, it allows {size(detectable.metric, detectable.band)}"
            ),
            f"{detectable.false_alarm_rate * 100:.2g}%",
        ]
        for detectable in study.detectable
    )
    columns = [
        "Metric",
        f"Smallest drop caught {USUAL_POWER:.0%} of the time",
        "Decided by",
        "False alarms allowed",
    ]
    scope = (
        f"For {counted(len(study.cases), 'case')} at {counted(study.gates.repeats, 'trial')} a side. "
        "A single high-risk case that breaks is caught by its own gate, however little it moves the mean."
    )
    if any(repeated.case.group for repeated in study.cases):
        scope += (
            " The pass rate's figure takes cases as independent; with groups that fall together it is larger."
        )
    return Block.of(table(columns, rows), note(scope))


def plan_table(study: NoiseStudy) -> Block:
    """The planner's answers for usual sizes, for readers without a kernel."""
    own = len(study.cases), study.gates.repeats
    sizes = sorted({own[0], *(cases for cases in _PLANNED_CASES if abs(cases / own[0] - 1) > 0.1)})
    repeats = sorted({own[1], *_PLANNED_REPEATS})

    def cell(cases: int, trials: int) -> str:
        drop = size("pass_rate", study.smallest_drop(cases, trials)).removesuffix(" points")
        calls = tag("span", f" · {2 * cases * trials:,}", css="ek-muted", style="font-size: 0.85em")
        return tag("span", tag("strong", drop) if (cases, trials) == own else drop, calls)

    rows = (
        [
            f"{cases:,} (this suite)" if cases == own[0] else f"{cases:,}",
            *(cell(cases, trials) for trials in repeats),
        ]
        for cases in sizes
    )
    key = (
        f"The smallest fall in the pass rate that is caught {USUAL_POWER:.0%} of the time, in points · "
        "the calls it takes, before re-runs."
    )
    return Block.of(note(key), table(["Cases", *(f"{counted(n, 'trial')} a side" for n in repeats)], rows))


def plan_summary(study: NoiseStudy, cases: int, repeats: int, power: float) -> Block:
    drop, calls = study.smallest_drop(cases, repeats, power), 2 * cases * repeats
    plan = f"{counted(cases, 'case')} at {counted(repeats, 'trial')} a side ({calls:,} calls before re-runs)"
    caught = f"a fall of {size('pass_rate', drop)}" if math.isfinite(drop) else "no fall"
    other = ""
    if repeats > 1:
        spread_out = size("pass_rate", study.smallest_drop(cases * repeats, 1, power))
        other = f" The same calls on {cases * repeats:,} cases at one trial: {spread_out}."
    return Block.of(tag("p", f"{plan} catch ", tag("strong", caught), f" {power:.0%} of the time.{other}"))


def power_chart(study: NoiseStudy, cases: int, repeats: int, power: float) -> Chart:
    own = len(study.cases), study.gates.repeats
    limit = min(1.15 * max(study.smallest_drop(*plan, 0.99) for plan in (own, (cases, repeats))), 1)
    # Denser near zero, where the curve of a large plan rises.
    drops = (np.linspace(0, 1, 50) ** 2 * min(limit, study.spreads[0].mean)).tolist()

    def curve(name: str, plan: tuple[int, int], line: Spec) -> go.Scatter:
        x, y = [100 * drop for drop in drops], [study.power(*plan, drop) for drop in drops]
        hover = "%{x:.1f} points: caught %{y:.0%}"
        return go.Scatter(x=x, y=y, mode="lines", name=name, line=line, hovertemplate=hover)

    traces = [
        curve("the plan", (cases, repeats), {"color": palette.BETTER, "width": 3}),
        curve("this suite", own, {"color": palette.NEUTRAL, "dash": "dash"}),
    ]
    if math.isfinite(drop := study.smallest_drop(cases, repeats, power)):
        marker = {"color": palette.BETTER, "size": 12}
        traces.append(
            go.Scatter(
                x=[100 * drop], y=[power], mode="markers", marker=marker, showlegend=False, hoverinfo="skip"
            )
        )
    x_axis = {"title_text": "true fall in the pass rate (points)", "fixedrange": True}
    y_axis = {"title_text": "chance to catch it", "tickformat": ".0%", "range": [0, 1.04], "fixedrange": True}
    chart = Chart(traces, {"height": 280, "xaxis": x_axis, "yaxis": y_axis})
    dotted = {"color": palette.INK, "dash": "dot", "width": 1}
    chart.add_shape(type="line", xref="paper", x0=0, x1=1, y0=power, y1=power, line=dotted)
    return chart


class Planner:
    """Sliders over the power of the pass-rate gate. Moving Calls changes the number of cases."""

    def __init__(self, study: NoiseStudy) -> None:
        import ipywidgets as widgets

        self._study, self._is_moving = study, False
        cases, repeats = len(study.cases), study.gates.repeats
        fewest, most = min(cases, FEWEST_CASES), max(cases, MOST_CASES)
        most_repeats = max(repeats, MOST_REPEATS)
        look = {"layout": {"width": "46%", "min_width": "22em"}, "continuous_update": False}

        def log_slider(description: str, value: int, low: int, high: int) -> Any:
            ends = {"min": math.log10(low), "max": math.log10(high), "step": 0.01}
            return widgets.FloatLogSlider(
                value, description=description, readout_format=",.0f", **ends, **look
            )

        self.cases = log_slider("Cases", cases, fewest, most)
        self.repeats = widgets.IntSlider(repeats, min=1, max=most_repeats, description="Repeats", **look)
        self.calls = log_slider("Calls", 2 * cases * repeats, 2 * fewest, 2 * most * most_repeats)
        self.power = widgets.FloatSlider(
            USUAL_POWER, min=0.5, max=0.99, step=0.01, description="Power", readout_format=".0%", **look
        )
        self.summary, self._chart = widgets.HTML(), widgets.Output(layout={"min_height": "290px"})
        sliders = [self.cases, self.repeats, self.calls, self.power]
        self.widget = widgets.VBox(
            [widgets.HBox(sliders, layout={"flex_flow": "wrap"}), self.summary, self._chart]
        )
        for slider in sliders:
            slider.observe(self._moved, "value")
        self._draw()

    def _moved(self, change: dict[str, Any]) -> None:
        if self._is_moving:
            return
        self._is_moving = True
        try:
            if change["owner"] is self.calls:
                self.cases.value = max(1, self.calls.value // (2 * self.repeats.value))
            self.calls.value = 2 * round(self.cases.value) * self.repeats.value
        finally:
            self._is_moving = False
        self._draw()

    def _draw(self) -> None:
        plan = self._study, round(self.cases.value), self.repeats.value, self.power.value
        self._plain = plan_summary(*plan)
        self.summary.value = self._plain.html
        drawn = power_chart(*plan)._repr_mimebundle_()
        self._chart.outputs = ({"output_type": "display_data", "data": drawn, "metadata": {}},)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Where widgets are dropped, as on export, the sentence about the current plan is shown."""
        static = {"text/html": self._plain.html, "text/plain": self._plain.text}
        return dict(self.widget._repr_mimebundle_(**options)) | static
