"""Applies people's decisions to the results."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from evalkit.comparison.evidence import Evidence, Graded
from evalkit.records.decisions import Decision
from evalkit.records.encoding import digest
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.results import CaseResult


def run_hash(manifest: Manifest, results: Iterable[CaseResult]) -> str:
    """What a decision on a gate is tied to: this run's first trials, and the rules that judged them."""
    rules = manifest.cases.hash, manifest.evaluator.hash, manifest.gates.hash, manifest.policy
    # A valid first trial is never replaced, so only the cases that lack one can still change.
    lacking = [result.case_id for result in results if result.movement == "incomparable"]
    return digest([manifest.run_id, rules, lacking])


def lapsed(
    decisions: Sequence[Decision], manifest: Manifest, results: Sequence[CaseResult]
) -> list[Decision]:
    """Those made on other outputs or grades than are there now. One against the release never lapses."""
    hashes = {result.case_id: result.outputs_hash for result in results} if decisions else {}
    whole = run_hash(manifest, results)
    return [
        decision
        for decision in decisions
        if decision.outputs != (hashes.get(decision.case_id) if decision.case_id else whole)
        and not decision.is_against_release
    ]


def in_force(
    decisions: Sequence[Decision], manifest: Manifest, results: Sequence[CaseResult]
) -> list[Decision]:
    """The decisions that have not lapsed or been overruled by a later one, oldest first."""
    gone = set(map(id, lapsed(decisions, manifest, results)))
    by_subject: dict[tuple[str | None, str | None], list[Decision]] = {}
    for decision in (decision for decision in decisions if id(decision) not in gone):
        earlier = by_subject.setdefault((decision.case_id, decision.gate), [])
        # Reading a case again takes nothing back, and a person's grade stands until another replaces it.
        if decision.decision != "read" or not earlier:
            earlier[:] = [*(one for one in earlier if one.side not in (None, decision.side)), decision]
    kept = {id(decision) for standing in by_subject.values() for decision in standing}
    return [decision for decision in decisions if id(decision) in kept]


def with_peoples_grades(
    evidence: Mapping[str, Evidence], decisions: Iterable[Decision]
) -> dict[str, Evidence]:
    regraded = dict(evidence)
    for decision in decisions:
        if decision.decision == "grader-wrong" and decision.case_id:
            one = regraded[decision.case_id]
            baseline, candidate = (
                [_overruled(graded, decision) for graded in one.side(side)] for side in SIDES
            )
            regraded[decision.case_id] = Evidence(one.case, baseline, candidate, one.preference)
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
