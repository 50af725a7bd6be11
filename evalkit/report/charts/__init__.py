"""The charts of a stored run."""

from evalkit.report.charts.chart import Chart, chart_text
from evalkit.report.charts.flows import flow
from evalkit.report.charts.intervals import differences, slices
from evalkit.report.charts.movement import movement_by_risk, movement_by_tag, risk_by_tag

__all__ = [
    "Chart",
    "chart_text",
    "differences",
    "flow",
    "movement_by_risk",
    "movement_by_tag",
    "risk_by_tag",
    "slices",
]
