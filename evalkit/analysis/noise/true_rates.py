"""What each case's true pass rate may be. Six passes in six do not show that a case never fails.

The spread of rates over the suite is fitted first (empirical Bayes, on a grid). Where many cases are flaky,
one that passed every trial is likely to be flaky too; where none is, that is unlikely.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evalkit.analysis.noise.repeated import Repeated
from evalkit.records.cases import RISKS

Floats = NDArray[np.float64]

_LOWER_HALF = np.array([0, 0.02, 0.06, 0.12, 0.2, 0.3, 0.4])
RATES = np.concatenate((_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]))
_WIDTHS = np.gradient(RATES)[1:-1]
# Before any trial, a case is as likely to be steady as not, and if not, any rate is as likely as another.
_FIRST_GUESS = np.concatenate(([1 / 4], _WIDTHS / _WIDTHS.sum() / 2, [1 / 4]))
# In cases: the weight of that guess in the suite's fit, and of the suite's fit in each risk tier's.
_GUESS_WEIGHT, _SUITE_WEIGHT = 1, 20
_ROUNDS = 300


class TrueRates:
    def __init__(self, cases: Sequence[Repeated]) -> None:
        counts = np.array([(RISKS.index(case.case.tier), case.passes, len(case.trials)) for case in cases])
        kinds, kind_of, sizes = np.unique(counts, axis=0, return_inverse=True, return_counts=True)
        tiers, passes, trials = kinds.T[:, :, None]
        # Scaled by the best fit before the power is taken, or thousands of trials would round to nothing.
        per_trial = RATES ** (passes / trials) * (1 - RATES) ** (1 - passes / trials)
        likelihood = (per_trial / per_trial.max(axis=1, keepdims=True)) ** trials
        suite = _fit(likelihood, sizes, _FIRST_GUESS * _GUESS_WEIGHT)
        by_tier = np.array(
            [_fit(likelihood, sizes * (tiers[:, 0] == n), suite * _SUITE_WEIGHT) for n in range(len(RISKS))]
        )
        # A row for each case: the chance of each of RATES.
        self.chances = _normalised(likelihood * by_tier[tiers[:, 0]])[kind_of.ravel()]
        self.chances[[not case.can_fail for case in cases]] = RATES == 1

    def draw(self, random: np.random.Generator) -> Floats:
        """One rate for each case."""
        below = self.chances.cumsum(axis=1)[:, :-1] < random.random((len(self.chances), 1))
        return np.asarray(RATES[below.sum(axis=1)])

    def typical(self, size: int = 2000) -> Floats:
        """Rates in the proportions that the suite has them."""
        return np.repeat(RATES, np.round(self.chances.mean(axis=0) * size).astype(int))


def _fit(likelihood: Floats, sizes: NDArray[np.intp], prior: Floats) -> Floats:
    """The share of cases at each rate, by expectation-maximisation."""
    shares = _normalised(prior)
    for _ in range(_ROUNDS):
        shares = _normalised(sizes @ _normalised(likelihood * shares) + prior)
    return shares


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
