"""What one case's pass counts show. The verdict and the choice of re-runs both rest on this."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from evalkit.records.cases import RISKS, Case, Risk
from evalkit.stats import count_test
from evalkit.verdict.evidence.case_evidence import PassCounts

# `worse`: confirmed. `clear`: no sign that the candidate is worse. `open`: there is a sign, and no proof.
RegressionStatus = Literal["worse", "clear", "open"]

# A tier's cases share its allowance of false confirmations, so a larger suite asks for more proof.
_SHARED_LEVEL: dict[Risk, float] = {"high": 0.025, "medium": 0.12, "low": 0.12}
_MOST_LENIENT_LEVEL = 0.005
# The widest gap in pass share that still counts as close: if the candidate has passed, and if it never has.
_CLOSE: dict[Risk, tuple[float, float]] = {
    "high": (1 / 3, 1 / 4),
    "medium": (1 / 2, 1 / 3),
    "low": (1 / 2, 1 / 2),
}


def confirmation_levels(cases: Iterable[Case]) -> dict[Risk, float]:
    """The p-value at which a case of each tier counts as confirmed."""
    sizes = Counter(case.tier for case in cases)
    return {tier: min(_MOST_LENIENT_LEVEL, _SHARED_LEVEL[tier] / max(sizes[tier], 1)) for tier in RISKS}


def regression_status(counts: PassCounts, tier: Risk, level: float) -> RegressionStatus:
    baseline_passes, baseline_trials, candidate_passes, candidate_trials = counts
    if candidate_passes == candidate_trials or baseline_passes == 0:
        return "clear"
    if count_test(*counts) <= level:
        return "worse"
    gap = baseline_passes / baseline_trials - candidate_passes / candidate_trials
    # A baseline that has never failed excuses nothing, and one that has excuses only a small gap.
    if baseline_passes < baseline_trials and gap <= _CLOSE[tier][candidate_passes == 0] + 1e-9:
        return "clear"
    return "open"


def is_total_fall(counts: PassCounts) -> bool:
    """All passes against all failures."""
    return counts.baseline_passes == counts.baseline_trials > 0 and counts.candidate_passes == 0
