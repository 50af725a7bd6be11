"""What an audit of a suite found."""

from typing import Any

from msgspec import Struct

from evalkit.records.cases import Risk


class Tally(Struct):
    caught: int = 0
    spoilt: int = 0


class Gap(Struct):
    """A case whose checks let a wrong answer pass."""

    case_id: str
    risk: Risk
    # The kinds of wrong answer that its checks passed, and those that they failed.
    missed: list[str]
    caught: list[str]
    # Expectations to add, as a case file writes them, which would catch more of those.
    add: dict[str, Any]


class BrittleCheck(Struct):
    case_id: str
    check: str
    # Two answers of one system that seem to say the same.
    passed: str
    failed: str


class Audit(Struct):
    """Whether a suite's checks would notice a wrong answer. It is what audit.json holds.

    Attributes:
        share_caught, caught, spoilt: The wrong answers that the checks failed. The share is None with none.
        by_kind: The same counts for each kind of wrong answer.
        cases: How many cases were audited.
        weak_cases: The ids of the cases that the question, or most other cases' answers, would pass.
        gaps: Each case that passed any wrong answer, with expectations to `add`. Weak ones come first.
        brittle_checks: The checks that failed a rewording of a passing answer.
        not_audited: The ids of the other cases, by the reason.

    Example:
        >>> evalkit.audit(run).weak_cases
        []
    """

    run_id: str
    share_caught: float | None
    caught: int
    spoilt: int
    by_kind: dict[str, Tally]
    cases: int
    weak_cases: list[str]
    gaps: list[Gap]
    brittle_checks: list[BrittleCheck]
    not_audited: dict[str, list[str]]
