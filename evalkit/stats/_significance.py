"""P-values for paired cases, and their correction for many tests at once.

`paired_test` is a one-sided sign-flip test. It is exact for pass/fail flips and for up to 20 moved cases.
Beyond that, the ten largest moves are enumerated and the rest are taken as normal. With a `margin` it is
approximate, and cautious when the flips go one way.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import Floats, Labels, as_pairs, as_shares, group_totals
from .exact_tests import sign_test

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
    """Test whether the candidate's mean is below the baseline's by more than `margin`.

    It is a sign-flip test. On pass/fail data that is the exact sign test.

    Args:
        baseline: One value for each case.
        candidate: One value for each case, in the same order.
        groups: A label for each case. Cases with the same label count as one unit of evidence.
        margin: A fall that is allowed.
        seed: Has no effect, since the sign patterns are summed and not sampled.

    Returns:
        The one-sided p-value.

    Example:
        >>> from evalkit import stats
        >>> round(stats.paired_test([1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 0, 1]), 3)
        0.031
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
        return sign_test(int(np.count_nonzero(moves < 0)), int(np.count_nonzero(moves > 0)))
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


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """Adjust p-values for the number of tests, by Benjamini and Hochberg's method.

    Args:
        p_values: One for each test.

    Returns:
        For each p-value, the lowest false discovery rate at which it counts as a discovery.

    Example:
        >>> from evalkit import stats
        >>> stats.benjamini_hochberg([0.01, 0.5]).tolist()
        [0.02, 0.5]
    """
    values = as_shares(p_values, "p_values")
    descending = np.argsort(values)[::-1]
    q_values = np.empty_like(values)
    ranks = np.arange(len(values), 0, -1)
    q_values[descending] = np.minimum.accumulate(values[descending] * (len(values) / ranks))
    return q_values
