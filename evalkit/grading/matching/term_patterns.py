"""Matches the terms of a phrase with those of a text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, starmap
from typing import NamedTuple

from evalkit.grading.matching.terms import SIGNS, SPELT_OUT_KEYS, Terms, terms_of, without_accents
from evalkit.grading.matching.word_forms import (
    SHORT_MONTHS,
    SHORTEST_IN_COMPOUND,
    is_form,
    spellings,
    word_forms,
)

# A text's terms, and the start and end of those that match.
Span = tuple[Terms, int, int]

# In code, a plural is another name.
_CODE = re.compile(r"[_=<>{}\\`@]|(?<!\w)[/.-]\w|\w[(\[]|[a-z]{2}[./][a-z]{2}")
_PAUSE = re.compile(r"[,.;:!?—。、،]|\s-|-\s")
_ABBREVIATIONS = frozenset(
    ["mr", "mrs", "ms", "dr", "st", "mt", "jr", "sr", "no", "vs", "inc", *SHORT_MONTHS]
)
_MAY_PRECEDE_DIGITS = ("v", "usd", "eur", "gbp", "rs")
_BEFORE_PRONOUN = frozenset(["no", "any", "every", "some", "this", "that", "which", "the", "each", "another"])
_AFTER_PRONOUN = frozenset(
    ["of", "another", "can", "could", "may", "might", "must", "should", "would", "who"]
)


class Pattern(NamedTuple):
    terms: Terms
    # For each term, the keys that match it.
    forms: list[frozenset[str]]
    # For some terms and pairs of terms, substrings of which any match has at least one, once its gaps are
    # removed. They rule out most answers quickly.
    anchors: list[tuple[str, ...]]


@lru_cache(maxsize=50_000)
def patterns_of(phrase: str) -> list[Pattern]:
    """A pattern for each spelling. A phrase of punctuation alone has none."""
    patterns, is_code = [], _CODE.search(phrase)
    for spelling in [phrase] if is_code else spellings(phrase):
        terms = terms_of(spelling)
        forms = [frozenset([key]) if is_code else word_forms(key) for key in terms.keys]
        if forms:
            anchors = [*starmap(_joint_anchors, pairwise(forms)), *map(_anchors, forms)]
            patterns.append(Pattern(terms, forms, list(filter(None, anchors))))
    return patterns


@lru_cache(maxsize=50_000)
def _anchors(forms: frozenset[str]) -> tuple[str, ...]:
    """Substrings of which any match has at least one. A number has none, as it has many spellings."""
    if signs := [sign for sign, key in SIGNS.items() if key in forms]:
        return *signs, *forms
    if not _is_always_in_letters(forms):
        return ()
    plain = set(map(without_accents, forms))
    return tuple(form for form in plain if not any(form.startswith(other) for other in plain - {form}))


def _joint_anchors(first: frozenset[str], second: frozenset[str]) -> tuple[str, ...]:
    """Each of two short words is in most long answers, but seldom directly after the other."""
    both = first | second
    # In other scripts, a prefix may come between the two.
    if not (_is_always_in_letters(both) and all(map(str.isascii, both))):
        return ()
    return tuple(
        f"{form}{possessive}{anchor}"
        for form in first
        for possessive in ("", "s")
        for anchor in _anchors(second)
    )


def _is_always_in_letters(forms: frozenset[str]) -> bool:
    return all(map(str.isalpha, forms)) and forms.isdisjoint(SPELT_OUT_KEYS)


def spans(text: Terms, pattern: Pattern, open_ended: bool) -> Iterator[Span]:
    """Every match. If it is open-ended, the phrase's last word may be the start of a longer one."""
    initials = {form[0] for form in pattern.forms[0]}
    for start, key in enumerate(text.keys):
        if key[0] in initials or not key.isascii():
            end = _end_of_match(text, start, pattern, open_ended)
            if end and _has_edges(text, start, end, pattern.terms, open_ended):
                yield text, start, end


def _end_of_match(text: Terms, at: int, pattern: Pattern, open_ended: bool) -> int | None:
    phrase = pattern.terms
    for index, forms in enumerate(pattern.forms):
        if at == len(text.keys) or (index and not _gap_fits(text, at, phrase.gaps[index])):
            return None
        may_go_on = open_ended and index == len(phrase.keys) - 1 and not phrase.gaps[-1]
        written = phrase.written[index]
        for word, end in _words_at(text, at):
            if is_form(word, forms) or (may_go_on and written.isalpha() and word.startswith(written)):
                at = end
                break
        else:
            return None
    return at


def _words_at(text: Terms, at: int) -> Iterator[tuple[str, int]]:
    """The term, and what it spells with those that follow: e-mail, u.s.a. and health care."""
    word = text.keys[at]
    yield word, at + 1
    for after in range(at + 1, min(at + 4, len(text.keys))):
        gap, parts = text.gaps[after], text.keys[after - 1 : after + 1]
        lengths = list(map(len, parts))
        joins = gap in ("-", "'") or (gap == "." and max(lengths) == 1)
        joins |= gap == " " and min(lengths) >= SHORTEST_IN_COMPOUND
        if not joins or not "".join(parts).isalpha():
            return
        word += parts[1]
        yield word, after + 1


def _gap_fits(text: Terms, at: int, wanted: str) -> bool:
    """Spaces, hyphens and quotes are interchangeable. "No, refunds" is not "no refunds"."""
    gap, before, after = text.gaps[at], text.keys[at - 1], text.keys[at]
    if gap == wanted:
        return True
    if not before[-1].isalnum() and not after[0].isalnum() and not wanted:
        return False
    if wanted in (".", "(", "[") and len(before) > 1 and before not in _ABBREVIATIONS:
        return wanted in gap
    if not _PAUSE.search(gap) or _PAUSE.search(wanted) or ("-" in wanted and gap.strip() == "-"):
        return True
    if gap.strip() == ".":
        return before in _ABBREVIATIONS - {"no"} or (
            len(before) == 1 and before.isalpha() and before.isascii()
        )
    # As in "May 5, 2020".
    return gap.strip() == "," and len(after) == 4 and after.isdigit()


def _has_edges(text: Terms, start: int, end: int, phrase: Terms, open_ended: bool) -> bool:
    """Whether a match has the phrase's outer punctuation, and its surroundings leave it the same thing."""
    opening, closing = phrase.gaps[0].strip(), phrase.gaps[-1].strip()
    if not open_ended or len(phrase.keys) > 1:
        closing = closing.rstrip(".!,;。")
    if not text.gaps[start].rstrip().endswith(opening) or not text.gaps[end].lstrip().startswith(closing):
        return False
    before, after = text.keys[start - 1] if start else "", "".join(text.keys[end : end + 1])
    first, last = text.written[start], text.written[end - 1]
    if phrase.keys == ["1"] and first != phrase.written[0] and _is_pronoun(first, before, after):
        return False
    if _is_other_version(text, end, phrase):
        return False
    if open_ended:
        return True
    starts_within_name = not text.gaps[start] and _is_one_name(before, first)
    return not starts_within_name and (bool(text.gaps[end]) or not _continues_name(last, after))


def _is_one_name(before: str, term: str) -> bool:
    """As in user_id and A7."""
    if before == "_":
        return term[0].isalnum()
    return term[0].isdigit() and before.isascii() and before.isalpha() and before not in _MAY_PRECEDE_DIGITS


def _continues_name(term: str, after: str) -> bool:
    """User is not in user_id, nor B in B12, but Python is in Python3."""
    if after == "_":
        return term.isalnum()
    return after[:1].isdigit() and term.isascii() and term.isalpha() and len(term) < SHORTEST_IN_COMPOUND


def _is_pronoun(written: str, before: str, after: str) -> bool:
    if written == "一":
        return after in ("般", "些", "起", "定", "样", "直", "下", "旦", "切")
    return written == "one" and (before in _BEFORE_PRONOUN or after in _AFTER_PRONOUN)


def _is_other_version(text: Terms, end: int, phrase: Terms) -> bool:
    """2.5 kg is 2.50 kg, but Python 3.1 is not Python 3.10."""
    wanted, written = phrase.written[-1], text.written[end - 1]
    return (
        len(phrase.keys) > 1
        and wanted != written
        and all(re.fullmatch(r"\d+\.0*[1-9]\d*", n) for n in (wanted, written))
    )
