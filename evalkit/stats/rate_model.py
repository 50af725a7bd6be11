"""The model behind every pass/fail verdict.

Each case has a true pass rate, drawn from a distribution that is fitted to the suite. A change leaves that
rate alone, or multiplies it by a factor. Everything here is computed from counts, on a grid of rates.

Trials are independent, given the case's rate. The distribution *G* lies on a grid of 21 points, which is
finest near 0 and 1.

*G* is fitted to all of the run's trials by expectation-maximisation, as a mixture of unchanged, regressed and
fixed cases, so that real changes are not taken for noise. The high-risk cases get their own *G*, shrunk
towards the suite's by the weight of 20 cases. Tests mix in 8% of a uniform distribution, so that one flaky
case in a steady suite stays plausible.

Trials that depend on each other, as behind a cache, look steadier than they are. Cases are independent unless
they share a `group`, or are copies: the same input, expectations and risk, and all regressed.
"""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._distributions import log_choose
from ._inputs import Floats

Ints = NDArray[np.int64]

# The grid is finest at its ends, where most real cases are. They stand for "never" and "always".
_LOW_RATES = np.array([1e-5, 0.004, 0.012, 0.027, 0.055, 0.1, 0.17, 0.25, 0.33, 0.42])
RATES = np.concatenate((_LOW_RATES, [0.5], 1 - _LOW_RATES[::-1]))
_EVEN = np.gradient(RATES) / np.gradient(RATES).sum()
# The distribution before any trial: Beta(1/2, 1/2) for half of the cases, and "never" or "always" otherwise.
_ARCSINE = _EVEN / np.sqrt(np.maximum(RATES * (1 - RATES), 0.002))
FIRST_GUESS = _ARCSINE / _ARCSINE.sum() / 2 + np.isin(RATES, RATES[[0, -1]]) / 4
# A fit always keeps this share of evenly spread rates, so that one flaky case in a steady suite is plausible.
_EVEN_SHARE = 0.08
_FITTING_STEPS = 40

# What a regression multiplies a case's rate by, and the prior weight of each factor.
_FACTORS = np.array([1e-5, 0.25, 0.5, 0.7, 0.85])
_FACTOR_WEIGHTS = np.array([0.5, 0.15, 0.347, 0.0027, 0.0003])
# A regression is looked for mainly in cases that were reliable: 0.53 at a rate of 0.9, and 0.02 at 0.5.
_RELIABILITY = RATES**6
# A broad decline lowers most rates a little, and breaks a few cases. This only weights an exact test.
_BROAD_FACTORS, _BROAD_WEIGHTS = np.array([1e-5, 0.9]), np.array([0.02, 0.98])


class PassCounts(NamedTuple):
    baseline_passes: int
    baseline_trials: int
    candidate_passes: int
    candidate_trials: int

    def mirrored(self) -> "PassCounts":
        """With the sides swapped, a fix looks like a regression."""
        return PassCounts(*self[2:], *self[:2])

    @property
    def is_total_fall(self) -> bool:
        """Whether the baseline passed every trial and the candidate none."""
        return self.baseline_passes == self.baseline_trials > 0 and self.candidate_passes == 0

    @property
    def fell(self) -> bool:
        """Whether the candidate passed a smaller share of its trials."""
        return self.candidate_passes * self.baseline_trials < self.baseline_passes * self.candidate_trials

    @property
    def baseline_varies(self) -> bool:
        """Whether the baseline has both passed and failed, which only noise explains."""
        return 0 < self.baseline_passes < self.baseline_trials


class RateModel:
    """A distribution of true pass rates, and what it makes of one case's counts."""

    def __init__(self, shares: Floats = FIRST_GUESS) -> None:
        # The share of cases at each of RATES.
        self.shares = shares
        self._prior = (1 - _EVEN_SHARE) * shares + _EVEN_SHARE * _EVEN
        # Most cases of a suite have the same few counts.
        self.regression_evidence = cache(self._regression_evidence)
        self.learns_more_from_baseline = cache(self._learns_more_from_baseline)
        self.decline_scores = cache(self._decline_scores)

    def fitted(self, cases: Iterable[PassCounts], weight: float) -> "RateModel":
        """Fits the distribution by expectation-maximisation, with this model counting as `weight` cases.

        The shares of regressed and fixed cases are fitted too, so that real changes are not taken for noise.
        """
        tally = Counter(cases)
        if not tally:
            return self
        sizes = np.array(list(tally.values()), dtype=float)
        # By counts, by what happened (nothing, a regression, a fix) and by the baseline's rate.
        likelihood = np.array([_likelihood_by_change(counts) for counts in tally])
        flat = likelihood.reshape(len(tally), -1)
        # Changes start out rare, so flips both ways are put down to noise until re-runs say otherwise.
        changes, shares = np.array([0.98, 0.01, 0.01]), self.shares
        first_changes = 20 * changes
        for _ in range(_FITTING_STEPS):
            prior = np.outer(changes, shares).ravel()
            expected = (prior * ((sizes / (flat @ prior)) @ flat)).reshape(3, -1)
            changes = _normalised(expected.sum(axis=1) + first_changes)
            shares = _normalised(expected.sum(axis=0) + weight * self.shares)
        return RateModel(shares)

    def posterior(self, passes: int, trials: int) -> Floats:
        """The chance of each of RATES, for a case with these trials of one system."""
        return _normalised(self.shares * _scaled_exp(_log_likelihood(passes, trials, RATES)))

    def _regression_evidence(self, counts: PassCounts) -> float:
        """The Bayes factor: how many times likelier the counts are after a regression than with no change."""
        unchanged, regressed = self._joint(counts)
        return float(regressed.sum() / max(unchanged.sum(), 1e-300))

    def _learns_more_from_baseline(self, counts: PassCounts) -> bool:
        """Whether the two explanations disagree more about the baseline's next trial than the candidate's."""
        unchanged, regressed = (_normalised(joint + 1e-300) for joint in self._joint(counts))
        if_unchanged = float(unchanged @ RATES)
        baseline = float(regressed.sum(axis=0) @ RATES)
        candidate = float((regressed * np.outer(_FACTORS, RATES)).sum())
        return _distance(if_unchanged, baseline) > _distance(if_unchanged, candidate)

    def decline_score(self, counts: PassCounts, is_symmetric: bool = False) -> float:
        """The log of how much likelier the counts are in a broad decline than in a broad rise.

        It is centred, so that its mean is zero for an unchanged case whether or not the fit is right. That
        is not needed if the trials were chosen by a rule that treats the sides alike (`is_symmetric`).
        """
        passes = counts.baseline_passes + counts.candidate_passes
        scores, centre = self.decline_scores(passes, counts.baseline_trials, counts.candidate_trials)
        return scores[counts.candidate_passes] - (0.0 if is_symmetric else centre)

    def _decline_scores(
        self, passes: int, baseline_trials: int, candidate_trials: int
    ) -> tuple[dict[int, float], float]:
        """The score for each share of the passes that the candidate may have, and its mean by chance."""
        own = np.arange(max(0, passes - baseline_trials), min(passes, candidate_trials) + 1)
        baseline, candidate = (passes - own, baseline_trials), (own, candidate_trials)
        scores = self._log_chance_in_decline(*baseline, *candidate)
        scores -= self._log_chance_in_decline(*candidate, *baseline)
        ways = [
            log_choose(candidate_trials, n) + log_choose(baseline_trials, passes - n) for n in own.tolist()
        ]
        centre = _normalised(_scaled_exp(np.array(ways))) @ scores
        # Rounded, so that a score that is zero by symmetry is not counted as a move.
        return dict(zip(own.tolist(), scores.round(9).tolist(), strict=True)), round(float(centre), 9)

    def _log_chance_in_decline(
        self, before: Ints, before_trials: int, after: Ints, after_trials: int
    ) -> Floats:
        """For each pair of pass counts."""
        logs = (
            np.log(np.outer(_BROAD_WEIGHTS, self._prior))
            + _log_likelihood(before[:, None, None], before_trials, RATES)
            + _log_likelihood(after[:, None, None], after_trials, np.outer(_BROAD_FACTORS, RATES))
        )
        return np.asarray(np.logaddexp.reduce(logs.reshape(len(before), -1), axis=1))

    def _joint(self, counts: PassCounts) -> tuple[Floats, Floats]:
        """Prior times likelihood: by rate with no change, and by factor and rate after a regression."""
        unchanged, regressed, _ = _likelihoods(counts)
        return self._prior * unchanged, self._prior * _RELIABILITY * regressed


@lru_cache(maxsize=65536)
def _likelihoods(counts: PassCounts) -> tuple[Floats, Floats, Floats]:
    """With no change, after a regression and after a fix. All three are scaled alike, to avoid underflow."""
    candidate_rates = np.vstack((RATES, np.outer(_FACTORS, RATES), 1 - np.outer(_FACTORS, 1 - RATES)))
    scaled = _scaled_exp(
        _log_likelihood(counts.baseline_passes, counts.baseline_trials, RATES)
        + _log_likelihood(counts.candidate_passes, counts.candidate_trials, candidate_rates)
    )
    regressed, fixed = np.split(scaled[1:], 2)
    return scaled[0], regressed * _FACTOR_WEIGHTS[:, None], fixed * _FACTOR_WEIGHTS[:, None]


@lru_cache(maxsize=65536)
def _likelihood_by_change(counts: PassCounts) -> Floats:
    unchanged, regressed, fixed = _likelihoods(counts)
    return np.array([unchanged, regressed.sum(axis=0), fixed.sum(axis=0)])


def _log_likelihood(passes: int | Ints, trials: int, rates: Floats) -> Floats:
    return np.asarray(passes * np.log(rates) + (trials - passes) * np.log1p(-rates))


def _scaled_exp(logs: Floats) -> Floats:
    return np.asarray(np.exp(logs - logs.max()))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())


def _distance(one: float, other: float) -> float:
    """Hellinger's distance between two chances of passing, squared."""
    return 1 - math.sqrt(one * other) - math.sqrt((1 - one) * (1 - other))
