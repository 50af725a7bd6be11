"""What the noise notebook shows."""

from evalkit.report.noise.alarms import false_alarm_table
from evalkit.report.noise.flaky import diagnoses, flaky_cases
from evalkit.report.noise.overview import headline, health, next_steps
from evalkit.report.noise.planner import Planner
from evalkit.report.noise.variation import detectable_table, spread_table

__all__ = [
    "Planner",
    "detectable_table",
    "diagnoses",
    "false_alarm_table",
    "flaky_cases",
    "headline",
    "health",
    "next_steps",
    "spread_table",
]
