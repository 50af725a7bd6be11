"""Short explanations of why cases moved, found by counting and without a judge."""

from evalkit.analysis.causes.cause import Cause
from evalkit.analysis.causes.search import find_causes

__all__ = ["Cause", "find_causes"]
