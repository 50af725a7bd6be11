"""Finds the regressions that come only from required phrases, which a mere rewording can cause."""

from typing import NamedTuple

from evalkit.records.outputs import Output
from evalkit.records.results import CaseResult
from evalkit.records.trials import CheckResult, Grade
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial

_KIND = "required fact"


class MissingFacts(NamedTuple):
    """Of the candidate's first trial that newly lacks a required phrase."""

    # From 1, as the stepper numbers trials.
    number: int
    output: Output
    grade: Grade
    # By the fact's place among the case's required facts.
    checks: dict[int, CheckResult]


def missing_facts(result: CaseResult, evidence: Evidence) -> MissingFacts | None:
    """None unless the case regressed or is suspect, and required phrases are its only new failures."""
    if result.movement not in ("regressed", "suspect") or result.decision not in (None, "read"):
        return None
    is_ruled = evidence.preference and evidence.preference.adjudication
    if is_ruled or evidence.case.grading == "judge" or not evidence.baseline:
        return None
    known = set.intersection(*map(_failures, evidence.baseline))
    new = [_failures(graded) - known for graded in evidence.candidate]
    if any(kind != _KIND for failures in new for kind, _ in failures):
        return None
    for number, (graded, failures) in enumerate(zip(evidence.candidate, new, strict=True), start=1):
        if failures and graded.grade:
            facts = [check for check in graded.grade.checks if check.kind == _KIND]
            checks = {place: check for place, check in enumerate(facts) if (_KIND, check.name) in failures}
            return MissingFacts(number, graded.output, graded.grade, checks)
    return None


def _failures(graded: GradedTrial) -> set[tuple[str, str]]:
    return {(check.kind, check.name) for check in graded.failed_checks}
