"""Applies people's decisions to the results.

Decision:
    accepted: The case or gate no longer counts against the release, and reports list it as waived.
    grader-wrong: Your grade replaces the grader's, for all of one side's trials of the case.
    regression: The case counts as `regressed`.
    read: It satisfies the gate `read_dropped_cases`, and nothing else.
    withdrawn: It takes back the latest decision on the case or gate. An objection that this decision had
        overruled counts again, and a waiver does not.

An objection is a `regression`, or a grade that fails the candidate or passes the baseline.

- A gate can only be `accepted`, or its waiver `withdrawn`. Nothing clears `invalid`.
- Decisions are appended to `decisions.jsonl` in the run folder. A later one on the same case overrules an
  earlier one, except that `read` takes nothing back, and each side keeps its latest `grader-wrong`.
- A decision on a case is tied to the outputs that were on the screen and the checks that they failed. It is
  refused if the folder holds others, and expires if they change. An objection never expires.
- A waiver of a gate covers only the cases that the gate named, and expires if the cases, checks or gates
  change. A later objection to one of those cases outranks it, and the gate blocks. If the gate names no case,
  as `pass_rate` and `cost` do, an objection to any case does. Accept the gate again if it should still be
  waived.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from evalkit.records.decisions import Decision
from evalkit.records.judgments import Adjudication
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.results import CaseResult, GateResult
from evalkit.util.encoding import digest
from evalkit.util.wording import listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial


def run_hash(manifest: Manifest, results: Iterable[CaseResult]) -> str:
    """What a decision on a gate is tied to: this run's first trials, and the rules that judged them."""
    rules = manifest.cases.hash, manifest.evaluator.hash, manifest.gates.hash, manifest.policy
    # A valid first trial is never replaced, so only the cases that lack one can still change.
    lacking = [result.case_id for result in results if result.movement == "incomparable"]
    return digest([manifest.run_id, rules, lacking])


def not_withdrawn(journal: Sequence[Decision]) -> list[Decision]:
    """The whole journal, without the withdrawals and what they took back."""
    withdrawn = {line for decision in journal for line in decision.withdraws}
    return [
        decision
        for line, decision in enumerate(journal, start=1)
        if line not in withdrawn and decision.decision != "withdrawn"
    ]


def has_expired(decision: Decision, outputs: str | None) -> bool:
    """Whether it was made on other outputs or grades than these. One against the release never expires."""
    return decision.outputs != outputs and not decision.is_against_release


def expired(journal: Sequence[Decision], manifest: Manifest, results: Sequence[CaseResult]) -> list[Decision]:
    decided = {decision.case_id for decision in journal}
    hashes = {result.case_id: result.outputs_hash for result in results if result.case_id in decided}
    whole = run_hash(manifest, results) if None in decided else None
    return [
        decision
        for decision in not_withdrawn(journal)
        if has_expired(decision, hashes.get(decision.case_id) if decision.case_id else whole)
    ]


def not_overruled(decisions: Iterable[Decision]) -> list[Decision]:
    ordered = list(decisions)
    by_subject: dict[tuple[str | None, str | None], list[Decision]] = {}
    for decision in ordered:
        earlier = by_subject.setdefault((decision.case_id, decision.gate), [])
        # Reading a case again takes nothing back, and a person's grade applies until another replaces it.
        if decision.decision != "read" or not earlier:
            earlier[:] = [*(other for other in earlier if other.side not in (None, decision.side)), decision]
    kept = {id(decision) for latest in by_subject.values() for decision in latest}
    return [decision for decision in ordered if id(decision) in kept]


def in_force(
    journal: Sequence[Decision], manifest: Manifest, results: Sequence[CaseResult]
) -> list[Decision]:
    """The decisions that are not withdrawn, expired or overruled by a later one, oldest first."""
    gone = set(map(id, expired(journal, manifest, results)))
    return not_overruled(decision for decision in not_withdrawn(journal) if id(decision) not in gone)


def kept_ruling(evidence: Evidence, withdrawals: Iterable[Decision], run_id: str) -> Adjudication | None:
    """The case's ruling from adjudications.jsonl, unless one of this run's withdrawals takes it back."""
    ruling = evidence.preference.adjudication if evidence.preference else None
    if ruling is None:
        return None
    for withdrawal in withdrawals:
        if withdrawal.case_id != evidence.id:
            continue
        # A ruling that was made in this run only repeats what its journal says.
        if ruling.run_id == run_id or (not withdrawal.withdraws and (withdrawal.time or "") >= ruling.time):
            return None
    return ruling


def without_withdrawn_rulings(
    evidence: Mapping[str, Evidence], journal: Iterable[Decision], run_id: str
) -> Mapping[str, Evidence]:
    withdrawals = [decision for decision in journal if decision.decision == "withdrawn"]
    changed = {}
    for case_id in {withdrawal.case_id for withdrawal in withdrawals if withdrawal.case_id}:
        found = evidence.get(case_id)
        if found and found.preference and not kept_ruling(found, withdrawals, run_id):
            changed[case_id] = replace(found, preference=replace(found.preference, adjudication=None))
    return {**evidence, **changed} if changed else evidence


def with_peoples_grades(
    evidence: Mapping[str, Evidence], decisions: Iterable[Decision]
) -> dict[str, Evidence]:
    """Only the cases that people have graded, with those grades."""
    regraded: dict[str, Evidence] = {}
    for decision in decisions:
        if decision.decision == "grader-wrong" and decision.case_id:
            case = regraded.get(decision.case_id) or evidence[decision.case_id]
            baseline, candidate = (
                [_overruled(graded, decision) for graded in case.side(side)] for side in SIDES
            )
            regraded[decision.case_id] = replace(case, baseline=baseline, candidate=candidate)
    return regraded


def _overruled(graded: GradedTrial, decision: Decision) -> GradedTrial:
    # A trial with no valid grade keeps none: nothing clears `invalid`.
    if graded.side != decision.side or graded.passed is None or not (graded.grade and decision.grade):
        return graded
    score = float(decision.grade == "pass")
    return graded.with_grade(replace(graded.grade, outcome=decision.grade, score=score))


def with_waiver(gate: GateResult, decisions: Sequence[Decision]) -> GateResult:
    """The gate as the decisions in force leave it."""
    at = next((at for at, decision in enumerate(decisions) if decision.gate == gate.name), None)
    if at is None or gate.status == "pass":
        return gate
    waiver, named = decisions[at], set(gate.cases)
    unwaived = f"{gate.detail}; the waiver by {waiver.by}"
    if since := sorted(named - set(waiver.cases)):
        return replace(gate, detail=f"{unwaived} does not cover {listing(since)}")
    # A gate that names no case, such as one on a mean, depends on all of them.
    objections = [
        f"{later.by} on {later.case_id}"
        for later in decisions[at + 1 :]
        if later.is_against_release and (later.case_id in named or not named)
    ]
    if objections:
        # Even a gate that asked for a review blocks, since a person has now ruled against it.
        detail = f"{unwaived} is outranked by a later objection: {listing(objections)}"
        return replace(gate, status="block" if gate.status == "review" else gate.status, detail=detail)
    return GateResult(gate.name, "pass", f"waived by {waiver.by}: {gate.detail}", gate.cases, waived=True)
