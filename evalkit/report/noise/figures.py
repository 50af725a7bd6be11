"""The ways of writing a figure that the noise views share."""

import math

import numpy as np
from markupsafe import Markup

from evalkit.report.markup import tag, with_code


def size(metric: str, value: float) -> str:
    """A distance on the metric's scale."""
    if not math.isfinite(value):
        return "none"
    if metric == "pass_rate":
        return f"{value * 100:.1f} points"
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def note(sentence: str) -> Markup:
    return tag("p", with_code(sentence), css="ek-muted")
