"""Records people's decisions and renews the verdict. It needs the run folder alone, and calls nothing."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.analysis.stored_run import StoredRun
from evalkit.collector import collecting_seldom
from evalkit.comparison.circumstances import Circumstances
from evalkit.comparison.decided import run_hash
from evalkit.errors import InputError, Problems, suggest
from evalkit.gates.verdict import now, reach_verdict
from evalkit.pipeline.adjudications import keep_adjudications
from evalkit.pipeline.release_link import report_to_release
from evalkit.pipeline.reports import write_verdict
from evalkit.privacy import Redactor
from evalkit.records.decisions import Decision
from evalkit.records.encoding import as_name
from evalkit.records.results import CaseResult, GateResult
from evalkit.records.votes import Vote
from evalkit.store import RunFolder

SECONDS_TO_WAIT_FOR_OTHERS = 60


class Additions(NamedTuple):
    decisions: Sequence[Decision] = ()
    votes: Sequence[Vote] = ()


def decide(folder: RunFolder, drafts: Sequence[Decision]) -> StoredRun:
    """Records all of the decisions, or none."""

    def completed(run: StoredRun) -> Additions:
        by_id, problems, decisions = {result.case_id: result for result in run.case_results}, Problems(), []
        real_ids = Redactor.of(run.manifest).real_ids
        for draft in drafts:
            # A redacted page knows some cases by a stand-in for their id.
            case_id = draft.case_id and as_name(draft.case_id)
            draft = replace(draft, case_id=real_ids.get(case_id or "", case_id))
            with problems.collecting():
                decisions.append(_completed(draft, run, by_id))
        problems.raise_if_any()
        return Additions(decisions)

    return renew(folder, completed)


@collecting_seldom()
def renew(folder: RunFolder, change: Callable[[StoredRun], Additions]) -> StoredRun:
    """Stores what people have added, with the verdict that follows. The page with the old one is removed."""
    folder.manifest()
    with folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS):
        run = StoredRun.open(folder)
        if not run.case_results and run.verdict.stage == "offline":
            raise InputError(f"there is nothing to decide: {run.verdict.gates[0].detail}")
        added, known = change(run), Circumstances.of(folder, run.manifest)
        known = dataclasses.replace(
            known, decisions=[*known.decisions, *added.decisions], votes=[*known.votes, *added.votes]
        )
        # Worked out before anything is removed, so that the folder lacks a verdict only for a moment.
        verdict, results = reach_verdict(run.manifest, run.evidence, known)
        with folder.verdict_set_aside():
            folder.decisions.extend(added.decisions)
            folder.votes.extend(added.votes)
        renewed = StoredRun(folder, run.manifest, verdict, results, run.evidence)
        write_verdict(renewed)
        report_to_release(renewed, is_renewal=True)
        keep_adjudications(run.evidence, added.decisions)
        return renewed


def _completed(draft: Decision, run: StoredRun, results: dict[str, CaseResult]) -> Decision:
    if (draft.case_id is None) == (draft.gate is None):
        raise InputError("a decision is on one case or on one gate; name exactly one")
    if not draft.by.strip() or not draft.note.strip():
        raise InputError(f"{draft.subject}: a decision needs the name of who made it, and a note")
    if draft.case_id is None:
        draft = replace(draft, cases=_waivable_gate(draft, run).cases)
        outputs = run_hash(run.manifest, run.case_results)
    else:
        if draft.case_id not in results:
            raise InputError(f"this run has no case {draft.case_id!r}; {suggest(draft.case_id, results)}")
        outputs = results[draft.case_id].outputs_hash
        draft = _with_grade(draft, run, results[draft.case_id])
    if draft.outputs not in (None, outputs):
        raise InputError(f"{draft.subject}: was decided on other outputs than this run has; look at it again")
    manifest = run.manifest
    return replace(draft, outputs=outputs, run_id=manifest.run_id, commit=manifest.git_commit, time=now())


def _waivable_gate(draft: Decision, run: StoredRun) -> GateResult:
    gates = {gate.name: gate for gate in run.verdict.gates}
    gate = gates.get(draft.gate or "")
    if gate is None:
        raise InputError(f"this run has no gate {draft.gate!r}; {suggest(draft.gate or '', gates)}")
    if gate.status == "invalid":
        raise InputError(
            f"{gate.name} makes the run invalid, which no decision clears; mend it and run again"
        )
    if draft.decision != "accepted":
        raise InputError(f"a gate can only be `accepted`; `{draft.decision}` is for a case")
    if gate.status == "pass" and not gate.waived:
        raise InputError(f"{gate.name} passes, so there is nothing to accept")
    return gate


def _with_grade(draft: Decision, run: StoredRun, result: CaseResult) -> Decision:
    if draft.decision != "grader-wrong":
        if draft.side or draft.grade:
            raise InputError(f"{draft.subject}: a side and a grade go with `grader-wrong` only")
        return draft
    # Unless told otherwise: the grader was wrong about the candidate, whichever way it went.
    side = draft.side or "candidate"
    failed = any(graded.passed is False for graded in run.evidence[result.case_id].side(side))
    failed |= side == "candidate" and (result.movement == "suspect" or result.judge_winner == "baseline")
    return replace(draft, side=side, grade=draft.grade or ("pass" if failed else "fail"))
