"""When the judge has given enough opinions on one question."""

# A verdict stands once the opinions for it outnumber the others by a lead. A judge that slips on 2% of
# requests reaches a wrong lead of two once in 2,400 questions, and a wrong lead of three once in 118,000.
LEAD, LEAD_TO_FAIL = 2, 3
# A judge that is still torn after this many is unlikely to settle, so the majority stands.
MOST_OPINIONS = 7


def is_settled(agreeing: int, opinions: int, lead: int) -> bool:
    return agreeing - (opinions - agreeing) >= lead or opinions >= MOST_OPINIONS
