"""Asks the judge whether a case that regressed on required phrases alone says the same in other words.

When a case regresses on required phrases alone, the judge is asked whether the answer only rewords them.

For example, a case requires "30 days", and the candidate says "a calendar month". An LLM judge is asked once,
about the first failing answer. If the meaning is the same, the case's evidence, the gate and the stepper say
so. The case still counts as regressed until a person decides `grader-wrong`, or adds the wording to the case.
"""

from msgspec.structs import replace

from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.judge.scorer import JudgeRequest
from evalkit.grading.statements import statements_of
from evalkit.records.cases import Case
from evalkit.records.trials import Grade
from evalkit.systems.thinking import without_thinking
from evalkit.verdict.movement.rewording import MissingFacts


async def with_judges_view(
    judge_models: JudgeModels, case: Case, missing: MissingFacts, grade: Grade
) -> Grade | None:
    """The grade with the judge's reasons added, if it finds every missing fact. The outcome stays `fail`."""
    statements = [statements_of(case)[place] for place in missing.checks]
    try:
        findings = await judge_models.get_findings(
            case, without_thinking(missing.output), JudgeRequest(statements=statements)
        )
    except JudgeError:
        # The case stays regressed, as it would without a judge.
        return None
    if not all(holds for holds, _ in findings.statements):
        return None
    reasons = {
        check.name: f"{check.reason}, but the judge finds it in other words: {reason}"
        for check, (_, reason) in zip(missing.checks.values(), findings.statements, strict=True)
    }
    checks = [replace(check, reason=reasons.get(check.name, check.reason)) for check in grade.checks]
    return replace(grade, checks=checks, reworded=True)
