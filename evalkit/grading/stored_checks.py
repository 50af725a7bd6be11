"""Runs a stored run's checks on other answers, with no judge, metric or health signal."""

from pathlib import Path
from typing import Any

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.grading.checks.expectations import check_expectations
from evalkit.grading.checks.registry import CompiledCheck
from evalkit.grading.evaluator import Evaluator
from evalkit.grading.health import SystemPrompts
from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.records.cases import Case, Check
from evalkit.records.health import Health
from evalkit.records.outputs import Output
from evalkit.records.parameters import Parameters
from evalkit.records.trials import Trial
from evalkit.util.errors import Problems


class StoredChecks(Evaluator):
    def __init__(self, cases: list[Case], shared: list[Check], project: Path) -> None:
        parameters, places, problems = Parameters(checks=shared), SourceLocations(), Problems()
        no_judge = JudgeModels(parameters, project, project, places, problems)
        names = {case.id: f"case {case.id}" for case in cases}
        super().__init__(parameters, places, cases, names, project, no_judge, problems)
        problems.raise_if_any()
        self._prompts = SystemPrompts()

    def passes(self, case: Case, output: Output) -> bool:
        """For one of the cases that it was made with."""
        return self.grade(case, Trial("candidate", output), "", self._prompts).outcome == "pass"

    def meets(self, case: Case, output: Output) -> bool:
        """For any case, by its own expectations alone."""
        own = (CompiledCheck(check, self._project)(output, case) for check in case.expectations.checks)
        return all(result.passed for result in (*check_expectations(case, output, None), *own))

    def _health(self, *_: Any) -> Health:
        return Health()
