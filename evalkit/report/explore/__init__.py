"""What the explore notebook shows."""

from evalkit.report.explore.budgets import quality_within_budget, spending_by_movement
from evalkit.report.explore.causes import causes, status_line
from evalkit.report.explore.filters import Filters
from evalkit.report.explore.pieces import preview
from evalkit.report.explore.suite_coverage import coverage, near_duplicates

__all__ = [
    "Filters",
    "causes",
    "coverage",
    "near_duplicates",
    "preview",
    "quality_within_budget",
    "spending_by_movement",
    "status_line",
]
