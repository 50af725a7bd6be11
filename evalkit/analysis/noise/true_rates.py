"""What each case's true pass rate may be. Six passes in six do not show that a case never fails.

The verdict's own model is fitted to the trials. Where many cases are flaky, one that passed every trial is
likely to be flaky too; where none is, that is unlikely.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evalkit.analysis.noise.repeated import Repeated
from evalkit.stats.rate_model import RATES, PassCounts
from evalkit.verdict.movement.regression_test import fit_models

Floats = NDArray[np.float64]


class TrueRates:
    def __init__(self, cases: Sequence[Repeated]) -> None:
        counts = [(case.case.tier, PassCounts(case.passes, len(case.trials), 0, 0)) for case in cases]
        models = fit_models(counts)
        # That of the whole suite.
        self.model = models["medium"]
        posteriors = {(tier, found): models[tier].posterior(*found[:2]) for tier, found in set(counts)}
        # A row for each case: the chance of each of RATES.
        self.chances = np.array([posteriors[case] for case in counts])
        self.chances[[not case.can_fail for case in cases]] = RATES.max() == RATES

    def draw(self, random: np.random.Generator) -> Floats:
        """One rate for each case."""
        below = self.chances.cumsum(axis=1)[:, :-1] < random.random((len(self.chances), 1))
        return np.asarray(RATES[below.sum(axis=1)].round(4))

    def typical(self, size: int = 2000) -> Floats:
        """Rates in the proportions that the suite has them."""
        return np.repeat(RATES.round(4), np.round(self.chances.mean(axis=0) * size).astype(int))
