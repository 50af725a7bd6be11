"""What a shadow gate returns, and the tests that the gates share."""

import math
from dataclasses import dataclass, field

import numpy as np

from evalkit import stats
from evalkit.records.results import GateResult, MetricResult
from evalkit.verdict.evidence.means import finite
from evalkit.workflows.rollout.logs.log import Mask, Rows

# The share of answers for which the shadow alone may fail to log a figure.
_MOST_UNLOGGED = 0.02


@dataclass
class ShadowGateResult:
    gate: GateResult
    # Rows of the shadow's log that show it, the most telling first.
    examples: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    metrics: dict[str, MetricResult] = field(default_factory=dict)


def shares(before: Mask, after: Mask) -> MetricResult:
    """How often something happened to the same requests on either side."""
    if not len(before):
        return MetricResult()
    delta, low, high = stats.paired_interval(before * 1.0, after * 1.0, bounds=(0.0, 1.0))
    return MetricResult(
        float(before.mean()), float(after.mean()), delta, finite(low), finite(high), len(before)
    )


def paired_rise(before: Mask, after: Mask) -> float:
    """The exact p-value that it happens more often after. Only the pairs that differ tell."""
    differ = before != after
    return stats.paired_test(~before[differ] * 1.0, ~after[differ] * 1.0) if differ.any() else 1.0


def unpaired_rise(before: int, of_before: int, after: int, of_after: int) -> float:
    """The same for two groups of any size: of all the events, is the second group's part too large?"""
    events, share = before + after, of_after / max(1, of_before + of_after)
    if after <= events * share:
        return 1.0
    counts = np.arange(1, events + 1)
    steps = np.log((events - counts + 1) / counts * share / (1 - share))
    return float(np.exp(events * math.log1p(-share) + steps.cumsum())[after - 1 :].sum())


def unlogged(what: str, before: Mask, after: Mask) -> str | None:
    """Why a figure cannot be compared, from where each side has it. Its gaps may be its worst answers."""
    both, lost = int((before & after).sum()), int((before & ~after).sum())
    if 2 * both <= len(before):
        return f"only {both:,} of {len(before):,} answered pairs have a {what} on both sides"
    if lost - int((after & ~before).sum()) > _MOST_UNLOGGED * len(before):
        return f"the shadow logged no {what} for {lost:,} of {len(before):,} answers where production did"
    return None


def chance(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
