"""How likely the test for a broad decline is to catch a fall in the pass rate, by the same model."""

import math
from itertools import product

import numpy as np

from ._distributions import normal_cdf, normal_quantile
from ._inputs import Floats
from .rate_model import RATES, PassCounts, RateModel

# More trials a side than this add little, since the test weighs cases and not trials.
_MOST_TRIALS = 20
_HALVINGS = 14


class DeclinePower:
    """For a suite of independent cases, in which every pass rate is multiplied by the same factor."""

    def __init__(self, model: RateModel, cases: int, trials: tuple[int, int], level: float) -> None:
        self._shares, self._cases = model.shares, cases
        self._trials = baseline, candidate = min(trials[0], _MOST_TRIALS), min(trials[1], _MOST_TRIALS)
        self._level, self._critical = level, normal_quantile(1 - level)
        outcomes = product(range(baseline + 1), range(candidate + 1))
        self._scores = np.array(
            [model.decline_score(PassCounts(b, baseline, c, candidate)) for b, c in outcomes]
        )
        self.pass_rate = float(model.shares @ RATES)

    def chance_to_catch(self, drop: float) -> float:
        """A normal approximation to the sign-flip test, which compares a sum with the root of its squares."""
        if 0.5**self._cases > self._level:
            return 0.0
        factor = max(0.0, 1 - drop / self.pass_rate)
        baseline, candidate = _binomial(self._trials[0], RATES), _binomial(self._trials[1], factor * RATES)
        chances = ((baseline * self._shares) @ candidate.T).ravel()
        square = float(chances @ self._scores**2)
        root = math.sqrt(self._cases * square)
        # Each case's part in "sum minus critical value times root", to the first order.
        parts = self._scores - self._critical * self._scores**2 / (2 * root)
        spread = math.sqrt(self._cases * max(float(chances @ parts**2 - (chances @ parts) ** 2), 1e-12))
        # The sum moves in steps, so it must be about half a step beyond the critical value.
        half_step = square / float(chances @ np.abs(self._scores)) / 2
        margin = self._cases * float(chances @ self._scores) - self._critical * root - half_step
        return normal_cdf(margin / spread)

    def smallest_drop(self, power: float = 0.8) -> float:
        """The fall that is caught with this chance. Infinity if even a fall to zero is not."""
        low, high = 0.0, self.pass_rate
        if self.chance_to_catch(high) < power:
            return math.inf
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.chance_to_catch(middle) < power else (low, middle)
        return high


def _binomial(trials: int, rates: Floats) -> Floats:
    """A row for each number of passes, and a column for each rate."""
    passes = np.arange(trials + 1)[:, None]
    ways = np.array([[math.comb(trials, count)] for count in range(trials + 1)])
    return np.asarray(ways * rates**passes * (1 - rates) ** (trials - passes))
