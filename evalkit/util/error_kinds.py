"""Names the kind of fault that an error message tells of, in fixed words that hold none of its text."""

import re

# Each name matches its own pattern, and no earlier one.
_KINDS = {
    "running out of memory": r"out.?of.?memory|\boom|memory.?error|(allocate|enough|insufficient) memory",
    "a rate limit": r"rate.?limit|too.?many.?requests|throttl|\b429\b",
    "a quota": r"quota|insufficient.(funds|credit|balance)",
    "the context length": r"context.?(length|window)|too many tokens|(prompt|input) is too long",
    "a timeout": r"time[d ]?.?out|deadline|\b504\b",
    "a failed connection": r"connect(ion|.?error)|(to|not) connect|broken pipe|econn|unreachable|socket",
    "a certificate": r"certificate|\bssl|\btls\b",
    "refused access": r"refused access|unauthori[sz]|forbidden|denied|authenticat|api.?key|\b40[13]\b",
    "a content filter": r"content.?(filter|policy)|moderation",
    "an unavailable server": r"unavailable|overloaded|bad.?gateway|no healthy|\b50[23]\b",
    "an internal error": r"internal.?(server.?)?error|server.?error|segmentation|segfault|\b500\b",
    "something not found": r"not.?found|does not exist|no such|\b404\b",
    "unreadable data": r"unreadable|\bjson|pars(e|ing)\b|decod|malformed",
    "an invalid request": r"invalid.?(request|argument|param)|bad.?request|validation",
    "a cancelled request": r"cancell?ed|abort",
}


def error_kind(message: str) -> str:
    """Empty if the message tells of no common fault."""
    opening = message[:300].lower()
    return next((name for name, pattern in _KINDS.items() if re.search(pattern, opening)), "")
