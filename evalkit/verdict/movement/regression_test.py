"""The regression test on one case's pass counts. The verdict and the choice of re-runs both use it."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from evalkit.records.cases import RISKS, Case, Risk
from evalkit.stats import count_test
from evalkit.verdict.evidence.case_evidence import PassCounts

# `worse`: confirmed. `clear`: no sign that the candidate is worse. `open`: there is a sign, and no proof.
RegressionStatus = Literal["worse", "clear", "open"]

# benchmarks/verdict.py measures the error rates that these constants give (see docs/gates.md).
# A tier's cases share its significance level, so a larger suite needs more proof for each case.
_SHARED_LEVEL: dict[Risk, float] = {"high": 0.025, "medium": 0.12, "low": 0.12}
_MOST_LENIENT_LEVEL = 0.005
# The widest gap between the sides' pass shares that still counts as flakiness.
_FLAKY_GAP: dict[Risk, float] = {"high": 1 / 3, "medium": 1 / 2, "low": 1 / 2}
_FLAKY_GAP_IF_NEVER_PASSED: dict[Risk, float] = {"high": 1 / 4, "medium": 1 / 3, "low": 1 / 2}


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
    allowed = _FLAKY_GAP[tier] if candidate_passes else _FLAKY_GAP_IF_NEVER_PASSED[tier]
    # A baseline that has never failed excuses nothing, and one that has excuses only a small gap.
    if baseline_passes < baseline_trials and gap <= allowed + 1e-9:
        return "clear"
    return "open"


def is_total_fall(counts: PassCounts) -> bool:
    """Whether the baseline passed every trial and the candidate none."""
    return counts.baseline_passes == counts.baseline_trials > 0 and counts.candidate_passes == 0
