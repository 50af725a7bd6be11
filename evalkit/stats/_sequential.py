"""Compares two rates in a way that stays valid however often it is looked at.

The evidence is the wealth of a gambler who bets on every canary request and hedges on every baseline
request. If the baseline's rate is p and the canary's lies on the wrong side of a line through p, no bet
gains on average, so by Ville's inequality the wealth ever reaches 1/alpha with a chance of at most alpha.
The hedge cancels nearly all that depends on the unknown p; what is left is settled by taking the least
wealth over a confidence sequence for p. The hedge is sized by the traffic split, so the guarantee is exact
for a steady split.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

# The wealth is spread over stakes, mostly on those that suit a rate that has doubled or tripled.
_STAKES = 1.3 * 2.0 ** np.arange(-9, 4.5, 0.5)
_SPREAD = (1 + np.log(_STAKES / 1.3) ** 2) ** -1.5
_LOG_WEIGHTS = np.log(_SPREAD / _SPREAD.sum())
# The part of alpha that pays for not knowing the baseline's rate.
_FOR_BASELINE = 0.02
_HALVINGS = 24


class Rate(NamedTuple):
    """How often something happened.

    Attributes:
        events: How many times. It may have a fraction, as when it is interpolated from a histogram.
        total: Out of how many requests.

    Example:
        >>> from evalkit import stats
        >>> stats.Rate(5, 200).share
        0.025
    """

    events: float
    total: float

    @property
    def share(self) -> float | None:
        """`events / total`, or None if there were no requests.

        Example:
            >>> evalkit.stats.Rate(5, 200).share
            0.025
        """
        return self.events / self.total if self.total else None


def rate_evidence(
    baseline: Rate,
    candidate: Rate,
    claim: Literal["above", "below"],
    alpha: float,
    margin: float = 0.0,
    relative: float = 0.0,
) -> float:
    """Test whether the candidate's rate is above, or below, `baseline * (1 + relative) + margin`.

    The test stays valid however often it is repeated as the counts grow.

    Args:
        baseline: The baseline's counts so far.
        candidate: The candidate's counts so far.
        claim: "above" or "below".
        alpha: The highest allowed chance of ever accepting a false claim.
        margin: An allowed difference between the rates.
        relative: An allowed difference as a share of the baseline's rate.

    Returns:
        The evidence on a log scale, from 0 up. Accept the claim once it reaches 1.

    Example:
        >>> from evalkit import stats
        >>> stats.rate_evidence(stats.Rate(10, 1000), stats.Rate(80, 1000), "above", alpha=0.05) >= 1
        True
    """
    if not (baseline.total and candidate.total):
        return 0.0
    sign, slope = (1 if claim == "above" else -1), 1 + relative
    on_candidate = baseline.total / (baseline.total + candidate.total)
    on_baseline = slope * (1 - on_candidate)
    # Shrunk so that one event, on the side where events lose, cannot cost everything.
    stakes = sign * _STAKES / (1 + _STAKES * (on_baseline if sign > 0 else on_candidate))
    # Each stake's log wealth is concave in the baseline's rate, so it is least at an end of the range.
    ends = np.array(_plausible(baseline, alpha * _FOR_BASELINE))[:, None]
    wealth = _log_wealth(candidate, slope * ends + margin, stakes * on_candidate)
    wealth += _log_wealth(baseline, ends, -stakes * on_baseline)
    mixed = float(np.logaddexp.reduce(wealth.min(axis=0) + _LOG_WEIGHTS))
    return max(0.0, mixed / -math.log(alpha * (1 - _FOR_BASELINE)))


def rate_difference(baseline: Rate, candidate: Rate, alpha: float = 0.05) -> tuple[float, float]:
    """Bound the candidate's rate minus the baseline's, validly however often the counts are looked at.

    Args:
        baseline: The baseline's counts so far.
        candidate: The candidate's counts so far.
        alpha: The highest allowed chance that the bounds ever exclude the true difference.

    Returns:
        The lower and the upper bound.

    Example:
        >>> from evalkit import stats
        >>> low, high = stats.rate_difference(stats.Rate(10, 1000), stats.Rate(80, 1000))
        >>> 0 < low < 0.07 < high
        True
    """
    seen = (candidate.share or 0.0) - (baseline.share or 0.0)

    def end(claim: Literal["above", "below"], excluded: float) -> float:
        return _boundary(
            seen, excluded, lambda margin: rate_evidence(baseline, candidate, claim, alpha / 2, margin) >= 1
        )

    return end("above", -1.0), end("below", 1.0)


def _log_wealth(rate: Rate, mean: np.ndarray, stakes: np.ndarray) -> np.ndarray:
    """After staking on each request that it is an event. A stake that could run into debt gets nothing."""
    on_event, on_other = 1 + stakes * (1 - mean), 1 - stakes * mean
    with np.errstate(divide="ignore", invalid="ignore"):
        wealth = rate.events * np.log(on_event) + (rate.total - rate.events) * np.log(on_other)
    return np.where((on_event > 0) & (on_other > 0), wealth, -np.inf)


def _plausible(rate: Rate, alpha: float) -> tuple[float, float]:
    """Robbins's confidence sequence for one rate, from a uniform mixture."""
    events, others = rate.events, rate.total - rate.events
    least = math.lgamma(events + 1) + math.lgamma(others + 1) - math.lgamma(rate.total + 2) + math.log(alpha)

    def is_excluded(share: float) -> bool:
        return events * math.log(share) + others * math.log1p(-share) < least

    estimate = (events + 0.5) / (rate.total + 1)
    return _boundary(estimate, 0.0, is_excluded), _boundary(estimate, 1.0, is_excluded)


def _boundary(included: float, excluded: float, is_excluded: Callable[[float], bool]) -> float:
    """The excluded value that is nearest to the included one, by bisection."""
    for _ in range(_HALVINGS):
        middle = (included + excluded) / 2
        if is_excluded(middle):
            excluded = middle
        else:
            included = middle
    return excluded
