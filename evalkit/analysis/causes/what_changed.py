"""What changed in the answers: in the moved cases more than in others, or all over the run."""

import math
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from evalkit.analysis.causes.cause import FEWEST_CASES, Association
from evalkit.analysis.causes.chance import fisher_log_p
from evalkit.analysis.causes.changes import Change, changes
from evalkit.analysis.causes.contrast import Contrast, Mask, Sample
from evalkit.analysis.causes.phrases import phrase_changes
from evalkit.analysis.causes.restating import RestatementCheck
from evalkit.stats.exact_tests import log_sign_test

_MOST_MOVED, _MOST_OTHERS, _MOST_FOR_PHRASES, _MOST_OF_RUN = 300, 600, 60, 200
# A change that most answers show counts as a cause only if this share of the cases with it moved.
_RUN_WIDE_SHARE = 1 / 3
_SHARPER = math.log(0.001)


class _FoundChange(NamedTuple):
    change: Change
    has: Mask
    association: Association


def what_changed(contrast: Contrast, alpha: float, where: Association | None) -> list[Association]:
    """`alpha` is the chance of any finding when the changes have nothing to do with the movement.

    `where` is the best description of which cases moved.
    """
    search = _Search(contrast, where)
    moved = search.sample.moved_pairs
    listed = list(changes(moved))
    tried = [(change, math.log(0.6 * alpha / len(listed))) for change in listed]
    if contrast.direction != "fixes":
        phrases, per_case = phrase_changes(contrast.draw(moved, _MOST_FOR_PHRASES))
        # The correction for multiple tests must count the phrases that other moved cases would have offered.
        alternatives = max(1.0, per_case * len(search.sample.pairs) / FEWEST_CASES)
        tried += [(change, math.log(0.4 * alpha / alternatives)) for change in phrases]
    for change, log_alpha in tried:
        search.weigh(change, log_alpha)
    return [shown.association for shown in search.kept]


class _Search:
    def __init__(self, contrast: Contrast, where: Association | None) -> None:
        self.contrast, self.sample = contrast, Sample(contrast, _MOST_MOVED, _MOST_OTHERS)
        self.where = where
        self.kept: list[_FoundChange] = []
        # Where a check forbids refusing, a refusal is no cause, and neither is its being short.
        self.accounted_for = np.zeros_like(self.sample.moved)

    def weigh(self, change: Change, log_alpha: float) -> None:
        sample, moved = self.sample, self.sample.moved_pairs
        has = np.zeros_like(sample.moved)
        has[: len(moved)] = list(map(change.holds, moved))
        # If it is not significant even when no other case shows it, the other cases need not be read.
        may_be_run_wide = 2 * has.sum() > len(moved)
        if sample.independent_cases(has) < FEWEST_CASES or (
            fisher_log_p(sample, has) > log_alpha and not may_be_run_wide
        ):
            return
        has[len(moved) :] = list(map(change.holds, sample.pairs[len(moved) :]))
        among_moved = fisher_log_p(sample, has)
        across_run = self._across_run(change, has) if may_be_run_wide else 0.0
        if min(among_moved, across_run) > log_alpha:
            return
        if self._restatement_check.restates(change, list(compress(moved, has)), int(has[len(moved) :].sum())):
            self.accounted_for |= has & (change.family == "ending")
            return
        if change.family in ("form", "phrase") and self.accounted_for[has & sample.moved].mean() >= 0.8:
            return
        association = Association("answers", change.predicate, change.holds, min(among_moved, across_run))
        association.reverse = change.reverse if across_run <= log_alpha else None
        association.detail = change.detail
        is_broad = association.reverse is not None and self._share_moved(has) >= _RUN_WIDE_SHARE
        association.may_lead = is_broad or (
            change.family in ("retrieval", "tools") and among_moved <= log_alpha
        )
        self._keep(_FoundChange(change, has, association))

    def _keep(self, new: _FoundChange) -> None:
        """Keeps a change, unless it follows from an earlier one and separates the cases no better."""
        sample = self.sample
        for place, earlier in enumerate(self.kept):
            is_symptom = new.change.family in ("form", "check", "phrase", earlier.change.family)
            shared = (new.has & earlier.has & sample.moved).sum()
            if not is_symptom or shared < 0.8 * (new.has & sample.moved).sum():
                continue
            is_twin = shared >= 0.8 * (earlier.has & sample.moved).sum()
            if fisher_log_p(sample, new.has, earlier.has) > _SHARPER or new.change.family in (
                "check",
                "phrase",
            ):
                if is_twin:
                    earlier.association.also.append(new.association.predicate)
                return
            if is_twin and new.change.family == earlier.change.family != "form":
                new.association.also = [earlier.association.predicate, *earlier.association.also]
                self.kept[place] = new
                return
        self.kept.append(new)

    def _across_run(self, change: Change, has: Mask) -> float:
        """The log p-value of a change that most of the run shows, if the run moved with it."""
        contrast, unaffected = self.contrast, sum(self._estimate_in_run(~has))
        moved_anyway = unaffected >= 10 and self._share_moved(~has) > 0.75 * self._share_moved(has)
        if change.family == "check" or 2 * unaffected > len(contrast.compared) or moved_anyway:
            return 0.0
        # Code fences on every answer break only the cases that need plain JSON.
        affected = has
        if self.where and change.family != "phrase" and self._share_moved(has) < _RUN_WIDE_SHARE:
            affected = has & np.array(list(map(self.where.holds, self.sample.pairs)))
        if self._share_moved(affected) < _RUN_WIDE_SHARE or not self._run_moved:
            return 0.0
        results = contrast.draw(contrast.compared, _MOST_OF_RUN)
        pairs, weights = list(map(contrast.pair, results)), contrast.weights(results)
        forward, back = (float(weights @ list(map(test, pairs))) for test in (change.holds, change.reverse))
        return log_sign_test(round(forward), round(back)) if 2 * forward > weights.sum() else 0.0

    def _estimate_in_run(self, has: Mask) -> tuple[float, float]:
        """Scales these sampled cases up to the run: how many moved cases, and how many others."""
        contrast, moved = self.contrast, self.sample.moved
        others = has[~moved].mean() * len(contrast.others) if contrast.others else 0.0
        return float(has[moved].mean() * len(contrast.moved)), float(others)

    def _share_moved(self, has: Mask) -> float:
        moved, others = self._estimate_in_run(has)
        return moved / (moved + others) if moved else 0.0

    @cached_property
    def _run_moved(self) -> bool:
        """Whether more cases moved this way than the other, beyond chance."""
        contrast = self.contrast
        opposite = {"regressions": "fixed", "fixes": "regressed", "score drops": "changed_quality"}
        back = [r for r in contrast.compared if r.movement == opposite[contrast.direction]]
        if contrast.direction == "score drops":
            back = [result for result in back if not result.dropped]
        counts = (round(float(contrast.weights(results).sum())) for results in (contrast.moved, back))
        return log_sign_test(*counts) <= math.log(0.005)

    @cached_property
    def _restatement_check(self) -> RestatementCheck:
        moved = self.sample.moved_pairs
        unmoved = self.sample.pairs[len(moved) :]
        return RestatementCheck(self.contrast, moved, unmoved)
