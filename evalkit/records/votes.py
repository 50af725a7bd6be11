"""A vote: which of a case's two answers a person preferred, without knowing the sides."""

from msgspec import Struct

from evalkit.records.judgments import Winner
from evalkit.util.names import normalize_name


class Vote(Struct, rename="camel", omit_defaults=True):
    """One person's blind choice between the two sides' answers to a case.

    Attributes:
        case_id, by, time, note: Which case, who voted, when, and what they wrote.
        winner: The side that they preferred, if any.

    Example:
        >>> review.vote(review.items()[0].id, "A", by="QA")
        >>> [(vote.case_id, vote.by) for vote in run.votes]
        [('refund', 'QA')]
    """

    case_id: str
    by: str
    winner: Winner
    # The hash of the two answers that were shown. The vote expires if they change.
    pair: str
    time: str
    note: str = ""


class Unblinding(Struct):
    """Records that a person has seen which answer came from which side."""

    by: str
    time: str


def normalize_reviewer(name: str) -> str:
    """One spelling of a reviewer's name, so that nobody counts twice for typing it another way."""
    return " ".join(normalize_name(name).casefold().split())
