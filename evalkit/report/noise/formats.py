"""The number format that the noise views share."""

import math

from evalkit.util.units import unit_for


def size(metric: str, value: float) -> str:
    """A distance on the metric's scale."""
    if not math.isfinite(value):
        return "none"
    if metric == "pass_rate":
        return f"{value * 100:.1f} points"
    unit = unit_for(metric, value)
    return unit.write(value, digits=2) + unit.per
