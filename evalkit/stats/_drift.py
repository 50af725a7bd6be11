"""An exact test of whether new trials are like earlier trials of the same cases."""

from collections.abc import Iterable, Sequence

import numpy as np


def rank_shift(cases: Iterable[Sequence[float]]) -> float:
    """Test whether each case's first value tends to be higher, or lower, than its other values.

    If nothing has changed, the first value is equally likely to have any rank within its case. The p-value
    is that of the sum of those ranks (a stratified Wilcoxon test), so it holds for any mix of cases.

    Args:
        cases: For each case, the new value and then the earlier ones.

    Returns:
        The two-sided p-value.

    Example:
        >>> from evalkit import stats
        >>> round(stats.rank_shift([[0, 1, 1, 1], [0, 1, 1, 1], [1, 1]]), 3)
        0.125
    """
    chances, observed = np.ones(1), 0
    for case in cases:
        if len(set(case)) < 2:
            continue
        # Twice the mid-rank, less one, which is a whole number.
        ordered = np.sort(case)
        ranks = np.searchsorted(ordered, case, "left") + np.searchsorted(ordered, case, "right")
        chances = np.convolve(chances, np.bincount(ranks) / len(case))
        observed += int(ranks[0])
    return min(1.0, 2 * float(min(chances[: observed + 1].sum(), chances[observed:].sum())))
