"""The gate on a graded metric: its mean must hold, and no part of the suite may collapse.

Every name in an output's `scores` is gated. The margin is at least 0.1% of the baseline's mean, and the gated
metrics share `false_alarm_rate` equally. The interval comes from the first of these that exists:

1. this run's own repeats (`repeats: 2` or more, or recorded trials), if there are at least 20;
2. a noise run of the same baseline, cases and evaluator, with at least 50 repeated trials;
3. a paired test over cases. Scores from a judge always use it, since repeats of one answer share a cached
   judgment.

A deterministic metric has no run-to-run noise, so with repeats any fall beyond the margin blocks. A judged
metric blocks only if the paired test agrees. Short of that, it gives `review` when more cases lose half of
their score than gain as much (sign test, p ≤ 0.05).

A case collapses when it loses over half of the scale, which runs from 0 to the furthest score in the run. The
gate gives `review` if a third of the cases collapse; if five do and none gains as much; or if collapses
outnumber such gains beyond chance, overall or in one tag or suite.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from evalkit import stats
from evalkit.records.manifest import FrozenGates
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult, MetricResult
from evalkit.stats.changes import least_fall_of_mean
from evalkit.util.wording import counted, figure, listing, told_apart
from evalkit.verdict.evidence.means import MetricPairs, finite, group_label, run_to_run_noise
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.missing_scores import gaps
from evalkit.verdict.gates.noise_rule import Worsening, weigh

# The least margin, as a share of the baseline's mean. A smaller fall does not show in three digits.
NEGLIGIBLE = 0.001
# As shares of the score's scale: a large fall of the mean, and the collapse of one case.
LARGE_FALL, COLLAPSE = 0.2, 0.5
# Chance collapses at most a quarter of the cases on average, which it does if each score is a coin toss.
MANY_CASES = 1 / 3
# Five moves all go down by chance one time in 32.
MANY_WITH_NO_GAIN = 5
# A noise band from fewer repeated trials is often too narrow (docs/measurements.md).
FEWEST_REPEATS = 20


def counts_first_trials(gate_name: str) -> bool:
    return gate_name.startswith("metric:")


def shared_false_alarm_rate(gates: FrozenGates, metrics: Iterable[Metric]) -> float:
    """Each gated metric's share, so that adding a metric adds no false blocks."""
    return gates.limits.false_alarm_rate / max(1, sum(metric.gated for metric in metrics))


def within_noise(run: ComparedRun, metric: Metric, alpha: float, summary: MetricResult) -> GateResult:
    """Also notes in `summary` the noise that it allowed, and the smallest fall that it would have caught."""
    name = f"metric:{metric.name}"
    # Where scores alone grade a case, a person's grade replaces them.
    counted_results = [
        r for r in run.counted if not (r.decision == "grader-wrong" and run.evidence[r.case_id].only_metrics)
    ]
    pairs, gap = MetricPairs.of(counted_results, metric.name), gaps(run, metric)
    if not pairs:
        return gap or GateResult(name, "pass", f"people have graded every case that has {metric.name}")
    before, after = fmean(pairs.baseline), fmean(pairs.candidate)
    allowed = max(metric.margin, NEGLIGIBLE * abs(before))
    fall, detectable, method = _fall(run, metric, pairs, alpha, summary)
    summary.detectable = finite(detectable + allowed)
    if metric.margin:
        method += f"; the margin is {metric.margin:g}"
    means = f"{' → '.join(told_apart(before, after))} on {counted(len(pairs), 'case')}"
    values = [0.0, *pairs.baseline, *pairs.candidate]
    scale = max(values) - min(values)

    status = weigh(fall, allowed, LARGE_FALL * scale)
    if status == "block":
        return GateResult(name, status, f"{metric.name} got worse beyond noise: {means} ({method})")
    if status == "review":
        doubt = "more cases or `repeats` would tell whether that is beyond noise and the margin"
        return GateResult(name, status, f"{metric.name} got worse: {means} ({method}); {doubt}")
    if found := _collapse(counted_results, metric, scale, allowed, alpha):
        where, ids = found
        detail = f"{metric.name} got worse by over half of its scale on {where}: {listing(ids)}"
        return GateResult(name, "review", f"{detail}; the mean is {means}", ids)
    held = "held" if fall.measured <= 0 else "is within what chance and its margin allow"
    missed = "with so few cases only a large drop would be seen"
    if math.isfinite(detectable):
        missed = f"a drop under {figure(detectable + allowed)} would be missed"
    return gap or GateResult(name, "pass", f"{metric.name} {held}: {means} ({method}); {missed}")


def _fall(
    run: ComparedRun, metric: Metric, pairs: MetricPairs, alpha: float, summary: MetricResult
) -> tuple[Worsening, float, str]:
    """The fall of the mean, the smallest that would be caught, and where the interval comes from."""
    baseline, candidate = pairs.oriented(metric.sign)
    measured = fmean(baseline) - fmean(candidate)
    cases = [run.evidence[case_id] for case_id in pairs.ids]
    if found := run_to_run_noise(pairs, metric.name, run.evidence, run.noise, alpha, run.manifest.gates.seed):
        noise, source = found
        summary.noise, summary.noise_source = finite(noise.band), source
        repeats = sum(len(case.first("baseline")) - 1 for case in cases)
        # Repeats of one answer share a cached judgment, so they hide a judge's noise.
        is_judged = any(case.is_judged(metric) for case in cases)
        if not is_judged and (source == "noise run" or repeats >= FEWEST_REPEATS):
            origin = "a noise run" if source == "noise run" else source
            method = f"run-to-run noise is {figure(noise.band)}, from {origin}"
            return Worsening(measured, measured - noise.band), noise.detectable, method
    at_least = least_fall_of_mean(baseline, candidate, pairs.groups, alpha)
    detectable = stats.detectable_drop(baseline, candidate, groups=pairs.groups, alpha=alpha)
    return Worsening(measured, at_least), detectable, "a paired test over cases gives the noise"


def _collapse(
    results: list[CaseResult], metric: Metric, scale: float, allowed: float, alpha: float
) -> tuple[str, list[str]] | None:
    """Where many cases collapsed, which gains elsewhere can hide in the mean, and those cases."""
    scored = [r for r in results if metric.name in r.baseline and metric.name in r.candidate]
    moves = {r.case_id: (r.candidate[metric.name] - r.baseline[metric.name]) * metric.sign for r in scored}
    jumps = {case_id: move if abs(move) > COLLAPSE * scale else 0.0 for case_id, move in moves.items()}
    if min(jumps.values()) >= 0:
        return None
    many = MANY_CASES * len(scored)
    if max(jumps.values()) <= 0:
        many = min(many, MANY_WITH_NO_GAIN)
    parts = defaultdict(list, {"": scored})
    for result in scored:
        for tag in result.tags:
            parts[f" tagged {tag}"].append(result)
        if result.suite:
            parts[f" in the suite {result.suite}"].append(result)
    for label, part in parts.items():
        fallen = [result.case_id for result in part if jumps[result.case_id] < 0]
        if -sum(jumps[case_id] for case_id in fallen) <= allowed * len(part):
            continue
        groups = [group_label(result.case_id, result.group) for result in part]
        moved = [jumps[result.case_id] for result in part]
        p = stats.paired_test([0.0] * len(part), moved, groups=groups, margin=allowed)
        if p <= alpha / len(parts) or len(fallen) >= many:
            return f"{len(fallen):,} of {counted(len(part), 'case')}{label}", fallen
    return None
