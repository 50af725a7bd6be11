"""What counts as the regression of a case, when a mixed system answers it."""

from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.stats.rate_model import PassCounts
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial

# A check's kind and name, and the forbidden item that it found, if any.
_Failure = tuple[str, str, str]


class Symptom(NamedTuple):
    """Any failure of the case, unless it regressed on one check or one score alone."""

    failure: _Failure | None = None
    # A metric, and the score that is halfway between the sides.
    score: tuple[Metric, float] | None = None

    def is_absent_from(self, graded: GradedTrial) -> bool | None:
        """None for a trial without a valid grade."""
        if graded.grade is None or graded.passed is None:
            return None
        if self.score:
            metric, halfway = self.score
            value = graded.grade.metrics.get(metric.name)
            return None if value is None else (value - halfway) * metric.sign > 0
        return self.failure not in _failures(graded) if self.failure else graded.passed

    def counts(self, evidence: Evidence) -> PassCounts:
        before, after = (
            [outcome for outcome in map(self.is_absent_from, evidence.side(side)) if outcome is not None]
            for side in SIDES
        )
        return PassCounts(sum(before), len(before), sum(after), len(after))


def symptom_of(evidence: Evidence, kind: str | None, metrics: Iterable[Metric]) -> Symptom | None:
    """`kind` is the kind of check that the verdict found the fall in. None if no grade shows a fall."""

    def fall(symptom: Symptom) -> float:
        passes, trials, later_passes, later_trials = symptom.counts(evidence)
        return passes / trials - later_passes / later_trials if trials and later_trials else 0

    failures = dict.fromkeys(failure for graded in evidence.candidate for failure in _failures(graded))
    of_checks = [Symptom(failure) for failure in failures if failure[0] == kind] or [Symptom()]
    for symptoms in (of_checks, list(_of_scores(evidence, metrics))):
        if symptoms and fall(clearest := max(symptoms, key=fall)) > 0:
            return clearest
    return None


def _of_scores(evidence: Evidence, metrics: Iterable[Metric]) -> Iterator[Symptom]:
    for metric in metrics:
        before, after = (evidence.scores(side, metric.name) for side in SIDES)
        if metric.gated and before and after:
            yield Symptom(score=(metric, (fmean(before) + fmean(after)) / 2))


def _failures(graded: GradedTrial) -> list[_Failure]:
    checks = graded.failed_checks
    return [(check.kind, check.name, item) for check in checks for item in check.offences or ("",)]
