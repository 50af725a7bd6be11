"""Applies people's decisions to the results."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from evalkit.comparison.evidence import Evidence, Graded
from evalkit.records.decisions import Decision
from evalkit.records.encoding import digest
from evalkit.records.manifest import Manifest
from evalkit.records.results import CaseResult


def run_hash(manifest: Manifest, results: Iterable[CaseResult]) -> str:
    """What a decision on a gate is tied to: every output, and the rules that they were judged by."""
    rules = manifest.cases.hash, manifest.evaluator.hash, manifest.gates.hash, manifest.policy
    return digest([rules, [result.outputs_hash for result in results]])


def in_force(
    decisions: Sequence[Decision], manifest: Manifest, results: Sequence[CaseResult]
) -> list[Decision]:
    """The decisions that count: made on the outputs that are there now, and not overruled by a later one."""
    if not decisions:
        return []
    hashes = {result.case_id: result.outputs_hash for result in results}
    whole = run_hash(manifest, results)
    latest: dict[tuple[str | None, str | None], Decision] = {}
    for decision in decisions:
        subject = decision.case_id, decision.gate
        if decision.outputs == (hashes.get(decision.case_id) if decision.case_id else whole):
            # Having read a case again takes back nothing that was decided about it.
            keeps_earlier = decision.decision == "read" and subject in latest
            latest[subject] = latest[subject] if keeps_earlier else decision
    return list(latest.values())


def with_peoples_grades(
    evidence: Mapping[str, Evidence], decisions: Iterable[Decision]
) -> dict[str, Evidence]:
    regraded = dict(evidence)
    for decision in decisions:
        if decision.decision == "grader-wrong" and decision.case_id:
            one = evidence[decision.case_id]
            regraded[decision.case_id] = Evidence(
                one.case,
                *(
                    [_overruled(graded, decision) for graded in side]
                    for side in (one.baseline, one.candidate)
                ),
            )
    return regraded


def _overruled(graded: Graded, decision: Decision) -> Graded:
    # A trial with no valid grade keeps none: nothing clears `invalid`.
    if graded.trial.side != decision.side or not (graded.grade and decision.grade) or graded.passed is None:
        return graded
    score = float(decision.grade == "pass")
    return Graded(graded.trial, replace(graded.grade, outcome=decision.grade, score=score))


def mark_decided(results: Iterable[CaseResult], decisions: Iterable[Decision]) -> None:
    by_case = {decision.case_id: decision for decision in decisions}
    for result in results:
        if decision := by_case.get(result.case_id):
            result.decision = decision.decision
            if decision.decision == "regression" and result.movement != "incomparable":
                result.movement, result.dropped = "regressed", True
