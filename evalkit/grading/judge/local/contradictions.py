"""Finds a changed number or a flipped negation, which entailment models overlook in a long sentence."""

import unicodedata
from decimal import Decimal
from itertools import accumulate

import regex

from evalkit.grading.matching.numerals import WORD_VALUES
from evalkit.grading.matching.words import stems

_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_MONTHS = "january february march april may june july august september october november december"
_VALUES = WORD_VALUES | {
    word: value for names in (_ORDINALS, _MONTHS) for value, word in enumerate(names.split(), 1)
}
_SCALES = {"hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = "|".join(_SCALES)
_DIGITS = r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?"
_WORDS = rf"\b(?:(?:{_TENS.replace(' ', '|')})[- ])?(?:{'|'.join(_VALUES)}|a(?= (?:{_SCALE})\b))\b"
# "Over 300" may mean 315, and "9:00" for 9. The model decides those.
_INEXACT = (
    r"\b(?:about|around|roughly|approximately|nearly|almost|over|under|(?:more|less|fewer) than) \p{Sc}?"
    rf"\d[\d,.]*(?:0(?![,.]?\d)| (?:{_SCALE}))|:00\b"
)
_NEGATION = r"(?i)(?:\b(?:do|does|did) ?)?(?:n['’]t|\bnot|\bnever|(?<=\bcan)not)\b"


def has_new_number(claim: str, source: str) -> bool:
    """Whether the claim has a number in digits that the source has neither in digits nor in words."""
    known = set().union(*_numbers(_plain(source), f"{_DIGITS}|{_WORDS}"))
    stated = _numbers(regex.sub(_INEXACT, " ", _plain(claim)), _DIGITS)
    return any(known.isdisjoint(readings) for readings in stated)


def flips_negation(claim: str, source: str) -> bool:
    """Whether the same words stand around a "not" in one text, and only without it in the other."""
    (claim_affirms, claim_denies), (source_affirms, source_denies) = _phrases(claim), _phrases(source)
    added = (claim_denies - source_denies) & source_affirms
    dropped = (claim_affirms - source_affirms) & source_denies
    return bool(added or dropped)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _numbers(text: str, pattern: str) -> list[set[Decimal]]:
    """Each number's value, without and with the scale that follows it."""
    found = regex.findall(rf"({pattern})(?: ?({_SCALE})\b)?", text)
    return [{_value(number), _value(number) * _SCALES.get(scale, 1)} for number, scale in found]


def _value(number: str) -> Decimal:
    if number[0].isalpha():
        return Decimal(sum(_VALUES.get(word, 1) for word in regex.split("[- ]", number)))
    return Decimal(number.replace(",", ""))


def _phrases(text: str) -> tuple[set[tuple[str, ...]], set[tuple[str, ...]]]:
    """Runs of four words: those with no negation in their middle, and those with one."""
    parts = [stems(part) for part in regex.split(_NEGATION, regex.sub(r"(?i)\bcan['’]t", "cannot", text))]
    words = [word for part in parts for word in part]
    affirmed = {tuple(part[n : n + 4]) for part in parts for n in range(len(part) - 3)}
    gaps = accumulate(map(len, parts[:-1]))
    return affirmed, {tuple(words[gap - 2 : gap + 2]) for gap in gaps if 2 <= gap <= len(words) - 2}
