"""Gates on means: no broad fall in the pass rate, and no graded metric down by more than noise."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from evalkit import stats
from evalkit.grading.metrics.definitions import misspelling_of
from evalkit.records.manifest import FrozenGates
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult, MetricResult
from evalkit.stats.exact_tests import sign_test
from evalkit.util.wording import counted, listing, p_value
from evalkit.verdict.evidence.means import MetricPairs, finite, run_to_run_noise
from evalkit.verdict.gates.compared_run import ComparedRun

# A noise band from fewer repeated trials is often too narrow (docs/statistics.md), so it cannot block alone.
FEWEST_REPEATS = 20
# Levels of the sign tests on cases that lost their score, or half of it.
LOPSIDED, CLEARLY = 0.1, 0.05
_TOO_FEW = "with too few independent trials to rule out chance"


def counts_first_trials(gate_name: str) -> bool:
    return gate_name == "pass_rate" or gate_name.startswith("metric:")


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


def shared_false_alarm_rate(gates: FrozenGates, metrics: Iterable[Metric]) -> float:
    """Each gated metric's share, so that adding a metric adds no false blocks."""
    return gates.limits.false_alarm_rate / max(1, sum(metric.gated for metric in metrics))


def within_noise(run: ComparedRun, metric: Metric, alpha: float, summary: MetricResult) -> GateResult:
    """Also notes in `summary` the noise that it allowed, and the smallest fall that it would have caught."""
    name = f"metric:{metric.name}"
    pairs, gap = MetricPairs.of(run.counted, metric.name), gaps(run, metric)
    if gap and not pairs:
        return gap
    baseline, candidate = pairs.oriented(metric.sign)
    p = stats.paired_test(baseline, candidate, groups=pairs.groups, margin=metric.margin)
    by_test = stats.detectable_drop(baseline, candidate, groups=pairs.groups, alpha=alpha)
    if found := run_to_run_noise(pairs, metric.name, run.evidence, run.noise, alpha, run.manifest.gates.seed):
        noise, summary.noise_source = found
        summary.noise, detectable = finite(noise.band), noise.detectable
        seems_worse = fmean(baseline) - fmean(candidate) > noise.band + metric.margin + 1e-12
        # A handful of repeats often look steady by luck, so the cases must then agree too.
        repeats = sum(len(run.evidence[case_id].first("baseline")) - 1 for case_id in pairs.ids)
        from_noise_run = summary.noise_source == "noise run"
        fell = seems_worse and (p <= alpha or repeats >= FEWEST_REPEATS or from_noise_run)
        source = "a noise run" if from_noise_run else "repeats"
        method = f"run-to-run noise is {noise.band:.3g}, from {source}"
    else:
        detectable = by_test
        moves = zip(baseline, candidate, strict=True)
        lower = sum(b - c > metric.margin + max(abs(b), abs(c)) / 4 for b, c in moves)
        seems_worse = _is_collapse(lower, len(pairs)) and not math.isfinite(detectable)
        fell, method = p <= alpha, f"with no repeats and no noise run, a paired test decides: {p_value(p)}"
    if any(run.evidence[case_id].is_judged(metric) for case_id in pairs.ids):
        # Repeats of one answer share a cached judgment, so they hide the judge's noise. That noise rarely
        # halves a score.
        fell, detectable = fell and p <= alpha, max(detectable, by_test)
        is_halved = _often_halved(baseline, candidate, metric.margin)
        seems_worse = is_halved or (seems_worse and not math.isfinite(by_test))
    detectable += metric.margin
    summary.detectable = finite(detectable)
    means = f"{fmean(pairs.baseline):.3g} → {fmean(pairs.candidate):.3g} on {counted(len(pairs), 'case')}"
    if metric.margin:
        method += f"; the margin is {metric.margin:g}"
    if fell:
        return GateResult(name, "block", f"{metric.name} got worse beyond noise: {means} ({method})")
    if seems_worse:
        return GateResult(
            name, "review", f"{metric.name} got worse: {means}, {_TOO_FEW}; more `repeats` would tell"
        )
    if gap:
        return gap
    missed = _what_would_be_missed(detectable, f"{detectable:.3g}")
    held = "held" if fmean(candidate) >= fmean(baseline) else "is within what chance and its margin allow"
    return GateResult(name, "pass", f"{metric.name} {held}: {means} ({method}); {missed}")


def gaps(run: ComparedRun, metric: Metric) -> GateResult | None:
    """Cases with a score on one side alone are in neither mean, so a candidate could hide its worst there."""
    name, counting = metric.name, run.counted
    if not (pairs := MetricPairs.of(counting, name)):
        detail = f"no case has {name} on both sides, so it could not be compared"
        detail += "".join(f"; did you mean {near!r}?" for near in misspelling_of(name))
        return GateResult(f"metric:{name}", "review", detail)
    lost = [r for r in counting if name in r.baseline and name not in r.candidate]
    gained = [r for r in counting if name in r.candidate and name not in r.baseline]
    usual = fmean(pairs.baseline)

    def review(lack: str, cases: list[CaseResult], other: str) -> GateResult:
        ids = [result.case_id for result in cases]
        detail = (
            f"the candidate has {lack} {name} for {counted(len(ids), 'case')} where the baseline has {other}"
        )
        return GateResult(f"metric:{name}", "review", f"{detail}: {listing(ids)}", ids)

    def consistent(cases: list[CaseResult]) -> list[CaseResult]:
        """Those where the score is also missing in most further trials, if there are any."""
        return [r for r in cases if abs(run.evidence[r.case_id].scored_less_often(name)) > 1 / 2]

    is_missing = not all(run.evidence[result.case_id].does_not_apply(name) for result in lost)
    if (
        is_missing
        or _outweighs(consistent(lost), consistent(gained))
        or sign_test(len(lost), len(gained)) <= CLEARLY
    ):
        return review("no", lost, "one")
    poor = [
        r
        for r in consistent(gained)
        if run.evidence[r.case_id].does_not_apply(name) and r.candidate[name] < usual / 2
    ]
    if _outweighs(poor, [r for r in consistent(lost) if r.baseline[name] < usual / 2]):
        return review("a low", poor, "none")
    return None


def _outweighs(worse: Sequence[CaseResult], better: Sequence[CaseResult]) -> bool:
    """A system that declines now and then does so on both sides, about equally often."""
    is_lopsided = not better or sign_test(len(worse), len(better)) <= LOPSIDED
    return bool(worse) and (is_lopsided or any(result.tier == "high" for result in worse))


def _often_halved(baseline: list[float], candidate: list[float], margin: float) -> bool:
    falls = [b > c for b, c in zip(baseline, candidate, strict=True) if abs(b - c) > margin + max(b, c) / 2]
    return sign_test(falls.count(True), falls.count(False)) <= CLEARLY


def _is_collapse(fallen: int, of: int) -> bool:
    """A test needs six independent cases to say anything; a smaller suite must not pass for that."""
    return fallen >= 3 and fallen > 0.75 * of


def _what_would_be_missed(detectable: float, size: str) -> str:
    if not math.isfinite(detectable):
        return "with so few cases any drop would be missed"
    return f"a drop under {size} would be missed" if detectable else "no drop would be missed"
