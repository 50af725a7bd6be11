"""A decision: what a named person decided about a case or a gate."""

from collections.abc import Sequence
from typing import Literal

from msgspec import field

from evalkit.records.outputs import Side
from evalkit.records.validation import Record

DecisionKind = Literal["accepted", "grader-wrong", "regression", "read", "withdrawn"]


class Decision(Record, rename="camel"):
    """What a named person ruled on a case or a gate. evalkit fills in the fields that are not listed here.

    Args:
        decision: "accepted", "grader-wrong", "regression", "read" or "withdrawn".
        by: Who decided.
        note: Why.
        case_id, gate: What it is about; give one of them.
        side, grade: For "grader-wrong", whose answer it is, and whether that should "pass" or "fail".
        wording: For "grader-wrong", the answer's own words for the required phrase that it lacks. They are
            added to the case file as an alternative.

    Example:
        >>> run.decide(evalkit.Decision("regression", by="QA", note="It is 30 days", case_id="refund"))
    """

    decision: DecisionKind
    by: str
    note: str
    case_id: str | None = None
    gate: str | None = None
    # For `grader-wrong`: whose outputs, and the person's grade for them. `withdrawn` may name the side.
    side: Side | None = None
    grade: Literal["pass", "fail"] | None = None
    # For a gate: the cases that it named. It waives no others.
    cases: list[str] = field(default_factory=list)
    # The hash of the outputs that it was made on. It expires if they change.
    outputs: str | None = None
    run_id: str | None = None
    commit: str | None = None
    # When it was recorded; in a draft, when it was written.
    time: str | None = None
    # The id of the draft that it came from, which is applied only once.
    draft_id: str | None = None
    # In a draft: the `journal_mark` of the decisions that its author had on screen.
    seen: str | None = None
    # For `withdrawn`: the lines of decisions.jsonl that it takes back. With none, it takes back the ruling
    # that was kept from an earlier run.
    withdraws: list[int] = field(default_factory=list)
    wording: str | None = None
    # The required phrase that the wording stands for.
    fact: str | None = None

    @property
    def subject(self) -> str:
        """The case's id, or "gate" and the gate's name.

        Example:
            >>> evalkit.Decision("accepted", by="QA", note="Agreed", gate="cost").subject
            'gate cost'
        """
        return self.case_id or f"gate {self.gate}"

    @property
    def is_against_release(self) -> bool:
        """Whether it makes the candidate look worse.

        Example:
            >>> evalkit.Decision("regression", by="QA", note="Wrong", case_id="a").is_against_release
            True
        """
        return self.decision == "regression" or (self.side, self.grade) in (
            ("candidate", "fail"),
            ("baseline", "pass"),
        )


def journal_mark(journal: Sequence[Decision]) -> str:
    """The journal's length and last time. The time tells apart copies of a folder."""
    return f"{len(journal)}@{journal[-1].time}" if journal else "0"
