"""The number format that the noise views share."""

import math

import numpy as np


def size(metric: str, value: float) -> str:
    """A distance on the metric's scale."""
    if not math.isfinite(value):
        return "none"
    if metric == "pass_rate":
        return f"{value * 100:.1f} points"
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")
