"""The charts of a stored run."""

from evalkit.views.charts.chart import Chart, chart_text
from evalkit.views.charts.flows import flow
from evalkit.views.charts.intervals import differences, slices
from evalkit.views.charts.movement import movement_by_risk, movement_by_tag, risk_by_tag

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
