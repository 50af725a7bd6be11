"""Splits a change in score into the part due to the system, and the part due to how it was graded."""

from statistics import fmean
from typing import NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import Side
from evalkit.records.results import MetricResult


class Split(NamedTuple):
    """`system` and `measure` add up to `total`. Both are None if no case has grades for both systems."""

    # The old system under the old measure, and the new system under the new one.
    before: float
    after: float
    total: float
    system: float | None
    measure: float | None
    # The two systems compared, as baseline and candidate.
    under_old: MetricResult
    under_new: MetricResult


def split_metrics(under_old: RunData, under_new: RunData) -> dict[str, Split]:
    """Each run has the old system as its baseline, and the new one as its candidate."""
    splits = {}
    for metric in under_old.verdict.metrics:
        before, after = _mean(under_old, "baseline", metric), _mean(under_new, "candidate", metric)
        if before is None or after is None:
            continue
        runs = under_old, under_new
        compared = [run.verdict.metrics.get(metric, MetricResult()) for run in runs]
        # A comparison that lacks cases counts only if the other does too.
        complete = [
            result
            for result, run in zip(compared, runs, strict=True)
            if not run.verdict.movement["incomparable"]
        ]
        deltas = [result.delta for result in complete or compared if result.delta is not None]
        # The two orders, system first or measure first, can disagree. Their mean favours neither.
        system = fmean(deltas) if deltas else None
        total = after - before
        splits[metric] = Split(
            before, after, total, system, None if system is None else total - system, *compared
        )
    return splits


def _mean(run: RunData, side: Side, metric: str) -> float | None:
    means = (getattr(result, side) for result in run.case_results)
    values = [mean[metric] for mean in means if metric in mean]
    return fmean(values) if values else None
