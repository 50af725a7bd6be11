"""Has a judge add to drafted cases the statements that all of their answers make."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing

from msgspec.structs import replace

from evalkit.analysis.expectations.agreed import question_of
from evalkit.files.readers.parameter_files import read_parameters
from evalkit.files.store import RunFolder
from evalkit.files.store.journal import Journal
from evalkit.grading.judge import prompts
from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.judge.scorer import JudgeRequest
from evalkit.grading.statements import statements_of
from evalkit.privacy.patterns import MARK
from evalkit.records.cases import Case, Check
from evalkit.records.judgments import Judgment
from evalkit.records.outputs import SIDES, Output
from evalkit.records.parameters import Parameters
from evalkit.systems.limits.shared import SharedLimits
from evalkit.util.errors import InputError, Problems
from evalkit.util.event_loop import run_sync
from evalkit.util.project import project_folder, scratch_folder
from evalkit.util.secrets import Secrets
from evalkit.util.wording import counted

# The first claims are usually the answer, and each further one is another chance of a false regression.
MOST_STATEMENTS = 3


def add_statements(
    drafts: dict[str, Case], answers: Mapping[str, Sequence[Output]], source: str, folder: RunFolder
) -> list[str]:
    """Changes `drafts`. The judge's replies are kept in the folder, so that none is paid for twice."""
    problems = Problems()
    parameters, places = read_parameters(source, problems, Parameters, ("cases", "target", *SIDES))
    problems.raise_if_any()
    if not (parameters.judge and parameters.has_llm_judge):
        raise InputError(f"{source}: needs a `judge` that is a language model")
    prose = [case for case in drafts.values() if _is_prose(case, answers[case.id])]
    journal = Journal(
        folder.path / "draft-judgments.jsonl", Judgment, Secrets(parameters.judge.secret_variables)
    )
    with scratch_folder() as scratch, folder.writing(), closing(journal):
        models = JudgeModels(parameters, project_folder(), scratch, places, problems)
        problems.raise_if_any()

        async def for_all() -> list[list[str]]:
            asking = (_agreed_statements(models, case, answers[case.id]) for case in prose)
            found = await asyncio.gather(*asking, return_exceptions=True)
            for case, result in zip(prose, found, strict=True):
                if isinstance(result, JudgeError):
                    raise InputError(
                        f"{case.id}: {result}; the same command continues from the replies so far"
                    )
                if isinstance(result, BaseException):
                    raise result
            return [result for result in found if isinstance(result, list)]

        with models.open(journal, SharedLimits(parameters.max_spend)):
            judged = [
                _judged(case, said) for case, said in zip(prose, run_sync(for_all()), strict=True) if said
            ]
    drafts |= {case.id: case for case in judged}
    return [
        f"The judge added statements to {counted(len(judged), 'case')}, which now need a judge to grade them."
    ]


def _is_prose(case: Case, outputs: Sequence[Output]) -> bool:
    is_json = any(check.type.endswith("-json") for check in case.expectations.checks)
    has_text = all((output.text or "").strip() for output in outputs)
    return has_text and not (is_json or case.expectations.must_refuse or case.input.is_conversation)


async def _agreed_statements(models: JudgeModels, case: Case, outputs: Sequence[Output]) -> list[str]:
    material = {"question": question_of(case), "text": outputs[0].text}
    reply = await models.clients["judge"].ask(prompts.CLAIMS, material)
    statements = [claim for claim in dict.fromkeys(reply.claims) if claim.strip() and MARK not in claim]
    for output in outputs:
        if statements:
            asking = _judged(case, statements)
            found = await models.get_findings(asking, output, JudgeRequest(statements=statements_of(asking)))
            statements = [
                text for text, (holds, _) in zip(statements, found.statements, strict=True) if holds
            ]
    return statements[:MOST_STATEMENTS]


def _judged(case: Case, statements: Sequence[str]) -> Case:
    """A judge reads all of `requiredFacts` for their meaning, so the exact phrases become checks."""
    expected = case.expectations
    checks = [*(Check("phrase", fact) for fact in expected.required_facts), *expected.checks]
    return replace(
        case, grading="judge", expectations=replace(expected, required_facts=[*statements], checks=checks)
    )
