"""Adds to a case the wording that a person has ruled right, so that nobody rules on it twice.

A case requires "30 days", and the candidate says "a month". With `grader-wrong`, type `a month` in the
stepper's wording field, or pass `--wording "a month"`. It is added to the case file as an alternative, so
later runs pass it; commit that file. Withdrawing the decision removes it again.

The failed answer must hold the wording, and lack only one required phrase. The cases must be in a JSON Lines,
JSON or YAML file of the project. With `--gates-from`, the change to the case gives `review`, as any easier
case does.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.files.interop.cases.editing import set_wording
from evalkit.grading.matching.phrases import states
from evalkit.records.cases import alternatives, quoted_fact
from evalkit.records.decisions import Decision
from evalkit.systems.thinking import without_thinking
from evalkit.util.errors import InputError
from evalkit.util.project import locate, project_folder
from evalkit.util.secrets import Secrets
from evalkit.util.wording import listing, quoted


def with_reworded_fact(draft: Decision, run: RunData) -> Decision:
    """Checks the draft's wording, and fills in the required phrase that it stands for."""
    wording = " ".join((draft.wording or "").split())
    if not wording:
        return replace(draft, wording=None, fact=None)
    if not (draft.decision == "grader-wrong" and draft.grade == "pass" and draft.case_id and draft.side):
        raise InputError(f"{draft.subject}: a wording goes with `grader-wrong` and the grade `pass` only")
    evidence = run.evidence[draft.case_id]
    case, failed = evidence.case, [graded for graded in evidence.side(draft.side) if graded.passed is False]
    answers = [text for g in failed if states(text := without_thinking(g.output).text or "", wording)]
    if not answers:
        raise InputError(f"{draft.subject}: no failed answer of the {draft.side} has {quoted(wording)}")
    lacking = [
        fact for fact in case.expectations.required_facts if not all(states(text, fact) for text in answers)
    ]
    if case.grading == "judge" or not lacking:
        raise InputError(f"{draft.subject}: the answer lacks no required phrase; leave the wording out")
    if len(lacking) > 1:
        raise InputError(
            f"{draft.subject}: the answer lacks {listing(map(quoted_fact, lacking))}, and a wording can "
            "stand for only one; leave the wording out, and edit the case"
        )
    if states(case.input.question, wording):
        raise InputError(
            f"{draft.subject}: the question has {quoted(wording)} too, so a wrong answer could pass"
        )
    if Secrets().hide(wording) != wording or run.publishable(wording) != wording:
        raise InputError(
            f"{draft.subject}: the wording holds hidden text, which must not go into a case file"
        )
    if _case_file(run) is None:
        raise InputError(
            f"{draft.subject}: the run's cases are in no file of this project; leave the wording out"
        )
    return replace(draft, wording=wording, fact=alternatives(lacking[0])[0])


def update_case_file(run: RunData, added: Sequence[Decision]) -> None:
    """A withdrawal takes the wording out again. Repeating an update changes nothing."""
    journal = [*run.all_decisions, *added]
    for decision in added:
        changes = [(decision, True), *((journal[line - 1], False) for line in decision.withdraws)]
        for about, is_accepted in changes:
            if about.case_id and about.fact and about.wording and (path := _case_file(run)):
                set_wording(path, about.case_id, about.fact, about.wording, is_accepted)


def _case_file(run: RunData) -> Path | None:
    """A run folder may be untrusted, so it can name only a file within the project."""
    path = locate(run.manifest.cases.source).resolve()
    return path if path.is_file() and path.is_relative_to(project_folder().resolve()) else None
