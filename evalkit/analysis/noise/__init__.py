"""How much a system varies by itself, why, and what its suite can detect."""

from evalkit.analysis.noise.planning import Plan
from evalkit.analysis.noise.study import NoiseStudy

__all__ = ["NoiseStudy", "Plan"]
