"""Unbiased estimates of what k trials of a case would give, from the trials that it has."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import Floats, as_values, require_count, require_same_length


def pass_at_k(passes: ArrayLike, trials: ArrayLike, k: int) -> float:
    """Estimate pass@k, the chance that at least one of k trials passes.

    Args:
        passes: How many trials passed, for each case.
        trials: How many trials each case has, or one number for all.
        k: At most the fewest trials of any case.

    Returns:
        The chance, averaged over cases.

    Example:
        >>> from evalkit import stats
        >>> stats.pass_at_k([2, 0], trials=4, k=3)
        0.5
    """
    passed, tried = _counts(passes, trials, k)
    return 1 - _all_among(tried - passed, tried, k)


def pass_power_k(passes: ArrayLike, trials: ArrayLike, k: int) -> float:
    """Estimate pass^k, the chance that all of k trials pass.

    Args:
        passes: How many trials passed, for each case.
        trials: How many trials each case has, or one number for all.
        k: At most the fewest trials of any case.

    Returns:
        The chance, averaged over cases.

    Example:
        >>> from evalkit import stats
        >>> stats.pass_power_k([4, 3], trials=4, k=2)
        0.75
    """
    return _all_among(*_counts(passes, trials, k), k)


def _all_among(chosen: Floats, trials: Floats, k: int) -> float:
    """The mean chance that k trials, drawn without replacement, are all among the chosen ones."""
    chances = math.prod(np.maximum(chosen - drawn, 0) / (trials - drawn) for drawn in range(k))
    return float(np.mean(chances))


def _counts(passes: ArrayLike, trials: ArrayLike, k: int) -> tuple[Floats, Floats]:
    require_count(k=k)
    passed = as_values(passes, "passes")
    tried = as_values(np.full(len(passed), trials) if np.ndim(trials) == 0 else trials, "trials")
    require_same_length(passes=len(passed), trials=len(tried))
    if ((passed < 0) | (passed > tried) | (passed % 1 != 0) | (tried % 1 != 0)).any():
        raise ValueError("passes and trials must be whole numbers, with passes between 0 and trials")
    if tried.min() < k:
        raise ValueError(f"k is {k}, but a case has only {tried.min():.0f} trials")
    return passed, tried
