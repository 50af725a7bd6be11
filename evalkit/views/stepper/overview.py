"""What the browser knows of the whole run: the verdict, the sign-off, and a short row for each case."""

import shlex
from collections import defaultdict
from typing import Any

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.cases import RISKS
from evalkit.records.decisions import Decision
from evalkit.records.results import MOVEMENTS, CaseResult
from evalkit.views.labels import headline
from evalkit.wording import listing, shorten

MOST_SIGN_OFF_LINES = 200
MOST_NOTE_CHARACTERS = 1000


def overview(run: StoredRun) -> dict[str, Any]:
    verdict, lines = run.verdict, sign_off(run)
    return {
        "runId": run.manifest.run_id,
        "runHash": run.run_hash,
        "folder": shlex.quote(str(run.folder)),
        "names": {"baseline": run.manifest.baseline.name, "candidate": run.manifest.candidate.name},
        "status": verdict.status,
        "headline": headline(verdict),
        "gates": [
            {"name": g.name, "status": g.status, "detail": shorten(g.detail, 1000), "waived": g.waived}
            for g in verdict.reasons + [gate for gate in verdict.gates if gate.waived]
        ],
        "signOff": lines[:MOST_SIGN_OFF_LINES],
        "signOffLeftOut": len(lines[MOST_SIGN_OFF_LINES:]),
        "movements": MOVEMENTS,
        "risks": RISKS,
    }


def gates_by_case(run: StoredRun) -> dict[str, list[str]]:
    names = defaultdict(list)
    for gate in run.verdict.gates:
        for case_id in gate.cases:
            names[case_id].append(gate.name)
    return names


def row(result: CaseResult, gates: dict[str, list[str]]) -> dict[str, Any]:
    """All that the filters, other than the text one, and a decision need."""
    return {
        "id": result.case_id,
        "movement": result.movement,
        "risk": result.tier,
        "tags": result.tags,
        "failed": result.failed_checks,
        "gates": gates.get(result.case_id, []),
        "decision": result.decision,
        "outputs": result.outputs_hash,
    }


def sign_off(run: StoredRun) -> list[dict[str, Any]]:
    """Decisions in force, then the others, newest first. Those that were made in one go share a line."""
    in_force = set(map(id, run.decisions_in_force))
    subjects = defaultdict(list)
    for made in reversed(run.all_decisions):
        key = id(made) in in_force, made.decision, ruling(made), made.by, made.note, made.time, made.commit
        subjects[key].append(shorten(made.subject))
    lines = [
        {
            "inForce": counts,
            "decision": kind,
            "ruling": words,
            "subjects": listing(reversed(names)),
            "by": shorten(by),
            "note": shorten(note, MOST_NOTE_CHARACTERS),
            "time": (time or "unknown").replace("T", " ").replace("Z", " UTC"),
            "commit": commit[:10] if commit else "none",
        }
        for (counts, kind, words, by, note, time, commit), names in subjects.items()
    ]
    return sorted(lines, key=lambda line: not line["inForce"])


def ruling(decision: Decision) -> str:
    if decision.decision == "grader-wrong":
        return f"grader wrong: the {decision.side} {'passes' if decision.grade == 'pass' else 'fails'}"
    return "accepted (waived)" if decision.decision == "accepted" else decision.decision
