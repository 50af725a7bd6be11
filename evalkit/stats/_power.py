"""What `paired_test` can catch: on the suite that was run, and on one that is being planned.

`detectable_drop` assumes that pass/fail cases break at random, that varying scores shift alike, and that
steady scores fall now and then. `power` and `smallest_drop` assume that every case's pass rate is scaled down
alike.

They sum the sign test exactly where flips are few, and otherwise use a normal approximation. `inf` means that
no drop could be caught, as with four cases at `alpha` = 0.05. `tests/stats/test_power.py` checks them against
simulation.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._distributions import binomial_pmf, normal_cdf, normal_quantile
from ._inputs import (
    Floats,
    Labels,
    are_pass_fail,
    are_shares,
    as_pairs,
    as_shares,
    group_totals,
    require_count,
    require_probability,
)

# With more expected flips than this, the normal approximation is as good as the exact sum.
EXACT_FLIPS = 60


def detectable_drop(
    baseline: ArrayLike,
    candidate: ArrayLike,
    *,
    groups: Labels | None = None,
    alpha: float,
    power: float = 0.8,
) -> float:
    """Find the smallest true drop in the mean that `paired_test` would catch on this suite.

    The observed differences are taken as the noise. The drop is modelled on top of that: pass/fail cases
    break at random, scores that vary all shift equally, and steady scores sometimes fall by a typical move.

    Args:
        baseline: One value for each case.
        candidate: One value for each case, in the same order.
        groups: A label for each case. Cases with the same label count as one unit of evidence.
        alpha: The test's false alarm rate.
        power: The chance with which the drop must be caught.

    Returns:
        The drop, or infinity if no drop would be caught.

    Example:
        >>> from evalkit import stats
        >>> round(stats.detectable_drop([1] * 100, [1] * 100, alpha=0.05), 2)
        0.07
    """
    require_probability(alpha=alpha, power=power)
    pairs = as_pairs(baseline, candidate, groups)
    sizes = group_totals(np.ones_like(pairs.differences), pairs.groups)
    units = len(sizes)
    moves = group_totals(pairs.differences, pairs.groups) / sizes.mean()
    pass_fail = are_pass_fail(pairs.baseline, pairs.candidate)
    collapse = 1.0 if pass_fail else float(np.abs(pairs.baseline).mean()) or 1.0
    bounded = are_shares(pairs.baseline, pairs.candidate)
    largest = float(pairs.baseline.mean()) if bounded else 100 * max(collapse, float(np.abs(moves).max()))
    if pass_fail and pairs.groups is None:
        falls = _breaking_cases(float(moves.var()))
    else:
        falls = _falling_scores(moves, sizes / sizes.mean(), collapse)
    return _smallest(lambda drop: _chance_to_catch(*falls(drop), units, alpha), power, largest)


def power(pass_rates: ArrayLike, *, cases: int, repeats: int, drop: float, alpha: float) -> float:
    """Find the chance that `paired_test` catches a drop in the pass rate of a planned suite.

    Args:
        pass_rates: Pass rates of cases like those in the planned suite.
        cases: How many cases the suite will have.
        repeats: How many trials each side will have of each case.
        drop: The fall in the mean pass rate. Every case's rate is scaled by the same factor, down to 0.
        alpha: The test's false alarm rate.

    Returns:
        The chance, from 0 to 1.

    Example:
        >>> from evalkit import stats
        >>> stats.power([0.9], cases=300, repeats=1, drop=0.1, alpha=0.05) > 0.9
        True
    """
    if not drop >= 0:
        raise ValueError(f"drop must be zero or more, not {drop}")
    return _power_curve(as_shares(pass_rates, "pass_rates"), cases, repeats, alpha)(drop)


def smallest_drop(
    pass_rates: ArrayLike, *, cases: int, repeats: int, alpha: float, power: float = 0.8
) -> float:
    """Find the smallest drop in the pass rate that a planned suite would catch: the inverse of `power`.

    Args:
        pass_rates: Pass rates of cases like those in the planned suite.
        cases: How many cases the suite will have.
        repeats: How many trials each side will have of each case.
        alpha: The test's false alarm rate.
        power: The chance with which the drop must be caught.

    Returns:
        The drop, or infinity if even a fall to zero would not be caught.

    Example:
        >>> from evalkit import stats
        >>> round(stats.smallest_drop([1.0], cases=100, repeats=1, alpha=0.05), 2)
        0.07
    """
    require_probability(power=power)
    rates = as_shares(pass_rates, "pass_rates")
    return _smallest(_power_curve(rates, cases, repeats, alpha), power, float(rates.mean()))


# From a drop in the mean to the distribution of one unit's fall: its values, and their chances.
Falls = Callable[[float], tuple[Floats, Floats]]


def _breaking_cases(flip_rate: float) -> Falls:
    def falls(drop: float) -> tuple[Floats, Floats]:
        each_way = flip_rate * (1 - drop) / 2
        return np.array([-1.0, 0.0, 1.0]), np.array([each_way, 1 - drop - 2 * each_way, each_way + drop])

    return falls


def _falling_scores(moves: Floats, sizes: Floats, collapse: float) -> Falls:
    units = len(moves)
    noise = (moves - moves.mean() * sizes) * math.sqrt(units / max(units - 1, 1))
    varies = (moves != 0) & (np.abs(noise) > 1e-9 * np.abs(moves))
    noise, varying_sizes = noise[varies], sizes[varies]
    still_sizes, still_counts = np.unique(sizes[~varies], return_counts=True)
    typical = math.sqrt(np.square(noise).mean()) if noise.size else collapse

    def falls(drop: float) -> tuple[Floats, Floats]:
        step, shift = max(typical, drop), drop * varying_sizes
        falling = still_counts * drop / step
        values = np.concatenate((shift + noise, shift - noise, step * still_sizes))
        return values, np.concatenate((np.full(2 * len(noise), 0.5), falling)) / units

    return falls


def _power_curve(rates: Floats, cases: int, repeats: int, alpha: float) -> Callable[[float], float]:
    require_count(cases=cases, repeats=repeats)
    require_probability(alpha=alpha)
    cases, repeats, mean = int(cases), int(repeats), float(rates.mean())
    distinct, counts = np.unique(rates, return_counts=True)
    before = binomial_pmf(repeats, distinct, repeats) * (counts / len(rates))[:, None]
    values = np.arange(-repeats, repeats + 1) / repeats
    position = np.subtract.outer(np.arange(repeats + 1), np.arange(repeats + 1)).ravel() + repeats

    def chance(drop: float) -> float:
        after = binomial_pmf(repeats, distinct * (1 - drop / mean if drop < mean else 0.0), repeats)
        chances = np.bincount(position, (before.T @ after).ravel()).astype(np.float64)
        return _chance_to_catch(values, chances, cases, alpha)

    return chance


def _chance_to_catch(falls: Floats, chances: Floats, units: int, alpha: float) -> float:
    """The power of the sign-flip test on `units` independent draws from this distribution of falls."""
    occurs = (falls != 0) & (chances > 1e-12)
    falls, chances = falls[occurs], chances[occurs]
    if not falls.size or 0.5**units > alpha:
        return 0.0
    sizes, move_rate = np.abs(falls), float(chances.sum())
    if sizes.min() == sizes.max() and units * move_rate <= EXACT_FLIPS:
        return _sign_test_power(units, move_rate, float(chances[falls > 0].sum()) / move_rate, alpha)
    # The test rejects when the total fall, less a continuity correction, exceeds z × √(sum of squares).
    squares = falls * falls
    sum_of_squares = units * float(chances @ squares)
    z = -normal_quantile(alpha)
    # A few large moves give lighter tails than the normal's (Cornish-Fisher).
    lumpiness = min(units * float(chances @ (squares * squares)) / sum_of_squares**2, -1 / math.log2(alpha))
    z -= (z**3 - 3 * z) / 12 * lumpiness
    excess = units * float(chances @ falls) - z * math.sqrt(sum_of_squares) - float(sizes.min())
    # A fall raises both sides of that comparison, so their variance is taken together.
    influence = falls - z * squares / (2 * math.sqrt(sum_of_squares))
    variance = units * float(chances @ (influence * influence) - (chances @ influence) ** 2)
    return normal_cdf(excess / math.sqrt(variance)) if variance > 0 else float(excess > 0)


def _sign_test_power(units: int, flip_rate: float, share_down: float, alpha: float) -> float:
    most = min(units, math.ceil(units * flip_rate + 6 * math.sqrt(units * flip_rate) + 6))
    flips = np.arange(most + 1)
    rejects = binomial_pmf(flips, 0.5, most).cumsum(axis=1) <= alpha
    given_flips = (binomial_pmf(flips, 1 - share_down, most) * rejects).sum(axis=1)
    return min(1.0, float(binomial_pmf(units, flip_rate, most) @ given_flips))


def _smallest(chance: Callable[[float], float], wanted: float, largest: float) -> float:
    """The drop at which `chance` reaches `wanted`, by bisection on a log scale."""
    if largest <= 0 or chance(largest) < wanted:
        return math.inf
    missed, caught = largest * 1e-12, largest
    while caught > missed * 1.0005:
        middle = math.sqrt(missed * caught)
        if chance(middle) >= wanted:
            caught = middle
        else:
            missed = middle
    return caught
