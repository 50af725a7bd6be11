"""What the explore notebook shows, apart from what its own cells draw."""

from evalkit.report.explore.budgets import quality_within_budget
from evalkit.report.explore.sections import culprits, status_line

__all__ = ["culprits", "quality_within_budget", "status_line"]
