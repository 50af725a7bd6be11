"""What a shadow gate returns, and the helpers that the gates share."""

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


def unlogged(what: str, before: Mask, after: Mask) -> str | None:
    """Why a figure cannot be compared, from where each side has it. Its gaps may be its worst answers."""
    both, lost = int((before & after).sum()), int((before & ~after).sum())
    if 2 * both <= len(before):
        return f"only {both:,} of {len(before):,} answered pairs have a {what} on both sides"
    if lost - int((after & ~before).sum()) > _MOST_UNLOGGED * len(before):
        return f"the shadow logged no {what} for {lost:,} of {len(before):,} answers where production did"
    return None
