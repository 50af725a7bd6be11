"""When the judge has given enough opinions on one question."""

# A verdict is final once its opinions outnumber the others by the lead. A judge that is wrong on 2% of
# requests reaches a wrong lead of two once in 2,400 questions, and a wrong lead of three once in 118,000.
LEAD, LEAD_TO_FAIL = 2, 3
# A judge that is still undecided after this many is unlikely to settle, so the majority decides.
MOST_OPINIONS = 7


def is_settled(agreeing: int, opinions: int, lead: int) -> bool:
    return agreeing - (opinions - agreeing) >= lead or opinions >= MOST_OPINIONS
