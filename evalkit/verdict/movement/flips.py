"""Weighs the cases that flipped in too few trials to confirm. Flips the other way measure the noise.

With one recorded trial on each side, nothing confirms that a case went from pass to fail. Flips in the other
direction measure the noise.

- If there are none, or one against several, and the baseline never varies, the case counts against its limit
  and can block. The same holds if they are too few to explain this tier's flips, by a binomial test at
  `false_alarm_rate`.
- If there are about as many, the case stays `regressed` in the counts but gives `review`, and the gate lists
  the cases to run again.

In a run that can call both sides, a flip that is left unconfirmed is `suspect`, unless the run shows no noise
or has five times as many falls as rises. With `confirm: false`, every flip of such a run counts against its
limit.
"""

from collections.abc import Collection
from typing import NamedTuple

from evalkit.records.results import CaseResult
from evalkit.stats.exact_tests import sign_test, unpaired_rise
from evalkit.stats.rate_model import PassCounts

# Falls must outnumber rises this many times before each one is taken as real: four in five then are.
_LOPSIDED = 5


class Flips(NamedTuple):
    level: float
    cases: int
    # The cases that the baseline always passed and the candidate never did.
    falls: int
    # Those that did the reverse, and are not confirmed as fixed.
    rises: int
    # Whether the baseline both passed and failed any case.
    some_vary: bool

    @classmethod
    def of(cls, results: Collection[CaseResult], level: float) -> "Flips":
        moved = [result for result in results if result.movement not in ("preserved_pass", "incomparable")]
        rises = sum(result.movement == "fixed" and not result.confirmed for result in moved)
        some_vary = any(_counts(result).baseline_varies for result in moved)
        return cls(level, len(results), sum(map(_has_fallen, moved)), rises, some_vary)

    @property
    def are_real(self) -> bool:
        """Whether the run shows no noise, or so little that nearly every fall is a regression."""
        falls, noise = self.falls, self._noise
        # Most changes set out to fix something, so a single rise shows noise only if it balances the falls.
        if self.rises == 1 and falls > 1 and not self.some_vary:
            return True
        return not noise or (falls >= _LOPSIDED * noise and sign_test(falls, noise) <= self.level)

    def exceed_noise(self, among: Collection[CaseResult]) -> bool:
        """Whether more of these cases fell than the noise of the whole run explains."""
        falls = sum(map(_has_fallen, among))
        return self.are_real or unpaired_rise(self._noise, self.cases, falls, len(among)) <= self.level

    @property
    def _noise(self) -> int:
        """A case that varies shows that there is noise, even if none happened to rise."""
        return max(self.rises, int(self.some_vary))


def _has_fallen(result: CaseResult) -> bool:
    return result.movement == "regressed" or (result.movement == "suspect" and _counts(result).is_total_fall)


def _counts(result: CaseResult) -> PassCounts:
    return PassCounts(
        result.baseline_passes, result.baseline_trials, result.candidate_passes, result.candidate_trials
    )
