"""What changed in the answers: in the moved cases more than in others, or all over the run."""

import math
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from evalkit.analysis.causes.cause import FEWEST_CASES, Finding
from evalkit.analysis.causes.chance import log_sign_test, surprise
from evalkit.analysis.causes.changes import Change, changes
from evalkit.analysis.causes.contrast import Contrast, Mask, Sample
from evalkit.analysis.causes.phrases import phrase_changes
from evalkit.analysis.causes.restating import Restating

_MOST_MOVED, _MOST_OTHERS, _MOST_FOR_PHRASES, _MOST_OF_RUN = 300, 600, 60, 200
# A change that most cases show is blamed only if this share of those that could move with it did.
_RUN_WIDE_TOLL = 1 / 3
_SHARPER = math.log(0.001)


class Shown(NamedTuple):
    change: Change
    has: Mask
    finding: Finding


def what_changed(contrast: Contrast, alpha: float, where: Finding | None) -> list[Finding]:
    """`alpha` is the chance of any finding when the changes have nothing to do with the movement.

    `where` is the best account of which cases moved.
    """
    search = _Search(contrast, where)
    moved = search.sample.moved_pairs
    listed = list(changes(moved))
    tried = [(change, math.log(0.6 * alpha / len(listed))) for change in listed]
    if contrast.direction != "fixes":
        phrases, per_case = phrase_changes(contrast.draw(moved, _MOST_FOR_PHRASES))
        # Had other cases moved, other phrases would have been tried: at most this many.
        rivals = max(1.0, per_case * len(search.sample.pairs) / FEWEST_CASES)
        tried += [(change, math.log(0.4 * alpha / rivals)) for change in phrases]
    for change, bar in tried:
        search.weigh(change, bar)
    return [shown.finding for shown in search.kept]


class _Search:
    def __init__(self, contrast: Contrast, where: Finding | None) -> None:
        self.contrast, self.sample = contrast, Sample(contrast, _MOST_MOVED, _MOST_OTHERS)
        self.where = where
        self.kept: list[Shown] = []
        # Where a check forbids refusing, a refusal is no cause, and neither is its being short.
        self.accounted_for = np.zeros_like(self.sample.moved)

    def weigh(self, change: Change, bar: float) -> None:
        sample, moved = self.sample, self.sample.moved_pairs
        has = np.zeros_like(sample.moved)
        has[: len(moved)] = list(map(change.holds, moved))
        # If it would not stand out even were no other case to show it, the others need not be read.
        may_be_run_wide = 2 * has.sum() > len(moved)
        if sample.units(has) < FEWEST_CASES or (surprise(sample, has) > bar and not may_be_run_wide):
            return
        has[len(moved) :] = list(map(change.holds, sample.pairs[len(moved) :]))
        among_moved = surprise(sample, has)
        across_run = self._across_run(change, has) if may_be_run_wide else 0.0
        if min(among_moved, across_run) > bar:
            return
        if self._restating.restates(change, list(compress(moved, has)), int(has[len(moved) :].sum())):
            self.accounted_for |= has & (change.family == "ending")
            return
        if change.family in ("form", "phrase") and self.accounted_for[has & sample.moved].mean() >= 0.8:
            return
        finding = Finding("answers", change.predicate, change.holds, min(among_moved, across_run))
        finding.reverse = change.reverse if across_run <= bar else None
        finding.detail = change.detail
        is_broad = finding.reverse is not None and self._toll(has) >= _RUN_WIDE_TOLL
        finding.may_lead = is_broad or (change.family in ("retrieval", "tools") and among_moved <= bar)
        self._keep(Shown(change, has, finding))

    def _keep(self, new: Shown) -> None:
        """Unless it follows from an earlier one, and tells the moved cases no better from the others."""
        sample = self.sample
        for place, earlier in enumerate(self.kept):
            is_symptom = new.change.family in ("form", "check", "phrase", earlier.change.family)
            shared = (new.has & earlier.has & sample.moved).sum()
            if not is_symptom or shared < 0.8 * (new.has & sample.moved).sum():
                continue
            is_twin = shared >= 0.8 * (earlier.has & sample.moved).sum()
            if surprise(sample, new.has, earlier.has) > _SHARPER or new.change.family in ("check", "phrase"):
                earlier.finding.also += [new.finding.predicate] * bool(is_twin)
                return
            if is_twin and new.change.family == earlier.change.family != "form":
                new.finding.also = [earlier.finding.predicate, *earlier.finding.also]
                self.kept[place] = new
                return
        self.kept.append(new)

    def _across_run(self, change: Change, has: Mask) -> float:
        """The surprise of a change in most of the run, if the run moved with it."""
        contrast, spared = self.contrast, sum(self._in_run(~has))
        moved_anyway = spared >= 10 and self._toll(~has) > 0.75 * self._toll(has)
        if change.family == "check" or 2 * spared > len(contrast.compared) or moved_anyway:
            return 0.0
        # Code fences on every answer break only the cases that need plain JSON.
        struck = has
        if self.where and change.family != "phrase" and self._toll(has) < _RUN_WIDE_TOLL:
            struck = has & np.array(list(map(self.where.holds, self.sample.pairs)))
        if self._toll(struck) < _RUN_WIDE_TOLL or not self._run_moved:
            return 0.0
        results = contrast.draw(contrast.compared, _MOST_OF_RUN)
        pairs, weights = list(map(contrast.pair, results)), contrast.weights(results)
        forward, back = (float(weights @ list(map(test, pairs))) for test in (change.holds, change.reverse))
        return log_sign_test(round(forward), round(back)) if 2 * forward > weights.sum() else 0.0

    def _in_run(self, has: Mask) -> tuple[float, float]:
        """How many moved cases, and how many others, these sampled ones stand for."""
        contrast, moved = self.contrast, self.sample.moved
        others = has[~moved].mean() * len(contrast.others) if contrast.others else 0.0
        return float(has[moved].mean() * len(contrast.moved)), float(others)

    def _toll(self, has: Mask) -> float:
        moved, others = self._in_run(has)
        return moved and moved / (moved + others)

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
    def _restating(self) -> Restating:
        moved = self.sample.moved_pairs
        unmoved = self.sample.pairs[len(moved) :]
        return Restating(self.contrast, moved, unmoved)
