"""One-sided confidence bounds on how far paired values have changed. Each is wrong with chance `alpha`."""

import math

import numpy as np

from ._distributions import normal_quantile, t_quantile
from ._inputs import Floats, Labels, as_pairs, group_totals
from ._significance import sign_flip_p

_HALVINGS = 20


def rise(before: float, after: float) -> float:
    """As a share of `before`."""
    if before > 0:
        return after / before - 1
    return math.inf if after > before else 0.0


def least_rise_of_mean(before: Floats, after: Floats, alpha: float) -> float:
    """Student's t on the log of the ratio of the means, by the delta method."""
    old, new = float(before.mean()), float(after.mean())
    if len(before) < 2:
        return -math.inf
    if min(old, new) <= 0:
        return rise(old, new)
    error = float(np.std(after / new - before / old, ddof=1)) / math.sqrt(len(before))
    return rise(old, new * math.exp(-t_quantile(1 - alpha, len(before) - 1) * error))


def least_rise_of_quantile(before: Floats, after: Floats, share: float, alpha: float) -> float:
    """Compares a higher rank of `before` with a lower rank of `after`, and so assumes no distribution.

    As in McNemar's test, the ranks are uncertain by the root of the number of pairs in which only one value
    is above its side's quantile. So pairs that are slow on both sides add no noise.
    """
    if (last := len(before) - 1) < 1:
        return -math.inf
    split = np.count_nonzero((before > quantile(before, share)) != (after > quantile(after, share)))
    # Two more, since a small sample may have no such pair by luck.
    apart = min(1.0, normal_quantile(1 - alpha) * math.sqrt(split + 2) / last)
    higher = min(1.0, share + apart / 2)
    return rise(quantile(before, higher), quantile(after, max(0.0, higher - apart)))


def quantile(values: Floats, share: float) -> float:
    # numpy's own function imports its masked arrays, which takes longer than most gates do.
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def least_fall_of_mean(before: list[float], after: list[float], groups: Labels | None, alpha: float) -> float:
    """The largest margin that `paired_test` shows the fall to exceed, or -inf if it shows no fall."""
    pairs = as_pairs(before, after, groups)

    def exceeds(margin: float) -> bool:
        return sign_flip_p(group_totals(pairs.differences + margin, pairs.groups)) <= alpha

    if not exceeds(0.0):
        return -math.inf
    low, high = 0.0, -float(pairs.differences.mean())
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if exceeds(middle) else (low, middle)
    return low
