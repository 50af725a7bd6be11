"""How unlikely a pattern is by chance, as the log of a p-value, which does not underflow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.analysis.causes.contrast import Mask, Sample
from evalkit.stats.exact_tests import log_fisher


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
