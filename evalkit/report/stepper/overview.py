"""What the browser knows of the whole run: the verdict, the sign-off, and a short row for each case."""

import shlex
from collections import defaultdict
from typing import Any

from evalkit.analysis.run_data import RunData
from evalkit.records.cases import RISKS
from evalkit.records.decisions import Decision, journal_mark
from evalkit.records.health import health_name
from evalkit.records.results import MOVEMENTS, CaseResult, GateResult
from evalkit.report.gate_titles import gate_title
from evalkit.report.labels import headline
from evalkit.util.wording import listing, shorten
from evalkit.verdict.people.decisions import kept_ruling

MOST_SIGN_OFF_LINES = 200
MOST_NOTE_CHARACTERS = 1000


def overview(run: RunData) -> dict[str, Any]:
    verdict, lines, subjects = run.verdict, sign_off(run), Subjects(run)
    # A waiver can be withdrawn even while its gate passes without it.
    waived = {decision.gate for decision in run.decisions_in_force}
    gates = verdict.reasons + [
        gate for gate in verdict.gates if gate.status == "pass" and gate.name in waived
    ]
    return {
        "runId": run.manifest.run_id,
        "runHash": run.run_hash,
        "folder": shlex.quote(str(run.folder)),
        "names": {"baseline": run.manifest.baseline.name, "candidate": run.manifest.candidate.name},
        "status": verdict.status,
        "headline": headline(verdict),
        "gates": [subjects.gate(gate) for gate in gates],
        "seen": journal_mark(run.all_decisions),
        "signOff": lines[:MOST_SIGN_OFF_LINES],
        "signOffLeftOut": len(lines[MOST_SIGN_OFF_LINES:]),
        "movements": MOVEMENTS,
        "risks": RISKS,
    }


class Subjects:
    """Describes cases and gates, with what people have decided on each."""

    def __init__(self, run: RunData) -> None:
        self._run = run
        self._latest = {
            (decision.case_id, decision.gate): (n, decision)
            for n, decision in enumerate(run.all_decisions, start=1)
        }
        self._withdrawals = [decision for decision in run.all_decisions if decision.decision == "withdrawn"]
        self._in_force = defaultdict(list)
        for decision in run.decisions_in_force:
            self._in_force[decision.case_id, decision.gate].append(
                [decision.side or "", _by_whom(ruling(decision), decision.by)]
            )

    def row(self, result: CaseResult) -> dict[str, Any]:
        """All that the filters, other than the text one, and a decision need."""
        row = {
            "id": result.case_id,
            "movement": result.movement,
            "risk": result.tier,
            "tags": result.tags,
            "failed": sorted({*result.failed_checks, *map(health_name, result.new_faults)}),
            "decision": result.decision,
            "outputs": result.outputs_hash,
        } | self._decided(result.case_id, None)
        kept = kept_ruling(self._run.evidence[result.case_id], self._withdrawals, self._run.manifest.run_id)
        if kept and "withdrawable" not in row:
            row["withdrawable"] = [["", f"{_by_whom(kept.label, kept.by)}, in an earlier run"]]
        return row

    def gate(self, gate: GateResult) -> dict[str, Any]:
        return {
            "name": gate.name,
            "title": gate_title(gate.name),
            "status": gate.status,
            "detail": shorten(gate.detail, 1000),
            "waived": gate.waived,
            "canBeWaived": gate.status in ("block", "review") and gate in self._run.verdict.own_gates,
            "cases": gate.cases,
            "withdrawable": [],
        } | self._decided(None, gate.name)

    def _decided(self, case_id: str | None, gate: str | None) -> dict[str, Any]:
        """`withdrawable` has the decisions in force, and `latest` the last line of the journal."""
        found: dict[str, Any] = {}
        if in_force := self._in_force.get((case_id, gate)):
            found["withdrawable"] = in_force
        if latest := self._latest.get((case_id, gate)):
            line, decision = latest
            found["latest"] = [line, f"{shorten(decision.by)} recorded a decision: {ruling(decision)}"]
        return found


def _by_whom(words: str, by: str) -> str:
    return f"{words} by {shorten(by)}"


def sign_off(run: RunData) -> list[dict[str, Any]]:
    """Decisions in force, then the others, newest first. Those that were made together share a line."""
    in_force = set(map(id, run.decisions_in_force))
    withdrawn = {line for decision in run.all_decisions for line in decision.withdraws}
    subjects = defaultdict(list)
    for line, decision in reversed(list(enumerate(run.all_decisions, start=1))):
        is_in_force = id(decision) in in_force or decision.decision == "withdrawn"
        state = "withdrawn" if line in withdrawn else "not in force"
        subjects[
            is_in_force, state, ruling(decision), decision.by, decision.note, decision.time, decision.commit
        ].append(shorten(decision.subject))
    lines = [
        {
            "inForce": is_in_force,
            "state": state,
            "ruling": words,
            "subjects": listing(reversed(names)),
            "by": shorten(by),
            "note": shorten(note, MOST_NOTE_CHARACTERS),
            "time": (time or "unknown").replace("T", " ").replace("Z", " UTC"),
            "commit": commit[:10] if commit else "none",
        }
        for (is_in_force, state, words, by, note, time, commit), names in subjects.items()
    ]
    return sorted(lines, key=lambda line: not line["inForce"])


def ruling(decision: Decision) -> str:
    if decision.decision == "grader-wrong":
        return f"grader wrong: the {decision.side} {'passes' if decision.grade == 'pass' else 'fails'}"
    return "accepted (waived)" if decision.decision == "accepted" else decision.decision
