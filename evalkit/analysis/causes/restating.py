"""Tells a change that explains a failure from one that only restates it, such as "the fact is missing".

A failing answer always differs from a passing one, so a restatement would pass any test of significance.
"""

import math
from functools import cached_property
from itertools import cycle

from evalkit.analysis.causes.cause import FEWEST_CASES
from evalkit.analysis.causes.changes import Change
from evalkit.analysis.causes.contrast import Contrast, Pair
from evalkit.analysis.causes.phrases import is_side_remark
from evalkit.stats.exact_tests import log_fisher, log_sign_test

_MOST_USUAL = 100
_NEW, _ONE_WAY = math.log(0.001), math.log(0.002)


class RestatementCheck:
    def __init__(self, contrast: Contrast, moved: list[Pair], unmoved: list[Pair]) -> None:
        self._contrast, self._moved, self._unmoved = contrast, moved, unmoved

    def restates(self, change: Change, matching: list[Pair], unmoved_holders: int) -> bool:
        """`matching` are the moved cases that show the change."""
        is_checked = 2 * sum(self._is_checked(change, pair) for pair in matching) > len(matching)
        if change.family in ("ending", "retrieval", "tools"):
            return is_checked and not self._is_new(change, matching)
        if change.family != "check" and unmoved_holders and self._reaches_unmoved(change, unmoved_holders):
            return False
        if self._is_new(change, matching):
            return False
        if is_checked or self._is_usual(change, matching):
            return True
        return change.family == "phrase" and not is_side_remark(change, matching)

    def _is_checked(self, change: Change, pair: Pair) -> bool:
        failed = pair.failed_kinds(after=self._contrast.direction != "fixes")
        return any(part in kind for part in change.tested_by for kind in failed)

    def _reaches_unmoved(self, change: Change, forward: int) -> bool:
        """Whether the candidate also does this where the outcome stayed, beyond its usual variety."""
        back = sum(map(change.reverse, self._unmoved))
        is_distinctive = len(change.phrase.split()) > 2 and forward > 1 and not back
        return is_distinctive or log_sign_test(forward, back) <= _ONE_WAY

    def _is_new(self, change: Change, matching: list[Pair]) -> bool:
        """Whether the baseline, where it has the same outcome, gets there without this change."""
        usual = sum(map(change.holds, self._usual))
        return log_fisher(len(matching), len(self._moved), usual, len(self._usual)) <= _NEW

    def _is_usual(self, change: Change, matching: list[Pair]) -> bool:
        usual = sum(map(change.holds, self._usual))
        return usual >= FEWEST_CASES and 2 * usual * len(self._moved) >= len(matching) * len(self._usual)

    @cached_property
    def _usual(self) -> list[Pair]:
        """The moved cases, each paired with an answer with which the baseline fails some other case.

        For fixes, it is an answer with which the baseline passes some other case.
        """
        contrast = self._contrast
        alike = {"regressions": ("still_failing", "fixed"), "fixes": ("preserved_pass", "regressed")}
        results = [r for r in contrast.compared if r.movement in alike.get(contrast.direction, ())]
        answers = (contrast.pair(result).trials[0] for result in contrast.draw(results, _MOST_USUAL))
        return [Pair(pair.case, pair.trials[0], answer) for answer, pair in zip(answers, cycle(self._moved))]
