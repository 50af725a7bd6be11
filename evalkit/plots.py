"""Every chart of evalkit as a plotly figure, which you can restyle, display or save.

A chart with nothing to draw is a figure that says why. A run with `redact` rules is drawn redacted.
"""

from typing import TYPE_CHECKING

from plotly.graph_objects import Figure

from evalkit.analysis.run_data import data_of
from evalkit.report import charts
from evalkit.report.charts import styled as own_figures

if TYPE_CHECKING:
    from evalkit.api.run import Run
    from evalkit.workflows.history import History

__all__ = [
    "canary_evidence",
    "differences",
    "flow",
    "movement_by_risk",
    "movement_by_tag",
    "quality_within_budget",
    "risk_by_tag",
    "shadow_latency",
    "slices",
    "styled",
    "trend",
]


def styled(figure: Figure, empty: str = "There is nothing to draw.") -> Figure:
    """Give a figure of your own the style of evalkit's, which suits light and dark pages.

    A movement, a side or a verdict gets its usual colour, unless you chose one. Labels are shown as plain
    text, and long ones are shortened. The figure has no button that uploads it.

    Args:
        figure: Any plotly figure.
        empty: What to say in its place if it has no points.

    Returns:
        A styled copy.

    Example:
        >>> import plotly.express as px
        >>> evalkit.plots.styled(px.bar(x=["billing"], y=[3])).layout.height
        360
    """
    return own_figures.styled(figure, empty)


def differences(run: "Run") -> Figure:
    """Draw each metric's change from the baseline to the candidate.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.

    Returns:
        A panel for each metric: the difference, its 95% interval, and the run-to-run noise if it is known.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> evalkit.plots.differences(run).write_html("differences.html")
    """
    return charts.differences(data_of(run).published())


def movement_by_risk(run: "Run") -> Figure:
    """Draw how the cases at each risk moved.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.

    Returns:
        A stacked bar for each risk, with a trace for each movement that occurs.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> evalkit.plots.movement_by_risk(run).data[0].name
        'regressed'
    """
    return charts.movement_by_risk(data_of(run).published())


def movement_by_tag(run: "Run") -> Figure:
    """Draw the cases that got worse and the cases that were fixed, by tag.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.

    Returns:
        A bar for each of the 15 tags that moved most: worse to the left, fixed to the right.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> figure = evalkit.plots.movement_by_tag(run).update_layout(height=600)
    """
    return charts.movement_by_tag(data_of(run).published())


def risk_by_tag(run: "Run") -> Figure:
    """Draw the net movement for each pair of a risk and a tag.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.

    Returns:
        A heatmap of the share of cases fixed, less the share that got worse or could not be compared.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> evalkit.plots.risk_by_tag(run).data[0].x
        ('high risk', 'medium risk', 'low risk')
    """
    return charts.risk_by_tag(data_of(run).published())


def flow(run: "Run") -> Figure:
    """Draw how many cases pass, vary and fail on each side, and how they flow between the sides.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.

    Returns:
        A band for each group of cases, as thick as their number.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> evalkit.plots.flow(run).write_html("flow.html")
    """
    return charts.flow(data_of(run).published())


def slices(run: "Run", metric: str | None = None) -> Figure:
    """Draw a metric's change for each risk, and for the suites and tags that most clearly moved.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.
        metric: One of the run's metrics. By default the pass rate, or a score if only scores grade the run.

    Returns:
        A mark with a 95% interval for each slice, filled if the move holds with false discoveries controlled.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> figure = evalkit.plots.slices(run, "latency_ms")
    """
    return charts.slices(data_of(run).published(), metric)


def quality_within_budget(run: "Run") -> Figure:
    """Draw the pass rate that each side would have if slower or more expensive answers counted as failures.

    Args:
        run: A run, as `evalkit.evaluate` or `evalkit.load_run` returns it.

    Returns:
        A curve for each side, in one panel for latency and one for cost.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> figure = evalkit.plots.quality_within_budget(run)
    """
    from evalkit.report import explore

    return explore.quality_within_budget(data_of(run).published())


def trend(history: "History", metric: str | None = None) -> Figure:
    """Draw a metric over the releases.

    Args:
        history: The result of `evalkit.load_history`.
        metric: One of `history.metrics`; by default its `main_metric`.

    Returns:
        Lines for the baseline and the candidate, which break wherever the cases or the evaluator changed.
        A run whose candidate was promoted has a ring.

    Example:
        >>> run = evalkit.evaluate("parameters/release.yaml")
        >>> history = evalkit.load_history("outputs")
        >>> figure = evalkit.plots.trend(history, "latency_ms")
    """
    from evalkit.workflows.history import charts

    return charts.trend(history, metric)


def shadow_latency(run: "Run") -> Figure:
    """Draw the latency of production and of the shadow, by percentile.

    Args:
        run: A shadow run, as `evalkit.shadow` or `evalkit.load_run` returns it.

    Returns:
        A line for each side.

    Example:
        >>> log = [{"caseId": f"r{n}", "input": "Hi", "text": "Hi!", "latencyMs": 90} for n in range(50)]
        >>> run = evalkit.shadow({"baseline": {"recorded": log}, "candidate": {"recorded": log[:40]}})
        >>> [line.name for line in evalkit.plots.shadow_latency(run).data]
        ['Production', 'Shadow']
    """
    from evalkit.workflows.rollout import views

    return views.latency(data_of(run).published())


def canary_evidence(run: "Run") -> Figure:
    """Draw how the evidence for each rollback trigger grew with the canary's traffic.

    Args:
        run: A canary run, as `evalkit.canary` or `evalkit.load_run` returns it.

    Returns:
        A panel for each trigger. The line that reaches the dashed one decides it.

    Example:
        >>> log = [{"caseId": f"r{n}", "input": "Hi", "text": "Hi!", "latencyMs": 90} for n in range(50)]
        >>> run = evalkit.canary({"baseline": {"recorded": log}, "candidate": {"recorded": log[:40]}})
        >>> figure = evalkit.plots.canary_evidence(run)
    """
    from evalkit.workflows.rollout.canary import views

    return views.evidence(data_of(run).published())
