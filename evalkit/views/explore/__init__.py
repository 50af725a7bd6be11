"""What the explore notebook shows."""

from evalkit.views.explore.budgets import quality_within_budget, spending_by_movement
from evalkit.views.explore.causes import causes, standing
from evalkit.views.explore.covered import coverage, near_duplicates
from evalkit.views.explore.filters import Filters
from evalkit.views.explore.pieces import preview

__all__ = [
    "Filters",
    "causes",
    "coverage",
    "near_duplicates",
    "preview",
    "quality_within_budget",
    "spending_by_movement",
    "standing",
]
