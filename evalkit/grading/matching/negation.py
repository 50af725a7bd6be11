"""Whether a run of terms is plainly negated, as in "not refundable" or "we do not offer a full refund"."""

import re

from evalkit.grading.matching.terms import Terms


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEGATIONS = _words("not no never non neither nor nicht kein keine keinen pas não niet geen не 不 没 无 未")
# Words that pass a negation on to what follows them. "only" and "more than" are among those that do not.
_TRANSPARENT_WORDS = _words(
    """a an the any be been being longer yet ever currently actually really fully considered
    have has get receive offer issue include eligible entitled qualify
    es est è é son sont 是 可 以 能 会 予 支 持 有 法"""
)
_TRANSPARENT_PAIRS = {("eligible", "for"), ("qualify", "for"), ("entitled", "to")}
# In "if you do not have a receipt", "whether or not" and "why not", nothing is denied.
_CONDITIONALS = _words("if unless whether why")
_AUXILIARIES = _words("is are was were do does did has have had can could will would should must may")
_CLAUSE_END = re.compile(r"[,.;:!?()—。、،]|\s-|-\s|\n\s*\n")
# Finds every negation above, and a few other words, far faster than a text is cut into terms.
MAY_NEGATE = re.compile(r"(?:no[tnr]?|pas)(?![a-z])|n't|never|neither|nicht|kein|niet|geen|não|не|[不没无未]")
# How many words may come between a negation and what it negates.
_REACH = 5


def is_negated(text: Terms, start: int, end: int) -> bool:
    keys, gaps = text.keys, text.gaps
    if keys[start] in _NEGATIONS:
        return False
    if keys[end - 1] in _AUXILIARIES and keys[end : end + 1] == ["not"] and gaps[end].isspace():
        return keys[end + 1 : end + 2] != ["only"]
    # As in "Refundable: no."
    if keys[end : end + 1] == ["no"] and gaps[end].rstrip() in (":", "?") and gaps[end + 1] != " ":
        return True
    for at in range(start - 1, max(start - 2 - _REACH, -1), -1):
        if _CLAUSE_END.search(gaps[at + 1]):
            return False
        if keys[at] in _NEGATIONS:
            # A "No" on a line of its own answers the question.
            return not (keys[at] == "no" and "\n" in gaps[at + 1]) and not _is_conditional(text, at)
        if keys[at] not in _TRANSPARENT_WORDS and tuple(keys[at - 1 : at + 1]) not in _TRANSPARENT_PAIRS:
            return False
    return False


def _is_conditional(text: Terms, negation: int) -> bool:
    for at in range(negation - 1, max(negation - 1 - _REACH, -1), -1):
        if _CLAUSE_END.search(text.gaps[at + 1]):
            return False
        if text.keys[at] in _CONDITIONALS or (
            (text.keys[at], at + 1) == ("or", negation) and text.keys[negation] == "not"
        ):
            return True
    return False
