"""Exact tests on counts: Fisher's test, the sign test and the binomial test.

Those named `log_` return the log of the p-value, which does not underflow on thousands of cases. They only
rank and filter patterns, so they return 0 at once if the counts do not lean the way that is tested.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ._distributions import log_binomial_tail, log_choose


@lru_cache(maxsize=65536)
def count_test(
    baseline_passes: int, baseline_trials: int, candidate_passes: int, candidate_trials: int
) -> float:
    """Test whether the candidate passes one case less often than the baseline, by Fisher's exact test.

    Args:
        baseline_passes: How many of the baseline's trials passed.
        baseline_trials: How many trials the baseline has.
        candidate_passes: How many of the candidate's trials passed.
        candidate_trials: How many trials the candidate has.

    Returns:
        The one-sided p-value.

    Example:
        >>> from evalkit import stats
        >>> stats.count_test(3, 3, 0, 3)
        0.05
    """
    if not (0 <= baseline_passes <= baseline_trials and 0 <= candidate_passes <= candidate_trials):
        raise ValueError(
            f"passes must lie between 0 and trials, not {baseline_passes} of {baseline_trials} "
            f"and {candidate_passes} of {candidate_trials}"
        )
    # In whole numbers, so that a p-value that equals its level is not rounded to either side of it.
    passes = baseline_passes + candidate_passes
    as_few = sum(
        math.comb(candidate_trials, count) * math.comb(baseline_trials, passes - count)
        for count in range(candidate_passes + 1)
    )
    return as_few / math.comb(baseline_trials + candidate_trials, passes)


def log_fisher(hits: int, cases: int, other_hits: int, other_cases: int) -> float:
    """`count_test` for large counts: that the first cases have a higher share of hits than the others."""
    if hits * other_cases <= other_hits * cases:
        return 0.0
    all_hits = hits + other_hits
    first = (
        log_choose(cases, hits)
        + log_choose(other_cases, other_hits)
        - log_choose(cases + other_cases, all_hits)
    )
    more = np.arange(hits, min(cases, all_hits))
    ratios = (cases - more) / (more + 1) * (all_hits - more) / (other_cases - all_hits + more + 1)
    return first + math.log1p(ratios.cumprod().sum())


def two_sided_fisher(hits: int, cases: int, other_hits: int, other_cases: int) -> float:
    """The p-value that the two shares of hits differ."""
    # Imported here because `evalkit gate` never needs it, and must start quickly.
    from scipy.stats import fisher_exact

    table = np.array([[hits, cases - hits], [other_hits, other_cases - other_hits]])
    return float(fisher_exact(table).pvalue)


def sign_test(forward: int, back: int) -> float:
    """The one-sided p-value that more cases move forward than back."""
    return math.exp(log_binomial_tail(forward, forward + back, 0.5))


def log_sign_test(forward: int, back: int) -> float:
    return log_binomial_tail(forward, forward + back, 0.5) if forward > back else 0.0


def paired_rise(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> float:
    """The p-value that an event is more common after than before, on the same cases."""
    return sign_test(int((after & ~before).sum()), int((before & ~after).sum()))


def unpaired_rise(before: int, of_before: int, after: int, of_after: int) -> float:
    """The same for separate groups: does the second have more of the events than its size explains?"""
    events, share = before + after, of_after / max(1, of_before + of_after)
    if after <= events * share:
        return 1.0
    return math.exp(log_binomial_tail(after, events, share))
