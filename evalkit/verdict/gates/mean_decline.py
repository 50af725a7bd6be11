"""The gate on a broad fall in the pass rate."""

import math
from collections.abc import Sequence
from statistics import fmean

from evalkit import stats
from evalkit.records.results import CaseResult, GateResult, MetricResult
from evalkit.util.wording import counted, p_value
from evalkit.verdict.evidence.means import MetricPairs, finite

_TOO_FEW = "with too few independent trials to rule out chance"


def counts_first_trials(gate_name: str) -> bool:
    return gate_name == "pass_rate"


def pass_rate(alpha: float, results: Sequence[CaseResult], summary: MetricResult) -> GateResult:
    """Also notes in `summary` the smallest fall that the test would have caught."""
    pairs = MetricPairs.of((result for result in results if not result.waived), "pass_rate")
    if not pairs:
        return GateResult("pass_rate", "review", "there is no pass rate to compare")
    p = stats.paired_test(pairs.baseline, pairs.candidate, groups=pairs.groups)
    detectable = stats.detectable_drop(pairs.baseline, pairs.candidate, groups=pairs.groups, alpha=alpha)
    summary.detectable = finite(detectable)
    before, after = fmean(pairs.baseline), fmean(pairs.candidate)
    rates = f"{before:.1%} → {after:.1%} on {counted(len(pairs), 'case')}"
    if any(result.waived for result in results):
        rates += " not waived"
    if p <= alpha:
        return GateResult(
            "pass_rate", "block", f"the pass rate fell broadly: {rates} (paired test, {p_value(p)})"
        )
    # Only low-risk cases count here, since the other tiers have gates of their own.
    fallen = [r for r in results if r.tier == "low" and r.movement == "regressed" and not r.waived]
    if after < before and _is_collapse(len(fallen), sum(rate > 0 for rate in pairs.baseline)):
        return GateResult("pass_rate", "review", f"the pass rate collapsed: {rates}, {_TOO_FEW}")
    missed = _what_would_be_missed(detectable, f"{detectable * 100:.1f} points")
    return GateResult("pass_rate", "pass", f"no broad fall in the pass rate: {rates}; {missed}")


def _is_collapse(fallen: int, of: int) -> bool:
    """A test needs six independent cases to say anything; a smaller suite must not pass for that."""
    return fallen >= 3 and fallen > 0.75 * of


def _what_would_be_missed(detectable: float, size: str) -> str:
    if not math.isfinite(detectable):
        return "with so few cases any drop would be missed"
    return f"a drop under {size} would be missed" if detectable else "no drop would be missed"
