"""How unlikely a pattern is by chance, as the log of a p-value, which does not underflow."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.analysis.causes.contrast import Mask, Sample


def log_fisher(hits: int, moved: int, other_hits: int, others: int) -> float:
    """Fisher's exact test, one-sided, that the moved cases have the feature more often than the others."""
    if hits * others <= other_hits * moved:
        return 0.0
    matching = hits + other_hits
    first = _log_choose(moved, hits) + _log_choose(others, other_hits) - _log_choose(moved + others, matching)
    more = np.arange(hits, min(moved, matching))
    ratios = (moved - more) / (more + 1) * (matching - more) / (others - matching + more + 1)
    return first + math.log1p(ratios.cumprod().sum())


def log_sign_test(forward: int, back: int) -> float:
    """That more cases go forward than back."""
    if forward <= back:
        return 0.0
    fewer = np.arange(back, 0, -1)
    ratios = fewer / (forward + back - fewer + 1)
    return (
        _log_choose(forward + back, back)
        - (forward + back) * math.log(2)
        + math.log1p(ratios.cumprod().sum())
    )


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def fisher_log_p(sample: Sample, has: Mask, among: Mask | None = None) -> float:
    """Fisher's test on the sample, or on a part of it, with the cases of a group weighted down."""
    weights = sample.weights if among is None else sample.weights * among
    cells = np.bincount(2 * sample.moved + has, weights, minlength=4)
    other_misses, other_hits, misses, hits = map(round, cells.tolist())
    return log_fisher(hits, hits + misses, other_hits, other_hits + other_misses)


def log_likelihood_ratio(
    hits: NDArray[Any], matching: NDArray[Any], moved: float, cases: float
) -> NDArray[Any]:
    """The log likelihood ratio of many features at once: a quick way to choose those for the exact test."""

    def fit(count: Any, total: Any) -> Any:
        share = np.clip(count / np.maximum(total, 1e-9), 1e-6, 1 - 1e-6)
        return count * np.log(share) + (total - count) * np.log1p(-share)

    ratio = fit(hits, matching) + fit(moved - hits, cases - matching) - fit(moved, cases)
    return np.where(hits * cases > matching * moved, ratio, 0.0)
