"""One trial with its grade."""

from typing import NamedTuple

from evalkit.records.health import HealthFault
from evalkit.records.outputs import Output
from evalkit.records.trials import CheckResult, Grade, Trial


class GradedTrial(NamedTuple):
    trial: Trial
    # None when the call failed.
    grade: Grade | None

    @property
    def output(self) -> Output:
        return self.trial.output

    @property
    def is_remembered(self) -> bool:
        """Whether an earlier run made it."""
        return self.trial.remembered_from is not None

    @property
    def passed(self) -> bool | None:
        """None when there is no valid output or no valid grade."""
        if self.grade is None or self.grade.outcome == "ungraded":
            return None
        return self.grade.outcome == "pass"

    @property
    def failed_checks(self) -> list[CheckResult]:
        """The checks that made it fail. A person's grade can leave a failure with none, or overrule them."""
        if self.grade is None or self.grade.outcome != "fail":
            return []
        return [check for check in self.grade.checks if check.binding and check.passed is False]

    @property
    def passed_checks(self) -> bool:
        """As `passed`, without health: only the candidate can fail on that, and it depends on re-runs."""
        if self.passed is False and (failed := self.failed_checks):
            return all(check.is_health for check in failed)
        return bool(self.passed)

    @property
    def health_faults(self) -> tuple[HealthFault, ...]:
        return self.grade.health.faults if self.grade and self.grade.health else ()

    @property
    def reason(self) -> str:
        """Why it did not pass."""
        if self.grade is None:
            return str(self.output.error or "it has not been graded")
        wanted = None if self.grade.outcome == "ungraded" else False
        return "; ".join(
            f"{check.name}: {check.reason}" for check in self.grade.checks if check.passed is wanted
        )

    def values(self) -> dict[str, float]:
        """Every metric that this trial has a value for."""
        passed = None if self.passed is None else self.passed_checks
        # A server's load on another day says nothing about the change.
        latency = None if self.is_remembered else self.output.latency_ms
        measured = {"pass_rate": passed, "latency_ms": latency, "cost": self.output.cost}
        if self.output.ttft_ms is not None and not self.is_remembered:
            measured["ttft_ms"] = self.output.ttft_ms
        known = {name: float(value) for name, value in measured.items() if value is not None}
        return known | (self.grade.metrics if self.grade else {})
