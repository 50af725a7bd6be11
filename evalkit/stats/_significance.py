"""P-values: for paired cases, for one case's counts, and for many tests at once."""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ._distributions import fair_coin_cdf
from ._inputs import Floats, Labels, as_pairs, as_shares, group_totals

# Every pattern of signs is listed for this many of the largest moves, and for the others if they are as few.
LISTED_MOVES = 10


def paired_test(
    baseline: ArrayLike,
    candidate: ArrayLike,
    *,
    groups: Labels | None = None,
    margin: float = 0.0,
    seed: int = 0,
) -> float:
    """One-sided p-value that the candidate's mean is below the baseline's by more than `margin`.

    A sign-flip test over cases, or over `groups`; on pass/fail data it is the exact sign test.
    The sign patterns are summed over, not sampled, so every `seed` gives the same answer.
    """
    if not math.isfinite(margin):
        raise ValueError(f"margin must be a finite number, not {margin}")
    pairs = as_pairs(baseline, candidate, groups)
    shifted = pairs.differences + margin
    shifted[np.abs(shifted) <= 1e-9 * abs(margin)] = 0.0
    return sign_flip_p(group_totals(shifted, pairs.groups))


def sign_flip_p(moves: Floats) -> float:
    """The chance of a total this low or lower, were each move as likely to go up as down."""
    sizes = np.abs(moves[moves != 0])
    if not sizes.size:
        return 1.0
    sizes.sort()
    rounding = 1e-9 * float(sizes[-1])
    if sizes[-1] - sizes[0] <= rounding:
        return fair_coin_cdf(int(np.count_nonzero(moves > 0)), len(sizes))
    small, large = sizes[:-LISTED_MOVES], sizes[-LISTED_MOVES:]
    left_for_small = moves.sum() + rounding - _signed_sums(large)
    if len(small) <= LISTED_MOVES:
        as_low = np.searchsorted(np.sort(_signed_sums(small)), left_for_small, side="right")
        return float(as_low.sum() / 2 ** len(sizes))
    # Many small moves sum to a bell curve. The smallest is the continuity correction for values on a grid.
    distances = -(left_for_small + small[0]) / math.sqrt(2 * np.square(small).sum())
    return sum(map(math.erfc, distances.tolist())) / (2 * len(distances))


def _signed_sums(sizes: Floats) -> Floats:
    return _sign_patterns(len(sizes)) @ sizes


@cache
def _sign_patterns(length: int) -> Floats:
    bits = (np.arange(2**length)[:, None] >> np.arange(length)) & 1
    return np.where(bits, 1.0, -1.0)


@lru_cache(maxsize=65536)
def count_test(
    baseline_passes: int, baseline_trials: int, candidate_passes: int, candidate_trials: int
) -> float:
    """Fisher's exact one-sided p-value that one case's candidate passes less often than its baseline."""
    if not (0 <= baseline_passes <= baseline_trials and 0 <= candidate_passes <= candidate_trials):
        raise ValueError(
            f"passes must lie between 0 and trials, not {baseline_passes} of {baseline_trials} "
            f"and {candidate_passes} of {candidate_trials}"
        )
    passes = baseline_passes + candidate_passes
    as_few = sum(
        math.comb(candidate_trials, count) * math.comb(baseline_trials, passes - count)
        for count in range(candidate_passes + 1)
    )
    return as_few / math.comb(baseline_trials + candidate_trials, passes)


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """For each p-value, the lowest false discovery rate at which it counts as a discovery."""
    values = as_shares(p_values, "p_values")
    descending = np.argsort(values)[::-1]
    q_values = np.empty_like(values)
    ranks = np.arange(len(values), 0, -1)
    q_values[descending] = np.minimum.accumulate(values[descending] * (len(values) / ranks))
    return q_values
