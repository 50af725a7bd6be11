"""What a judge said: its replies as they came, and what was made of them."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from evalkit.records.outputs import Side
from evalkit.records.validation import Record

Winner = Literal["baseline", "candidate", "tie", "both_fail"]
Label = Literal["accepted", "grader-wrong", "regression"]


class Judgment(Struct, omit_defaults=True):
    """One reply of the judge, or of the embeddings model."""

    # The hash of the model and of the whole request.
    key: str
    task: str
    reply: str | None = None
    # Why the reply cannot be used, or why there is none.
    error: str | None = None
    # Calls made for it, retries included.
    calls: int = 0
    cost: float | None = None

    @property
    def role(self) -> str:
        return {"similarity": "embeddings", "user_turn": "simulated_user"}.get(self.task, "judge")


class Claim(Struct, omit_defaults=True):
    """A statement of the answer or of the reference, and how far other texts support it, from 0 to 1."""

    text: str
    in_passages: float | None = None
    # The index of the passage that supports it.
    passage: int | None = None
    # In the reference for a claim of the answer, and the other way round.
    in_other: float | None = None


class Findings(Struct, omit_defaults=True):
    """What the judge found in one trial. The judged metrics are computed from it."""

    answer: list[Claim] = field(default_factory=list)
    reference: list[Claim] = field(default_factory=list)
    # For each passage, whether it helps to reach the reference, and the answer.
    useful_for_reference: list[bool] = field(default_factory=list)
    useful_for_answer: list[bool] = field(default_factory=list)
    # Questions that the answer would suit, and the cosine of each with the one that was asked.
    questions: list[str] = field(default_factory=list)
    question_fit: list[float] = field(default_factory=list)
    # The cosine of the answer with the reference.
    similarity: float | None = None
    # With `"grading": "judge"`: whether each required fact, then each forbidden claim, is there, and why.
    statements: list[tuple[bool, str]] = field(default_factory=list)
    # For each rubric, the judge's score and its reason.
    rubrics: dict[str, int] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    # How many independent opinions the judge gave on the answer, and how many agree with these findings.
    opinions: int = 1
    agreeing: int = 1

    def says_the_same_as(self, other: "Findings") -> bool:
        return replace(self, opinions=other.opinions, agreeing=other.agreeing) == other


class Adjudication(Record, rename="camel"):
    """A person's ruling on a regression that only the judge saw, kept for when the same outputs recur."""

    pair: str
    case_id: str
    label: Label
    by: str
    note: str
    run_id: str
    time: str


class Preference(Struct, omit_defaults=True):
    """The judge's comparison of one case's first baseline trial with its first candidate trial."""

    # The hash of the case's input and expectations, and of the two answers.
    pair: str
    # None when a reply was unusable, and `reason` says why.
    winner: Winner | None
    reason: str
    regressed: bool = False
    # The expectations that the judge found the candidate to violate.
    violated: list[str] = field(default_factory=list)
    # Its choice with the baseline first, with the candidate first, and on a sample the former once more.
    picks: list[Winner] = field(default_factory=list)
    longer: Side | None = None
    adjudication: Adjudication | None = None
    # The mirror of `regressed`: the baseline lost because of a serious fault.
    improved: bool = False
    # False where the record only carries an earlier ruling, and no judge compared the answers.
    compared: bool = True


def agreed_winner(first: Winner, swapped: Winner) -> Winner:
    """A choice that changes with the order of the answers counts as a tie."""
    return first if first == swapped else "tie"
