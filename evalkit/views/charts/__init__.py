"""The charts of a stored run."""

from evalkit.views.charts.chart import Chart, chart_text

__all__ = ["Chart", "chart_text"]
