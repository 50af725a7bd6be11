"""Finds an error message that a system caught and sent as its answer."""

import re

from evalkit.records.health import HealthFault
from evalkit.util.wording import quoted

# A longer text that starts like an error is likelier to explain one.
_LONGEST_MESSAGE = 600
_STATUS = (
    r"(?:internal server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out"
    r"|too many requests)"
)
_PROGRAM_ERROR = re.compile(
    r"[\W_]{0,4}(?:"
    r"(?:(?:api|llm|http|server|internal|model|unexpected|unknown|fatal) )?(?:error|exception)"
    r"(?: code)?(?: \(?\d{3}\)?)?(?: (?:while |during )?\w+ing\b[\w ]{0,40})?[*_]{0,2}[:\]]"
    r"|(?-i:[\w.]*[A-Za-z](?:Error|Exception|Timeout))(?:: |\(['\"])"
    rf"|(?:http(?:/[\d.]+)? )?(?:[45]\d\d:? )?{_STATUS}\s*(?:[.:!(]|$)"
    r"|(?:the )?(?:upstream )?(?:request|connection|read|operation) "
    r"(?:timed out|timeout|failed|refused|error)"
    r"\s*(?:[.:!(]|$|after|with status)"
    r"|upstream connect error|no healthy upstream|rate limit (?:exceeded|reached)\s*(?:[.:!(]|$|for)"
    r"|you exceeded your current quota|(?:incorrect|invalid) api key|this model's maximum context length"
    r"|\w+' object (?:has no attribute|is not \w+able)"
    r"|(?:coroutine|generator|async_generator) object \S+ at 0x"
    r"|agent stopped due to|\[?object object\]"
    r")",
    re.IGNORECASE,
)
_DUMP = re.compile(
    r"Traceback \(most recent call last\)|\{\s*[\"']error[\"']\s*:\s*(?:\{\s*[\"']|[\"'][^\"'])"
    rf"|(?is:<(?:!doctype|html).{{0,300}}?<title>\s*(?:[45]\d\d |{_STATUS}))"
)
# A stream that broke off, a web framework's reply, and an SDK's object in place of its text.
_LIKELY_ERROR = re.compile(
    r"\[(?:[Ee]rror|ERROR)\b[^\]\n]*\]\s*$|^\{\s*\"detail\"\s*:[^{}]*\}$"
    r"|^(?:[A-Z]\w+\(|)(?:content|id|text|role)=['\"\[].*\b\w+=|^<[\w.]+ object at 0x"
)
_ABOUT_ERRORS = re.compile(r"error|exception|traceback|\bfail|crash", re.IGNORECASE)
_APOLOGY = re.compile(
    r"\W{0,4}(?:(?:oops|sorry|apologies|unfortunately|(?:i'm|i am|we're|we are) sorry|i apologi[sz]e)"
    r"\W+(?:but )?)?"
    r"(?:something went wrong|an? (?:\w+ )?error (?:has )?occurred"
    r"|there was an? (?:\w+ )?(?:error|problem) \w+ing"
    r"|(?:i|we)(?:'ve| have)? (?:encountered|ran into) an? (?:\w+ )?(?:error|issue|problem)"
    r"|(?:i'm|i am|we're|we are) (?:having|experiencing) (?:some )?(?:technical|trouble connecting)"
    r"|(?:the|our) (?:service|model|server|assistant) is (?:\w+ly )?(?:unavailable|overloaded))",
    re.IGNORECASE,
)
# What a program prints for a missing answer, but also what a classifier may be meant to say.
_PLACEHOLDERS = frozenset(("none", "null", "undefined", "nan", "error"))


def find_error_text(answer: str, question: str) -> HealthFault | None:
    text = answer.strip()
    is_short = len(text) <= _LONGEST_MESSAGE
    if _DUMP.match(text) or (is_short and _PROGRAM_ERROR.match(text)):
        # Asked about an error, a good answer may begin by quoting it.
        return _fault(text, certain=not _ABOUT_ERRORS.search(question))
    if _LIKELY_ERROR.match(text[:400]) or (text.endswith("]") and _LIKELY_ERROR.search(text[-200:])):
        return _fault(text, certain=False)
    if not is_short:
        return None
    if found := _APOLOGY.match(text.replace("’", "'")):
        # "Something went wrong with your payment" can be a true answer.
        is_generic = not re.match(r" (?:with|in|when|on|because)\b", text[found.end() :])
        return _fault(text, certain=is_generic)
    return _fault(text, certain=False) if text.lower() in _PLACEHOLDERS else None


def _fault(text: str, certain: bool) -> HealthFault:
    return HealthFault("error_text", certain, f"it reads as an error message: {quoted(text, 80)}")
