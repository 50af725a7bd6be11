"""One case's trials of an unchanged system: how often it passed, and what it answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high
from typing import NamedTuple

from evalkit import stats
from evalkit.records.cases import Case
from evalkit.verdict.evidence.graded_trial import GradedTrial

LARGEST_K = 10


class Answer(NamedTuple):
    """The trials that said the same, called the same tools and got the same grade."""

    text: str
    tools: tuple[str, ...]
    passed: bool
    reason: str
    trials: int


@dataclass(frozen=True)
class Repeated:
    case: Case
    # Only those with a valid output and grade.
    trials: list[GradedTrial]

    @cached_property
    def passes(self) -> int:
        return sum(bool(graded.passed) for graded in self.trials)

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < len(self.trials)

    @property
    def can_fail(self) -> bool:
        """False where scores alone grade it, with no threshold."""
        return any(graded.grade and graded.grade.checks for graded in self.trials)

    @cached_property
    def values(self) -> dict[str, list[float]]:
        """For each metric, the values that the trials have."""
        found: dict[str, list[float]] = {}
        for graded in self.trials:
            for name, value in graded.values().items():
                found.setdefault(name, []).append(value)
        return found

    def answers(self) -> list[Answer]:
        """The commonest first."""
        alike: dict[tuple[str, tuple[str, ...], bool], list[GradedTrial]] = {}
        for graded in self.trials:
            tools = tuple(call.name for call in graded.output.tool_calls)
            alike.setdefault((graded.output.text or "", tools, bool(graded.passed)), []).append(graded)
        answers = (Answer(*key, "" if key[2] else same[0].reason, len(same)) for key, same in alike.items())
        return sorted(answers, key=lambda answer: -answer.trials)


class PassK(NamedTuple):
    k: int
    pass_at_k: float
    pass_power_k: float
    # Those with at least k valid trials.
    cases: int


def usual_trials(cases: Sequence[Repeated]) -> int:
    return median_high(len(case.trials) for case in cases)


def pass_k(cases: Sequence[Repeated]) -> list[PassK]:
    rows = []
    for k in range(1, min(usual_trials(cases), LARGEST_K) + 1):
        enough = [case for case in cases if len(case.trials) >= k]
        counts = [case.passes for case in enough], [len(case.trials) for case in enough]
        rows.append(PassK(k, stats.pass_at_k(*counts, k), stats.pass_power_k(*counts, k), len(enough)))
    return rows
