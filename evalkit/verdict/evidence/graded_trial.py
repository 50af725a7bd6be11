"""One trial with its grade."""

import sys
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evalkit.grading.checks.tool_checks import TOOL_CHECK_KINDS
from evalkit.grading.health.amounts import AMOUNTS
from evalkit.records.health import HealthFault
from evalkit.records.outputs import Output, Side
from evalkit.records.trials import CheckResult, Grade, Trial


class TrialFiles:
    """Reads a trial or a grade by its line."""

    def __init__(self, trial: Callable[[int], Trial] | None, grade: Callable[[int], Grade] | None) -> None:
        self.trial, self.grade = trial, grade


class GradedTrial(Struct, array_like=True, gc=False):
    """Made as `GradedTrial(trial, grade)`, and never changed. The grade is None when the call failed.

    In a large run `trial`, `output` and `grade` are read from disk each time. So a pass over all cases should
    use the other fields, which are filled in from those two.
    """

    # The records themselves, or their lines in `files`.
    trial_or_line: Trial | int
    grade_or_line: Grade | int | None
    files: Any = None

    side: Side = "baseline"
    rerun: bool = False
    calls: int = 0
    # Whether an earlier run made it.
    is_remembered: bool = False
    stopped_run: bool = False
    has_error: bool = False
    finish_reason: str | None = None
    reports_tool_calls: bool = False
    has_outside_grade: bool = False
    latency_ms: float | None = None
    ttft_ms: float | None = None
    cost: float | None = None
    cost_of_failed: float = 0
    # One for each of AMOUNTS.
    amounts: tuple[float | None, ...] = ()

    # None when there is no valid output or no valid grade.
    passed: bool | None = None
    # As `passed`, without health: only the candidate can fail on that, and it depends on re-runs.
    passed_checks: bool = False
    score: float | None = None
    # None where the grade has none.
    metrics: dict[str, float] | None = None
    inapplicable: tuple[str, ...] = ()
    has_health: bool = False
    health_faults: tuple[HealthFault, ...] = ()
    language: str = ""
    has_checks: bool = False
    has_tool_checks: bool = False
    # Whether any check, other than one of health, is not a metric's threshold.
    has_answer_checks: bool = False
    all_checks_passed: bool = True
    is_unchecked: bool = False
    is_judged: bool = False
    is_reworded: bool = False

    def __post_init__(self) -> None:
        if type(self.trial_or_line) is Trial:
            self._note_trial(self.trial_or_line)
        if type(self.grade_or_line) is Grade:
            self._note_grade(self.grade_or_line)

    def _note_trial(self, trial: Trial) -> None:
        output = trial.output
        self.side, self.rerun, self.calls = trial.side, trial.rerun, trial.calls
        self.is_remembered, self.stopped_run = trial.remembered_from is not None, trial.stopped_run
        self.has_error = output.error is not None
        self.finish_reason = output.finish_reason and sys.intern(str(output.finish_reason))
        self.reports_tool_calls = bool(output.tool_calls or output.called_no_tool)
        self.has_outside_grade = output.has_grade
        self.latency_ms, self.ttft_ms = output.latency_ms, output.ttft_ms
        self.cost, self.cost_of_failed = output.cost, trial.cost_of_failed or 0
        self.amounts = tuple([amount.read(output) for amount in AMOUNTS])

    def _note_grade(self, grade: Grade) -> None:
        self.passed = None if grade.outcome == "ungraded" else grade.outcome == "pass"
        failed = self.failed_checks
        self.passed_checks = all(check.is_health for check in failed) if failed else bool(self.passed)
        self.score, self.metrics = grade.score, grade.metrics or None
        self.inapplicable = tuple(grade.inapplicable)
        health = grade.health
        self.has_health = health is not None
        self.health_faults, self.language = (health.faults, health.language) if health else ((), "")
        self.has_checks, self.has_tool_checks, self.has_answer_checks = bool(grade.checks), False, False
        self.all_checks_passed = True
        for check in grade.checks:
            self.has_tool_checks |= check.binding and check.kind in TOOL_CHECK_KINDS
            self.has_answer_checks = self.has_answer_checks or not (check.kind == "metric" or check.is_health)
            self.all_checks_passed &= bool(check.passed)
        self.is_unchecked, self.is_reworded = grade.unchecked, grade.reworded
        self.is_judged = grade.findings is not None

    def with_grade(self, grade: Grade) -> "GradedTrial":
        graded = replace(self, grade_or_line=grade)
        graded._note_grade(grade)
        return graded

    @property
    def trial(self) -> Trial:
        held = self.trial_or_line
        return self.files.trial(held) if isinstance(held, int) else held

    @property
    def output(self) -> Output:
        return self.trial.output

    @property
    def grade(self) -> Grade | None:
        held = self.grade_or_line
        return self.files.grade(held) if isinstance(held, int) else held

    @property
    def has_grade(self) -> bool:
        return self.grade_or_line is not None

    @property
    def failed_checks(self) -> list[CheckResult]:
        """The checks that made it fail. A person's grade can leave a failure with none, or overrule them."""
        if self.passed is not False or not (grade := self.grade):
            return []
        return [check for check in grade.checks if check.binding and check.passed is False]

    @property
    def reason(self) -> str:
        """Why it did not pass."""
        if (grade := self.grade) is None:
            return str(self.output.error or "it has not been graded")
        wanted = None if grade.outcome == "ungraded" else False
        return "; ".join(f"{check.name}: {check.reason}" for check in grade.checks if check.passed is wanted)

    def values(self) -> dict[str, float]:
        """Every metric that this trial has a value for."""
        values = {} if self.passed is None else {"pass_rate": 1.0 if self.passed_checks else 0.0}
        # A server's load on another day says nothing about the change.
        if self.latency_ms is not None and not self.is_remembered:
            values["latency_ms"] = float(self.latency_ms)
        if self.cost is not None:
            values["cost"] = float(self.cost)
        if self.ttft_ms is not None and not self.is_remembered:
            values["ttft_ms"] = float(self.ttft_ms)
        return values | self.metrics if self.metrics else values
