"""A vote: which of a case's two answers a person preferred, without knowing the sides."""

from msgspec import Struct

from evalkit.records.judgments import Winner


class Vote(Struct, rename="camel", omit_defaults=True):
    case_id: str
    by: str
    winner: Winner
    # The hash of the two answers that were shown.
    pair: str
    time: str
    note: str = ""
