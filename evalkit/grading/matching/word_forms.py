"""Other ways to write the same word or phrase: plurals, accents, abbreviations, hyphens and dates."""

import re
from functools import lru_cache

from evalkit.grading.matching.terms import without_accents

_MONTH_NAMES = "january february march april may june july august september october november december"
SHORT_MONTHS = {month[:3]: month for month in _MONTH_NAMES.split() if month != "may"} | {"sept": "september"}
_PAIRS = [
    *[("child", "children"), ("person", "people"), ("man", "men"), ("woman", "women"), ("foot", "feet")],
    *[("tooth", "teeth"), ("mouse", "mice"), ("criterion", "criteria"), ("analysis", "analyses")],
    *[("life", "lives"), ("wife", "wives"), ("knife", "knives"), ("half", "halves"), ("shelf", "shelves")],
    *[("wolf", "wolves"), ("id", "ids"), ("second", "2th"), ("dollar", "usd"), ("euro", "eur")],
    *[("dollars", "usd"), ("euros", "eur")],
    *SHORT_MONTHS.items(),
]
_NO_PLURALS = frozenset(["news", "goods", "means", "https", "odds", "corps", "sometimes", "besides", "does"])
# Shorter words differ in meaning by an accent, as si and sí do, or by an s, as it and its do.
_SHORTEST_WITHOUT_ACCENTS, _SHORTEST_SINGULAR = 4, 3
# Arabic and Hebrew join articles and prepositions to the front of a word.
_JOINED_PREFIX = re.compile("[وف]?[بكل]?(?:ال|ل)?|[ושהבלכמ]{1,3}")
_END_OF_LATIN = "\u0250"
_MONTH = "|".join([*_MONTH_NAMES.split(), *SHORT_MONTHS])
_DAY = r"0?([1-3]?\d)(?:st|nd|rd|th)?"
_DATE = re.compile(rf"(?<![\w$.,])(?:({_MONTH})\.? {_DAY}(?![.,:]?\d)|{_DAY} (?:of )?({_MONTH}))\b")
_RANGE = re.compile(r"(?<![\w-])(\d{1,2})(?:-| to )(\d{1,3})(?![\d-])")
_DIGIT_SPACE = re.compile(r"(?<=\d{3}) (?=\d{3})")
_INNER_HYPHEN = re.compile(r"(?<=[^\W\d])[-'](?![st]\b)(?=[^\W\d])")
# Without its points, U.S. would be the word "us".
_INITIALS = re.compile(r"\b(?!u\.s\b(?!\.\w))[a-z](?:\.[a-z]\b)+\.?")
# Shorter words join into other ones, as "may be" and "the rapist" do.
SHORTEST_IN_COMPOUND = 4
_COMPOUND = re.compile(rf"[a-z]{{{SHORTEST_IN_COMPOUND},}} [a-z]{{{SHORTEST_IN_COMPOUND},}}")


@lru_cache(maxsize=50_000)
def word_forms(word: str) -> frozenset[str]:
    """The word, its English singular or plural, and the same without accents."""
    forms = {word, *(form for pair in _PAIRS if word in pair for form in pair)}
    if word.isalpha() and word[0] < _END_OF_LATIN:
        singulars = (word[:-1], word[:-2], f"{word[:-3]}y")
        forms.update(s for s in singulars if len(s) >= _SHORTEST_SINGULAR and word in _plurals(s))
        if len(word) >= _SHORTEST_SINGULAR:
            forms.update(_plurals(word))
        if len(word) >= _SHORTEST_WITHOUT_ACCENTS:
            forms.update([without_accents(form) for form in forms])
    return frozenset(forms)


def is_form(word: str, forms: frozenset[str]) -> bool:
    """Whether a word of a text is one of the forms, apart from its accents or a joined prefix."""
    if word in forms or word.isascii():
        return word in forms
    if word[0] < _END_OF_LATIN:
        return len(word) >= _SHORTEST_WITHOUT_ACCENTS and without_accents(word) in forms
    endings = (form for form in forms if len(form) >= _SHORTEST_SINGULAR and word.endswith(form))
    return any(_JOINED_PREFIX.fullmatch(word.removesuffix(form)) for form in endings)


def _plurals(word: str) -> set[str]:
    plurals = set() if word.endswith("s") else {f"{word}s"}
    if word.endswith(("s", "x", "z", "ch", "sh", "o")):
        plurals.add(f"{word}es")
    if word.endswith("y"):
        plurals.add(f"{word[:-1]}ies")
    return plurals - _NO_PLURALS


def spellings(phrase: str) -> list[str]:
    """The phrase in lower case, and then with its words joined, or its range or date in another form."""
    found = [phrase, _INNER_HYPHEN.sub("", phrase), _INITIALS.sub(lambda m: m[0].replace(".", ""), phrase)]
    found += [_RANGE.sub(r"\1 to \2", phrase), _RANGE.sub(r"\1-\2", phrase), _DIGIT_SPACE.sub("-", phrase)]
    if _COMPOUND.fullmatch(phrase):
        found.append(phrase.replace(" ", ""))
    if date := _DATE.search(phrase):
        month, day = date[1] or date[4], date[2] or date[3]
        for form in ("{m} {d}", "{m} {d}th", "{m} the {d}th", "{d} {m}", "{d}th {m}", "{d}th of {m}"):
            found.append(phrase[: date.start()] + form.format(m=month, d=day) + phrase[date.end() :])
    return list(dict.fromkeys(found))
