"""How far the mean difference would move on other cases: a weighted bootstrap over cases or groups.

`paired_interval` is a weighted bootstrap: each resample gives every case, or group, a random exponential
weight. The 24 most extreme residuals are weighted one by one and the rest as one normal term, so large suites
cost little more than small ones. The result is widened by Student's t.

A plain bootstrap cannot draw a flip that the sample lacks. So two made-up cases join each resample, one
falling and one rising. Up to 200 cases, or while hardly any case has moved, they go as far as the scale
allows. By 300 cases they go only as far as the sample's extremes.

Without `bounds`, the scale is 0 to 1 if all values lie there. Otherwise a case can cross the observed range,
and the interval is not clipped. A value outside given bounds is an error. Use `(0, math.inf)` for latency,
and for costs, which would otherwise be read as shares.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._distributions import normal_quantile, t_quantile
from ._inputs import (
    Floats,
    Indices,
    Labels,
    PairedArrays,
    are_shares,
    as_pairs,
    group_totals,
    require_probability,
)

# Only the largest residuals shape the resampled mean. The others sum to a bell curve and are drawn as
# one, so the cost of resampling does not grow with the number of cases.
SEPARATE_RESIDUALS = 24
# Up to SMALL_SUITE cases, an interval allows for a collapse that the sample does not contain. From
# LARGE_SUITE it trusts the sample, which then has a 95% chance to contain a collapse that hits 1 case in 100.
SMALL_SUITE, LARGE_SUITE = 200, 300


class Interval(NamedTuple):
    """A difference between two means, with its confidence interval.

    Attributes:
        delta: The mean of candidate minus baseline.
        low: The interval's lower end.
        high: The interval's upper end.

    Example:
        >>> from evalkit import stats
        >>> stats.paired_interval([1, 1, 1, 0], [1, 0, 1, 0]).delta
        -0.25
    """

    delta: float
    low: float
    high: float


class Scale(NamedTuple):
    span: float  # the largest move that one case is thought able to make
    limit: float  # the largest that is possible: infinite unless the bounds are known
    may_collapse: bool


def paired_interval(
    baseline: ArrayLike,
    candidate: ArrayLike,
    *,
    groups: Labels | None = None,
    bounds: tuple[float, float] | None = None,
    level: float = 0.95,
    resamples: int = 2000,
    seed: int = 0,
) -> Interval:
    """Estimate the mean of candidate minus baseline, with a confidence interval.

    Args:
        baseline: One value for each case.
        candidate: One value for each case, in the same order.
        groups: A label for each case. Cases with the same label count as one unit of evidence.
        bounds: The lowest and highest possible values, such as `(0, math.inf)` for latency and cost. By
            default they are 0 and 1 if all values lie within those; otherwise a case may move by the
            observed range.
        level: The confidence level.
        resamples: How many bootstrap resamples to draw, at least 100.
        seed: Seeds the resampling.

    Returns:
        The difference and the ends of its interval.

    Example:
        >>> from evalkit import stats
        >>> interval = stats.paired_interval([1] * 100, [1] * 80 + [0] * 20)
        >>> interval.delta, interval.high < 0
        (-0.2, True)
    """
    require_probability(level=level)
    pairs = as_pairs(baseline, candidate, groups)
    weights = resampling_weights(resamples, seed)
    return bootstrap_interval(pairs.differences, pairs.groups, scale_of(pairs, bounds), level, weights)


def scale_of(pairs: PairedArrays, bounds: tuple[float, float] | None) -> Scale:
    lowest = float(min(pairs.baseline.min(), pairs.candidate.min()))
    highest = float(max(pairs.baseline.max(), pairs.candidate.max()))
    observed = highest - lowest or abs(highest) or 1.0
    if bounds is None:
        limit = 1.0 if are_shares(pairs.baseline, pairs.candidate) else math.inf
        return Scale(1.0 if limit == 1 else observed, limit, may_collapse=True)
    floor, ceiling = bounds
    span = float(ceiling - floor)
    if not span > 0:
        raise ValueError(f"bounds must be (lowest, highest), not {bounds}")
    rounding = 1e-9 * max(abs(lowest), abs(highest))
    if lowest < floor - rounding or highest > ceiling + rounding:
        raise ValueError(f"values run from {lowest} to {highest}, outside the bounds {bounds}")
    return Scale(span, span, may_collapse=True) if span < math.inf else Scale(observed, span, False)


@lru_cache(maxsize=4)
def resampling_weights(resamples: int, seed: int) -> NDArray[np.float32]:
    """Centred weights, a column for each resample: a normal row, then an exponential row for each case."""
    if resamples < 100:
        raise ValueError(f"resamples must be at least 100, not {resamples}")
    random = np.random.default_rng(seed)
    # Each row shuffles evenly spaced quantiles, which steadies the tails when a few cases decide them.
    quantiles = -np.log((np.arange(resamples) + 0.5) / resamples)
    weights = random.permuted(np.tile(quantiles, (SEPARATE_RESIDUALS + 3, 1)), axis=1).astype(np.float32)
    weights[0] = random.standard_normal(resamples)
    weights -= weights.mean(axis=1, keepdims=True)
    weights.flags.writeable = False
    return weights


def bootstrap_interval(
    differences: Floats, groups: Indices | None, scale: Scale, level: float, weights: NDArray[np.float32]
) -> Interval:
    delta = float(differences.sum()) / len(differences)
    residuals = differences - delta
    effective_units, moved = float(len(residuals)), int(np.count_nonzero(differences))
    if groups is not None:
        residuals, effective_units = _group_residuals(residuals, groups)
        moved = int(np.count_nonzero(group_totals(np.abs(differences), groups)))
    units = len(residuals)
    # A made-up unit is as large as the group that a typical case sits in.
    size = units / effective_units
    seen = -float(residuals.min()) / size, float(residuals.max()) / size
    extremes = [size * move for move in _unseen_moves(seen, delta, effective_units, moved, scale)]
    below, above = _resampled_quantiles(residuals, extremes, level, weights)
    # The spread is itself an estimate: widen as Student's t does the normal.
    upper = (1 + level) / 2
    stretch = t_quantile(upper, max(effective_units - 1, 1)) / normal_quantile(upper) / (units + 1)
    low, high = max(delta + stretch * below, -scale.limit), min(delta + stretch * above, scale.limit)
    return Interval(delta, min(low, delta), max(high, delta))


def _group_residuals(residuals: Floats, groups: Indices) -> tuple[Floats, float]:
    """Each group's jackknife pull on the mean, and how many groups of equal size they are worth."""
    sizes = np.bincount(groups)
    pulls = group_totals(residuals, groups) * (len(sizes) - 1) / np.maximum(len(residuals) - sizes, 1)
    return pulls, len(residuals) ** 2 / float(sizes @ sizes)


def _unseen_moves(
    seen: tuple[float, float], delta: float, units: float, moved: int, scale: Scale
) -> tuple[float, float]:
    """The residuals of two made-up cases, one down and one up, that represent moves too rare to be sampled.

    In a small sample they are as large as the scale allows. In a large one they match its extremes, `seen`.
    """
    smallness = min(1.0, max(0.0, (LARGE_SUITE - units) / (LARGE_SUITE - SMALL_SUITE)))
    doubt = max(smallness if scale.may_collapse else 0.0, 0.25**moved)
    if max(seen) <= 1e-12 * scale.span:
        doubt = 1.0
    # A move seen in one direction suggests one in the other, though less so once many cases have shown none.
    # benchmarks/intervals.py measures the coverage and width that these weights give.
    mirrored = max(seen) * (0.55 + 0.45 * smallness)

    def reach(own: float, room: float) -> float:
        possible = max(room, 0.0) if scale.limit < math.inf else scale.span
        return math.sqrt((1 - doubt) * min(max(own, mirrored), possible) ** 2 + doubt * possible**2)

    return -reach(seen[0], scale.span + delta), reach(seen[1], scale.span - delta)


def _resampled_quantiles(
    residuals: Floats, extremes: list[float], level: float, weights: NDArray[np.float32]
) -> tuple[float, float]:
    """The central `level` of the randomly weighted sum of the residuals and the extremes."""
    if len(residuals) > SEPARATE_RESIDUALS:
        ordered = np.sort(residuals)
        each_end = SEPARATE_RESIDUALS // 2
        middle = ordered[each_end:-each_end]
        bell = math.sqrt(np.square(middle).sum())
        terms = np.concatenate(([bell, *extremes], ordered[:each_end], ordered[-each_end:]))
    else:
        terms = np.concatenate(([0.0, *extremes], np.sort(residuals)))
    exact_sd = math.sqrt(terms @ terms)
    sums = (terms / exact_sd).astype(np.float32) @ weights[: len(terms)]
    sums.sort()
    # The sum's variance is known, so only its shape is left to the luck of the draw.
    unit = exact_sd / math.sqrt(float(sums @ sums) / len(sums))
    outside = int(len(sums) * (1 - level) / 2)
    return float(sums[outside]) * unit, float(sums[-1 - outside]) * unit
