"""Finds a phrase as a reader would: "30 days" is in "a **thirty**-day trial", and not in "130 days".

| Phrase | Is found in | Is not found in |
|---|---|---|
| required `30 days` | `**30** days`, `thirty-day`, `No, 30 days` | `130 days`, `1.30 days`, `not 30 days` |
| required `$5` | `$5.00`, `five dollars` | `$500`, `$5.50`, `$5 million` |
| required `refundable` | `not only refundable` | `non-refundable`, `isn't refundable` |
| required `30天` | `期限是三十天` | `130天` |
| forbidden `refund` | `refunded`, `no refund` | `fund` |
| forbidden `sk-` | `sk-abc123` | `task-based` |
| forbidden `5` | `five`, `5.0` | `50`, `0.5` |

A phrase matches whole words and whole numbers, whatever the letter case, markdown, spacing, hyphens and
thousands separators. English plurals, number words and the order of a date make no difference. For other
endings, such as `Tage` and `Tagen`, list alternatives. Code and punctuation in a phrase, such as `/v1/users`
or `Error:`, must be there as written.

A required phrase does not count where a negation stands directly before it, or before words such as `be a` or
`eligible for`. A forbidden phrase counts even when it is negated, and also matches the start of a longer
word. For a literal substring, use the check `contains`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evalkit.grading.matching.negation import MAY_NEGATE, is_negated
from evalkit.grading.matching.numerals import SCALES, WORD_VALUES, in_plain_characters, without_separators
from evalkit.grading.matching.term_patterns import Pattern, Span, patterns_of, spans
from evalkit.grading.matching.terms import terms_of, without_accents, without_gaps, without_markup
from evalkit.records.cases import Fact, alternatives

_MARKUP = re.compile(r"[*_`<>\\]|\]\(|&\w+;")
_STRUCK_OUT = re.compile(r"~~[^~\n]+~~")
_QUOTED_WORDS = re.compile(r'"(\w[^"]*)"(?![,\]}])')
# One word may be another thing without it, as in "The Who" and "A grade".
_ARTICLE = re.compile(r"^(?:the|an?) (?=[^\W\d]+[ -]\w)")
# A space that was lost where texts were joined, as in "byThomas". McDonald and JavaScript stay whole.
_LOST_SPACE = re.compile(r"\b[a-z]{2,}(?=[A-Z][a-z])")
# Several times quicker to look for.
_INNER_CAPITAL = re.compile(r"[A-Z](?<=[a-z].)")
_NUMBER_WORDS = frozenset([*WORD_VALUES, *SCALES, "and", "a", "per", "cent"])
_SIMPLE_PHRASE = re.compile(r"[a-z0-9](?:[a-z0-9 ,.'-]*[a-z0-9])?")
_WORD_BEFORE = re.compile(r"(?:^|(?<![\w'-])([a-z]+)[,.:]?\s+)\Z")
_CLEAR_END = re.compile(r"""[,.;!?)"]{0,2}(?:\s*\Z|\s+([a-z]*))""")
# More than the few words that can carry a negation ever take.
_NEGATION_CHARACTERS = 80
_DIGIT_RUN = re.compile(r"\d+(?:[.,]\d+)*")
# So many digits with no separator are a card, a phone or an account, which its first digits give away.
_IDENTIFIER_DIGITS, _REVEALING_DIGITS = 9, 3
# A case's answers are graded one after another, and a steady system gives the same answer each time.
_RECENT_RESULTS = 256
_LACKING, _NEGATED = "the answer lacks it", "the answer negates it"


class _Text(NamedTuple):
    cased: str
    # In lower case: with its markup, without it, and also without accents, spaces and punctuation.
    raw: str
    rendered: str
    letters: str


def states(answer: str, fact: Fact) -> bool:
    """Whether the answer has the phrase, or one of the alternatives, in whole words and not negated."""
    return not why_not_stated(answer, fact)


def why_not_stated(answer: str, fact: Fact) -> str:
    """Empty if the answer does state it."""
    phrases = alternatives(fact)
    if "~~" not in answer:
        return _why_not_stated(answer, *phrases)
    # What is struck out is taken back.
    reason = _why_not_stated(_STRUCK_OUT.sub(" ", answer), *phrases)
    return reason and (_why_not_stated(answer, *phrases) or _NEGATED)


@lru_cache(maxsize=_RECENT_RESULTS)
def mentions(answer: str, phrase: str) -> bool:
    """Whether the answer has the phrase, even negated. Its last word may go on: refund is in refunded."""
    text, phrase = _prepared(answer), _folded(phrase)
    return _has_literally(text, phrase) or any(_matches(text, phrase, open_ended=True))


@lru_cache(maxsize=_RECENT_RESULTS)
def _why_not_stated(answer: str, *phrases: str) -> str:
    text, reason = _prepared(answer), _LACKING
    for phrase in map(_required, phrases):
        if _is_plain_match(text.rendered, phrase):
            return ""
    for phrase in map(_required, phrases):
        if not patterns_of(phrase) and phrase in text.raw:
            return ""
        for match in _matches(text, phrase, open_ended=False):
            if not is_negated(*match):
                return ""
            reason = _NEGATED
    return reason


@lru_cache(maxsize=50_000)
def _required(phrase: str) -> str:
    """Without what a reader would not miss: the quotes around a title, and an opening article."""
    phrase = _folded(phrase).strip()
    if " " in phrase and ":" not in phrase:
        phrase = _QUOTED_WORDS.sub(r"\1", phrase)
    return _ARTICLE.sub("", phrase)


@lru_cache(maxsize=16)
def _prepared(answer: str) -> _Text:
    cased = in_plain_characters(answer)
    raw = _lower(cased)
    rendered = without_markup(raw)
    return _Text(cased, raw, rendered, without_gaps(without_accents(rendered)))


@lru_cache(maxsize=50_000)
def _folded(phrase: str) -> str:
    return _lower(in_plain_characters(phrase))


def _lower(text: str) -> str:
    # The Turkish İ would keep its dot as an accent.
    return text.replace("İ", "i").casefold()


def _is_plain_match(text: str, phrase: str) -> bool:
    """The fast path: the exact phrase is there, and nothing around it could change its meaning."""
    start = text.find(phrase)
    if start < 0 or not _SIMPLE_PHRASE.fullmatch(phrase):
        return False
    starts_with_number, ends_with_number = _has_numbers_at_ends(phrase)
    while start >= 0:
        after = _CLEAR_END.match(text, start + len(phrase))
        if after and _has_clear_start(text, start, starts_with_number) and after[1] not in ("no", "not"):
            number_continues = (
                ends_with_number and after[1] is not None and (not after[1] or after[1] in _NUMBER_WORDS)
            )
            if not number_continues and not MAY_NEGATE.search(
                text, max(0, start - _NEGATION_CHARACTERS), start
            ):
                return True
        start = text.find(phrase, start + 1)
    return False


@lru_cache(maxsize=50_000)
def _has_numbers_at_ends(phrase: str) -> tuple[bool, bool]:
    words = re.findall(r"[a-z]+|\d", phrase)
    first, last = (word.isdigit() or word in _NUMBER_WORDS for word in (words[0], words[-1]))
    return first, last


def _has_clear_start(text: str, start: int, is_number: bool) -> bool:
    if not is_number:
        return start == 0 or text[start - 1] in ' \n("'
    before = _WORD_BEFORE.search(text, max(0, start - 20), start)
    return before is not None and before[1] not in _NUMBER_WORDS


def _has_literally(text: _Text, phrase: str) -> bool:
    start = text.raw.find(phrase)
    while start >= 0:
        if _starts_a_word(text, start) and not _cuts_a_number(text.raw, start, start + len(phrase)):
            return True
        start = text.raw.find(phrase, start + 1)
    return False


def _starts_a_word(text: _Text, at: int) -> bool:
    before, first = text.raw[at - 1 : at], text.raw[at]
    # Scripts without capitals either have no spaces, or join particles to a word's front.
    if not (before.islower() and first.islower()) or text.raw[at - 2 : at] in (r"\n", r"\t"):
        return True
    # As in userPassword.
    return len(text.cased) == len(text.raw) and text.cased[at - 1].islower() and text.cased[at].isupper()


def _cuts_a_number(text: str, start: int, end: int) -> bool:
    """Whether the span takes part of a quantity, as 5 does of 50 and of 0.5, and STAFF5 does not."""
    for run in _DIGIT_RUN.finditer(text, max(0, start - 40), end + 40):
        is_cut_at_start, is_cut_at_end = run.start() < start < run.end(), run.start() < end < run.end()
        if not (is_cut_at_start or is_cut_at_end) or not without_separators(run[0]):
            continue
        taken = min(end, run.end()) - max(start, run.start())
        if run[0].isdigit() and len(run[0]) >= _IDENTIFIER_DIGITS and taken >= _REVEALING_DIGITS:
            continue
        in_a_code = re.search(r"[^\W_][-_]?$", text[start : run.start()], re.ASCII)
        if is_cut_at_start or not in_a_code:
            return True
    return False


def _matches(text: _Text, phrase: str, open_ended: bool) -> Iterator[Span]:
    for pattern in patterns_of(phrase):
        for variant in _text_variants(text, phrase, pattern):
            yield from spans(terms_of(variant), pattern, open_ended)


def _text_variants(text: _Text, phrase: str, pattern: Pattern) -> Iterator[str]:
    """The forms of the text in which the phrase may be."""
    if _MARKUP.search(phrase):
        yield text.raw
        # Markup in a phrase is asked for, as in "```json".
        if without_markup(phrase) != phrase:
            return
    if all(any(anchor in text.letters for anchor in anchors) for anchors in pattern.anchors):
        yield text.rendered
        spaced = _LOST_SPACE.sub(r"\g<0> ", text.cased) if _INNER_CAPITAL.search(text.cased) else text.cased
        if spaced != text.cased:
            yield without_markup(_lower(spaced))
