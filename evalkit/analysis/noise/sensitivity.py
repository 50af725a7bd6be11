"""How likely each gate is to catch a drop, in a suite of any size with cases like the measured ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

from scipy.special import betainc, betaincinv

from evalkit import stats
from evalkit.stats.decline_power import DeclinePower
from evalkit.stats.rate_model import RateModel
from evalkit.verdict.movement.broad_decline import power_of_test


@dataclass(frozen=True)
class PassRateSensitivity:
    """Of the test for a broad decline."""

    # A pass rate is read in points of its own.
    scale: ClassVar[None] = None
    is_deterministic: ClassVar[bool] = False
    model: RateModel
    false_alarm_rate: float
    # The re-runs that a release with this many cases may make.
    rerun_budget: Callable[[int], int]
    # Cases of one group count as one. This is the number of groups and other cases, over that of all cases.
    independent_share: float

    def smallest_drop(self, cases: int, repeats: int, power: float) -> float:
        return self._test(cases, repeats).smallest_drop(power)

    def power(self, cases: int, repeats: int, drop: float) -> float:
        return self._test(cases, repeats).chance_to_catch(drop)

    def _test(self, cases: int, repeats: int) -> DeclinePower:
        units = max(1, round(cases * self.independent_share))
        reruns = self.rerun_budget(cases) / cases
        return power_of_test(self.model, units, (repeats, repeats), self.false_alarm_rate, reruns)


@dataclass(frozen=True)
class DeterministicSensitivity:
    """Of the same test where no case varies. A drop then breaks whole cases, and repeats show nothing new."""

    scale: ClassVar[None] = None
    is_deterministic: ClassVar[bool] = True
    pass_rate: float
    false_alarm_rate: float
    independent_share: float

    def smallest_drop(self, cases: int, repeats: int, power: float) -> float:
        broken, others = self._needed(cases)
        drop = float(betaincinv(broken, others + 1, power)) if others >= 0 else math.inf
        return drop if drop <= self.pass_rate else math.inf

    def power(self, cases: int, repeats: int, drop: float) -> float:
        """The binomial chance that enough cases break."""
        broken, others = self._needed(cases)
        return float(betainc(broken, others + 1, min(max(drop, 0), self.pass_rate))) if others >= 0 else 0.0

    def _needed(self, cases: int) -> tuple[int, int]:
        """How many cases must break, with none fixed, for the sign test; and how many that leaves."""
        broken = math.ceil(-math.log2(self.false_alarm_rate))
        return broken, round(cases * self.independent_share) - broken


@dataclass(frozen=True)
class ScoreSensitivity:
    """Of a score's noise gate, in a release that takes its noise from a noise run."""

    # The score's range.
    scale: float
    noise: stats.Noise
    # The cases times the repeats that `noise` is for.
    trials: int
    # The fall that the gate allows beside noise.
    margin: float
    false_alarm_rate: float

    @property
    def is_deterministic(self) -> bool:
        return not self.noise.sd

    def smallest_drop(self, cases: int, repeats: int, power: float) -> float:
        band, sd = self._noise(cases * repeats)
        return self.margin + band + NormalDist().inv_cdf(power) * sd

    def power(self, cases: int, repeats: int, drop: float) -> float:
        band, sd = self._noise(cases * repeats)
        beyond = drop - self.margin - band
        return NormalDist().cdf(beyond / sd) if sd else float(beyond > 0)

    def _noise(self, trials: int) -> tuple[float, float]:
        factor = math.sqrt(self.trials / trials)
        return self.noise.band * factor, self.noise.sd * factor


Sensitivity = PassRateSensitivity | DeterministicSensitivity | ScoreSensitivity
