"""A decision: what a named person ruled on a case or a gate."""

from typing import Any, Literal

from msgspec import field

from evalkit.errors import Problems
from evalkit.records.conform import Record
from evalkit.records.outputs import Side
from evalkit.records.rows import read_rows

DecisionKind = Literal["accepted", "grader-wrong", "regression", "read"]


class Decision(Record, rename="camel"):
    decision: DecisionKind
    by: str
    note: str
    case_id: str | None = None
    gate: str | None = None
    # For `grader-wrong`: whose outputs, and the person's grade for them.
    side: Side | None = None
    grade: Literal["pass", "fail"] | None = None
    # For a gate: the cases that it named. It waives no others.
    cases: list[str] = field(default_factory=list)
    # The hash of the outputs that it was made on. It lapses if they change.
    outputs: str | None = None
    run_id: str | None = None
    commit: str | None = None
    time: str | None = None

    @property
    def subject(self) -> str:
        return self.case_id or f"gate {self.gate}"

    @property
    def is_against_release(self) -> bool:
        return self.decision == "regression" or (self.side, self.grade) in (
            ("candidate", "fail"),
            ("baseline", "pass"),
        )


def read_decisions(source: Any) -> list[Decision]:
    problems = Problems()
    decisions = [decision for _, decision in read_rows(source, Decision, "decisions", problems)]
    problems.raise_if_any()
    return decisions
