"""A cause as it is reported, and the association that a search finds before it is counted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from evalkit.analysis.causes.contrast import Direction, Pair

Kind = Literal["cases", "answers"]
# With fewer independent cases than this behind it, a pattern is not reported.
FEWEST_CASES = 3


@dataclass
class Association:
    kind: Kind
    # Follows "12 of 30 regressions".
    predicate: str
    holds: Callable[[Pair], bool]
    # The log of a p-value; lower is stronger.
    log_p: float
    # For a change all over the run, the change that would be its reverse.
    reverse: Callable[[Pair], bool] | None = None
    # Further detail about the moved cases that it holds for.
    detail: Callable[[list[Pair]], str] | None = None
    # A change in the moved cases' own text may follow from the outcome, so its p-value overstates it.
    may_lead: bool = True
    also: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cause:
    """A pattern among the cases that moved. It is an association, and not proof.

    Attributes:
        cause: The finding as a sentence.
        kind: Whether it is about the "cases" or about the "answers".
        explains: Which movement, such as "regressions".
        case_ids: The moved cases that it holds for, worst first.
        moved: How many cases moved that way.
        others, others_with: How many could have moved and did not, and for how many of those it holds.
        also: Explanations that were merged into this one.

    Example:
        >>> [cause.cause for cause in run.found_causes]  # One regression is too few for a pattern.
        []
    """

    cause: str
    kind: Kind
    explains: Direction
    # The sentence's predicate.
    label: str
    # The moved cases that it holds for, worst first.
    case_ids: list[str]
    moved: int
    # Among the cases that could have moved that way, and did not.
    others_with: int
    others: int
    run_wide: bool
    # Explanations that picked out much the same cases, and were merged into this one.
    also: list[str]

    @property
    def moved_with(self) -> int:
        """For how many of the moved cases it holds.

        Example:
            >>> shares = [cause.moved_with / cause.moved for cause in run.found_causes]
        """
        return len(self.case_ids)

    @property
    def title(self) -> str:
        """A short name for its cases.

        Example:
            >>> cases_by_cause = {cause.title: cause.case_ids for cause in run.found_causes}
        """
        return f"{self.explains} that {self.label}"
