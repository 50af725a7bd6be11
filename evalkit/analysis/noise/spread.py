"""How far each metric's mean moves: on the same cases again, and on other cases."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from evalkit import stats
from evalkit.analysis.noise.repeated import Repeated
from evalkit.verdict.evidence.means import BOUNDS, group_label


class Spread(NamedTuple):
    metric: str
    mean: float
    cases: int
    trials: int
    # The same cases again: the standard deviation of the mean of one trial a case.
    # None when no case has the metric twice.
    run_sd: float | None
    # The mean of each pass through the suite, as far as the passes cover every case.
    run_means: list[float]
    # Other cases like these: a 95% interval for the mean.
    low: float
    high: float


def series(cases: Sequence[Repeated], metric: str) -> list[list[float]]:
    return [case.values[metric] for case in cases if metric in case.values]


def spread(cases: Sequence[Repeated], metric: str, seed: int) -> Spread:
    trials = series(cases, metric)
    means = [fmean(case) for case in trials]
    mean, counts = fmean(means), [len(case) for case in trials]
    having = (repeated.case for repeated in cases if metric in repeated.values)
    groups = [group_label(case.id, case.group) for case in having]
    bounds = BOUNDS.get(metric) or ((0, 1) if min(means) >= 0 and max(means) <= 1 else None)
    interval = stats.paired_interval([mean] * len(means), means, groups=groups, bounds=bounds, seed=seed)
    floor, ceiling = bounds or (-math.inf, math.inf)
    # `run_noise` describes the difference between two runs, whose variance is twice that of one.
    sd = stats.run_noise(trials, repeats=(1, 1), seed=seed).sd / math.sqrt(2) if max(counts) > 1 else None
    run_means = [fmean(case[number] for case in trials) for number in range(min(counts))]
    low, high = max(floor, mean + interval.low), min(ceiling, mean + interval.high)
    return Spread(metric, mean, len(trials), sum(counts), sd, run_means, low, high)
