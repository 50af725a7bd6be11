"""The cases that moved one way, beside those that could have and did not."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from evalkit.analysis.causes.words import spaced_words
from evalkit.analysis.run_data import RunData
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.results import CaseResult
from evalkit.verdict.evidence.graded_trial import GradedTrial

T = TypeVar("T")
Direction = Literal["broken answers", "regressions", "score drops", "fixes"]
Mask = NDArray[np.bool_]


class Pair:
    """A case, with one answer from each side."""

    def __init__(self, case: Case, before: GradedTrial, after: GradedTrial) -> None:
        self.case, self.trials = case, (before, after)
        self._words: list[str | None] = [None, None]

    # Read when first needed, since a large run keeps them on disk.
    @cached_property
    def before(self) -> Output:
        return self.trials[0].output

    @cached_property
    def after(self) -> Output:
        return self.trials[1].output

    @property
    def text_before(self) -> str:
        return self.before.text or ""

    @property
    def text_after(self) -> str:
        return self.after.text or ""

    def words(self, after: bool) -> str:
        if (words := self._words[after]) is None:
            words = self._words[after] = spaced_words(self.text_after if after else self.text_before)
        return words

    def reversed(self) -> "Pair":
        mirror = Pair(self.case, *self.trials[::-1])
        mirror._words = self._words[::-1]
        return mirror

    def failed_kinds(self, after: bool) -> set[str]:
        grade = self.trials[after].grade
        return {check.kind for check in grade.checks if check.passed is False} if grade else set()


class Contrast:
    def __init__(
        self, run: RunData, direction: Direction, moved: list[CaseResult], others: list[CaseResult]
    ) -> None:
        self.run, self.direction, self.moved, self.others = run, direction, moved, others

    def pair(self, result: CaseResult) -> Pair:
        """Of several trials, the ones that show the case's movement."""
        evidence = self.run.evidence[result.case_id]
        before, after = evidence.baseline[0], evidence.candidate[0]
        if len(evidence.baseline) + len(evidence.candidate) > 2 and result.movement in (
            "regressed",
            "suspect",
            "fixed",
        ):
            fixed = result.movement == "fixed"
            before = next((graded for graded in evidence.baseline if graded.passed != fixed), before)
            after = next((graded for graded in evidence.candidate if graded.passed == fixed), after)
        return Pair(evidence.case, before, after)

    def draw(self, items: Sequence[T], most: int) -> Sequence[T]:
        return (
            items if len(items) <= most else random.Random(self.run.manifest.gates.seed).sample(items, most)
        )

    @cached_property
    def compared(self) -> list[CaseResult]:
        return [result for result in self.run.case_results if result.movement != "incomparable"]

    def weights(self, results: Sequence[CaseResult]) -> NDArray[np.float64]:
        """Each case's weight as evidence. A group whose cases all move together counts as one case."""
        sizes, correlation = self._group_correlation
        return np.array([1 / (1 + correlation * (sizes.get(r.group or "", 1) - 1)) for r in results])

    @cached_property
    def _group_correlation(self) -> tuple[Counter[str], float]:
        """Each group's size, and how strongly the cases of a group move together, from 0 to 1."""
        moved = Counter(result.group for result in self.moved if result.group)
        sizes = moved + Counter(result.group for result in self.others if result.group)
        neighbours = sum(count * (sizes[group] - 1) for group, count in moved.items())
        if not neighbours or not self.others:
            return sizes, 1.0
        rate = len(self.moved) / (len(self.moved) + len(self.others))
        together = sum(count * (count - 1) for count in moved.values()) / neighbours
        # Doubled, to be safe: when a few whole groups move, extremes are likelier than the mean suggests.
        return sizes, min(1.0, max(0.0, 2 * (together - rate) / (1 - rate)))


class Sample:
    """The cases that a search looks at, the moved ones first. Its size bounds time and memory."""

    def __init__(self, contrast: Contrast, most_moved: int, most_others: int) -> None:
        moved = contrast.draw(contrast.moved, most_moved)
        results = [*moved, *contrast.draw(contrast.others, most_others)]
        self.pairs = [contrast.pair(result) for result in results]
        self.moved_pairs = self.pairs[: len(moved)]
        self.moved: Mask = np.arange(len(results)) < len(moved)
        self.weights = contrast.weights(results)

    def independent_cases(self, has: Mask) -> int:
        """How many independent moved cases there are among these."""
        cases = (self.pairs[place].case for place in np.flatnonzero(has & self.moved))
        return len({case.group or (case.id,) for case in cases})


def contrasts(run: RunData) -> Iterator[Contrast]:
    """Each compares only cases that could have moved: one that the baseline fails cannot regress."""

    def among(*movements: str) -> list[CaseResult]:
        return [result for result in run.case_results if result.movement in movements]

    passing = among("preserved_pass", "changed_quality")
    yield Contrast(run, "regressions", among("regressed", "suspect"), passing)
    yield Contrast(
        run, "score drops", [r for r in passing if r.dropped], [r for r in passing if not r.dropped]
    )
    yield Contrast(run, "fixes", among("fixed"), among("still_failing"))
