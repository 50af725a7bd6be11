"""Checks new decisions against a run, and fills in what a stored decision needs."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.privacy import Redactor
from evalkit.records.decisions import Decision
from evalkit.records.results import STOPPED_EARLY, CaseResult, GateResult
from evalkit.records.votes import normalize_reviewer
from evalkit.util.clock import now
from evalkit.util.errors import InputError, suggest
from evalkit.util.names import normalize_name
from evalkit.verdict.people.decisions import has_expired, kept_ruling, not_overruled
from evalkit.workflows.decisions.drafts import NewerDecisions, StaleDraft
from evalkit.workflows.decisions.wordings import with_reworded_fact


class Batch:
    """Drafts are added in their order, so that one may withdraw another."""

    def __init__(self, run: RunData, drafts: Sequence[Decision]) -> None:
        self._run, self._journal = run, list(run.all_decisions)
        self._results = {result.case_id: result for result in run.case_results}
        # A redacted page knows some cases by a placeholder id.
        self._real_ids = Redactor.of(run.manifest).real_ids if run.manifest.redaction else {}
        self.drafts = [self._with_real_ids(draft) for draft in drafts]
        own_ids = {draft.draft_id for draft in drafts if draft.draft_id}
        self._newer = NewerDecisions(run.all_decisions, own_ids)
        self._applied: set[tuple[str, str | None]] = set()
        self._lines: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        self._withdrawn: set[int] = set()
        for line, decision in enumerate(self._journal, start=1):
            self._index(line, decision)

    def was_applied(self, draft: Decision) -> bool:
        return (draft.draft_id, draft.outputs or self._outputs(draft)) in self._applied

    def add(self, draft: Decision) -> Decision:
        if (draft.case_id is None) == (draft.gate is None):
            raise InputError("a decision is on one case or on one gate; name exactly one")
        if not draft.by.strip() or not draft.note.strip():
            raise InputError(f"{draft.subject}: a decision needs the name of who made it, and a note")
        if draft.case_id is not None and draft.case_id not in self._results:
            raise InputError(
                f"this run has no case {draft.case_id!r}; {suggest(draft.case_id, self._results)}"
            )
        outputs, manifest = self._outputs(draft), self._run.manifest
        if draft.outputs not in (None, outputs):
            problem = f"{draft.subject}: was decided on other outputs than this run has; look at it again"
            raise self._refusal(draft, problem)
        self._newer.refuse_conflict(draft)
        draft = replace(draft, withdraws=[])
        if draft.decision == "withdrawn":
            draft = replace(draft, withdraws=self._lines_to_withdraw(draft), cases=[], grade=None)
        elif draft.case_id is None:
            named = self._waivable_gate(draft).cases
            # A draft from the page covers the cases that the gate listed there.
            draft = replace(draft, cases=draft.cases if draft.run_id and draft.seen else named)
        else:
            draft = _with_grade(draft, self._run, self._results[draft.case_id])
        draft = with_reworded_fact(draft, self._run)
        decision = replace(
            draft, outputs=outputs, run_id=manifest.run_id, commit=manifest.git_commit, time=now(), seen=None
        )
        self._journal.append(decision)
        self._index(len(self._journal), decision)
        return decision

    def _index(self, line: int, decision: Decision) -> None:
        self._lines[decision.case_id, decision.gate].append(line)
        self._withdrawn.update(decision.withdraws)
        if decision.draft_id:
            self._applied.add((decision.draft_id, decision.outputs))

    def _with_real_ids(self, draft: Decision) -> Decision:
        case_id = draft.case_id and normalize_name(draft.case_id)
        cases = [self._real_ids.get(name, name) for name in draft.cases]
        return replace(draft, case_id=self._real_ids.get(case_id or "", case_id), cases=cases)

    def _outputs(self, draft: Decision) -> str:
        result = self._results.get(draft.case_id or "")
        return result.outputs_hash if result else self._run.run_hash

    def _refusal(self, draft: Decision, problem: str) -> InputError:
        """A draft from this run's own page was valid when made, so it is stale. Any other is an error."""
        return StaleDraft(problem) if draft.run_id == self._run.manifest.run_id else InputError(problem)

    def _lines_to_withdraw(self, draft: Decision) -> list[int]:
        """The latest decision, with the waivers that it overruled. An objection that it overruled returns."""
        journal, outputs = self._journal, self._outputs(draft)
        on_subject = {line: journal[line - 1] for line in self._lines[draft.case_id, draft.gate]}
        earlier = {
            line: decision
            for line, decision in on_subject.items()
            if line not in self._withdrawn and decision.decision != "withdrawn"
        }
        in_force = not_overruled(d for d in earlier.values() if not has_expired(d, outputs))
        # An expired decision can be withdrawn too, since its ruling may be kept for later runs.
        choices = [d for d in in_force or earlier.values() if draft.side in (None, d.side)]
        if not choices:
            evidence = self._run.evidence.get(draft.case_id or "")
            withdrawals = [decision for decision in on_subject.values() if decision.decision == "withdrawn"]
            if evidence and kept_ruling(evidence, withdrawals, self._run.manifest.run_id):
                return []
            raise self._refusal(draft, f"{draft.subject}: there is no decision to withdraw")
        target = choices[-1]

        def is_withdrawn_too(decision: Decision) -> bool:
            if any(decision is other for other in in_force):
                return False
            if decision.is_against_release or decision.decision == "read":
                return _content(decision) == _content(target)
            return True

        return [
            line for line, decision in earlier.items() if decision is target or is_withdrawn_too(decision)
        ]

    def _waivable_gate(self, draft: Decision) -> GateResult:
        gates = {gate.name: gate for gate in self._run.verdict.gates}
        gate = gates.get(draft.gate or "")
        if gate is None:
            problem = f"this run has no gate {draft.gate!r}; {suggest(draft.gate or '', gates)}"
            raise self._refusal(draft, problem)
        if gate not in self._run.verdict.own_gates:
            raise self._refusal(draft, f"{gate.name} belongs to another stage; decide in that stage's folder")
        if gate.name == STOPPED_EARLY:
            raise InputError("cases that were never called cannot be waived; run it again with `--reuse`")
        if gate.status == "invalid":
            problem = f"{gate.name} makes the run invalid, which no decision clears; fix it and run again"
            raise self._refusal(draft, problem)
        if draft.decision != "accepted":
            raise InputError(
                f"a gate can only be `accepted` or `withdrawn`; `{draft.decision}` is for a case"
            )
        if gate.status == "pass" and not gate.waived:
            raise self._refusal(draft, f"{gate.name} passes, so there is nothing to accept")
        return gate


def _content(decision: Decision) -> tuple[str | None, ...]:
    """The same for a decision that one person recorded twice."""
    return normalize_reviewer(decision.by), decision.decision, decision.side, decision.grade


def _with_grade(draft: Decision, run: RunData, result: CaseResult) -> Decision:
    if draft.decision != "grader-wrong":
        if draft.side or draft.grade:
            raise InputError(f"{draft.subject}: a side and a grade go with `grader-wrong` only")
        return draft
    # By default, the candidate's grade is reversed.
    side = draft.side or "candidate"
    failed = any(graded.passed is False for graded in run.evidence[result.case_id].side(side))
    failed |= side == "candidate" and (result.movement == "suspect" or result.judge_winner == "baseline")
    return replace(draft, side=side, grade=draft.grade or ("pass" if failed else "fail"))
