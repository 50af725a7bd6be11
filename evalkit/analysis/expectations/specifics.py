"""Finds what a rewording of an answer would keep: its figures, dates, ids and names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from evalkit.grading.matching import numerals
from evalkit.grading.matching.phrases import states
from evalkit.records.cases import Fact

# Within a family, a figure that changes its unit is another fact.
UNITS = (
    ("second", "minute", "hour", "day", "week", "month", "year"),
    ("dollar", "euro", "pound"),
    ("kb", "mb", "gb", "tb"),
    ("mg", "gram", "kg"),
    ("mm", "cm", "km", "mile"),
)
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound"}
_UNIT = re.compile(
    rf"[ -]?(?:(?:business|working|calendar) )?({'|'.join(unit for family in UNITS for unit in family)})s?\b",
    re.I,
)
# What stands in place of a secret or a redacted text. No real answer has it, so no case may expect it.
HIDDEN = re.compile(r"\[(?:redacted|(?:secret|key) hidden)[^\]\n]{0,200}\]")
# Headings, the numbers and labels of list items, citations, and the marks of hidden text.
_LAYOUT = re.compile(
    r"^ *#+ .*$(?=\n)|^[ >*-]*(?:(?:step )?\d{1,2}[.):](?= |\*))"
    r"|^[ \d.>*-]*[^\W\d][^\d\n:.[]{0,30}:(?=[ *\n])"
    rf"|\[\^?\d+(?:, ?\d+)*[^\]\n]{{0,40}}\]|{HIDDEN.pattern}",
    re.I | re.M,
)
_MONTHS = {name: number for number, name in enumerate(
    "January February March April May June July August September October November December".split(), 1  # noqa: SIM905
)}  # fmt: skip
_MONTH, _DAY = "|".join(_MONTHS), r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b"
_SPECIFIC = re.compile(
    # The opening only saves time.
    r"(?<![A-Za-z])(?=\S)(?:"
    r"(?P<address>https?://[^\s<>()\"']*[\w/]|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+)"
    rf"|(?P<date>\b\d{{4}}-\d\d-\d\d\b|\b(?:{_MONTH}) {_DAY}|\b{_DAY} (?:of )?(?:{_MONTH})\b)"
    r"|(?P<id>(?<![\w-])(?:[A-Za-z]+[_-]?\d|\d+[A-Za-z]+\d|[A-Za-z]+_[A-Za-z])(?:[\w.-]*\w)?)"
    rf"|(?P<figure>(?:(?<![\w%)-])-)?{numerals.IN_DIGITS}(?::\d\d|/\d+|(?:st|nd|rd|th|s|k|bn)\b|{numerals.SCALE})?"
    rf"|\b(?i:{numerals.IN_WORDS})))",
    re.ASCII,
)
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")
_STARTS_SENTENCE = re.compile(r"(?:\A|[.!?:|\n])[\W_]*\Z")
_AFTER_FIGURE = re.compile(r"\d ?\Z")
_NOT_NAMES = frozenset(["I", "I'm", "I'll", "I've", "I'd", "OK", "AI", "Mr", "Mrs", "Ms", "Dr", "St"])
# German capitalises every noun.
_GERMAN = re.compile(r"\b(?:und|nicht|ist|sind|eine|wird|werden|können|Sie)\b")
_ASKS_FOR_NAME = re.compile(r"\b(?:who|whom|whose|which|where|what)\b", re.I)
_OPENS_WITH_SUBJECT = re.compile(
    r"[\W_]*([^\W\d_]{3,})(?<!ing)[*_]* (?:is|was|has|\w+ed|wrote|runs|leads|owns)\b"
)
_PRONOUNS = frozenset(
    ["this", "that", "there", "here", "she", "you", "they", "everything", "nothing", "each"]
)
# An answer of so few words is a label or a name, which has no other wording.
_MOST_WORDS_OF_LABEL = 3
# A table of figures would otherwise give a case that nobody can read.
_MOST_SPECIFICS = 40
_YES_OR_NO = re.compile(r"\W*(yes|no)\b(?:[*_]*[,.!;:—]|[*_]* -|\W*\Z)", re.I)


class Specific(NamedTuple):
    kind: Literal["figure", "date", "id", "name"]
    # As the answer writes it, and as a case would require it.
    written: str
    fact: Fact
    unit: str | None = None


class Vocabulary:
    """How a run's answers use words, which tells a name from a word that only starts a sentence."""

    def __init__(self, answers: Iterable[str]) -> None:
        """Takes one text for each case."""
        self._cases = Counter[str]()
        self._total = 0
        self._inside_sentences: set[str] = set()
        for text in answers:
            self._total += 1
            self._cases.update(set(_WORD.findall(text)))
            self._inside_sentences.update(re.findall(r"(?<=[a-z,] )[^\W\d_a-z][^\W\d_]+", text))

    def cases_with(self, word: str) -> int:
        return self._cases[word]

    def is_everywhere(self, word: str) -> bool:
        """As the name of the product in a greeting is."""
        return self._cases[word] > max(4, self._total / 2)

    def is_name_at_start(self, word: str) -> bool:
        has_inner_capital = word[1:] != word[1:].lower()
        return not self._cases[word.lower()] and (has_inner_capital or word in self._inside_sentences)


def yes_or_no(answer: str) -> str | None:
    found = _YES_OR_NO.match(answer)
    return found[1].lower() if found else None


def specifics(answer: str, question: str, vocabulary: Vocabulary) -> list[Specific]:
    """Those that the question has too are left out, since a rewording need not repeat them."""
    plain = numerals.in_plain_characters(answer)
    found = [
        *figures_and_ids(answer),
        *_names(_SPECIFIC.sub("0", _without_layout(plain)), question, vocabulary),
    ]
    distinct = {(str(item.fact), item.unit): item for item in found[:_MOST_SPECIFICS]}.values()
    new = [item for item in distinct if not states(question, item.fact)]
    return new or list(_whole_point(plain, question, vocabulary))


def figures_and_ids(answer: str) -> Iterator[Specific]:
    text = _without_layout(numerals.in_plain_characters(answer))
    for found in _SPECIFIC.finditer(text):
        written = found[0]
        if found.lastgroup == "date":
            yield from _date(written)
        elif found.lastgroup != "figure":
            yield Specific("id", written, written)
        else:
            after = _UNIT.match(text, found.end())
            unit = after[1].lower() if after else _CURRENCIES.get(text[found.start() - 1 : found.start()])
            if written.lower() in ("1", "one") and after:
                yield Specific(
                    "figure", written, ["1", f"a {unit}", f"an {unit}"][: 2 + (unit == "hour")], unit
                )
            elif written.lower() != "one":
                yield Specific("figure", written, written, unit)


def _without_layout(text: str) -> str:
    return _LAYOUT.sub("\n", text)


def _date(written: str) -> Iterator[Specific]:
    numbers = re.findall(r"\d+", written)
    if len(numbers) == 3:
        yield Specific("date", numbers[0], numbers[0])
        month, day = int(numbers[1]), int(numbers[2])
    else:
        month, day = next(n for name, n in _MONTHS.items() if name in written), int(numbers[0])
    if 1 <= month <= len(_MONTHS):
        name = list(_MONTHS)[month - 1]
        ordinal = f"{day}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(day if day < 20 else day % 10, 'th') }"
        ways = [
            f"{name} {day}",
            f"{day} {name}",
            f"{name} {ordinal}",
            f"{ordinal} {name}",
            f"{ordinal} of {name}",
        ]
        yield Specific("date", written, [*ways, f"{month:02}-{day:02}"])


def _names(text: str, question: str, vocabulary: Vocabulary) -> Iterator[Specific]:
    if _GERMAN.search(text):
        return
    asked = {word.lower().removesuffix("'s") for word in _WORD.findall(question)}
    spans: list[list[int]] = []
    for found in _WORD.finditer(text):
        word, start = found[0].removesuffix("'s"), found.start()
        if (
            not word[0].isupper()
            or word in _NOT_NAMES
            or word.lower() in asked
            or vocabulary.is_everywhere(word)
        ):
            continue
        # A letter of an abbreviation, as in U.S., can be written in several ways.
        if len(word) == 1 and re.match(r"\.[A-Z]", text[found.end() : found.end() + 2]):
            continue
        before = text[max(0, start - 12) : start]
        is_title = before.endswith(("Mr. ", "Mrs. ", "Ms. ", "Dr. ", "St. "))
        if _STARTS_SENTENCE.search(before) and not is_title and not vocabulary.is_name_at_start(word):
            continue
        # Capitals beside a figure are its unit, as in 5 PM, and in lower case elsewhere they are emphasis.
        beside_figure = _AFTER_FIGURE.search(before) or text.startswith(" 0", found.end())
        if word.isupper() and (beside_figure or (len(word) > 1 and vocabulary.cases_with(word.lower()))):
            continue
        if spans and text[spans[-1][1] : start] == " ":
            spans[-1][1] = start + len(word)
        else:
            spans.append([start, start + len(word)])
    yield from (Specific("name", text[start:end], text[start:end]) for start, end in spans)


def _whole_point(answer: str, question: str, vocabulary: Vocabulary) -> Iterator[Specific]:
    """For an answer with nothing else: a bare label, or the subject of "Canberra is the capital"."""
    label = answer.strip(" \n.!*\"'`")
    if 0 < len(label.split()) <= _MOST_WORDS_OF_LABEL and len(label) <= 40 and not yes_or_no(answer):
        is_sentence = len(label.split()) > 1 and answer.rstrip().endswith((".", "!")) and not label.istitle()
        if not is_sentence and not re.search(r"[\[。、]", label):
            yield Specific("name", label, label)
    elif _ASKS_FOR_NAME.search(question) and (found := _OPENS_WITH_SUBJECT.match(answer)):
        word = found[1]
        is_ordinary = (
            word.lower() in _PRONOUNS or vocabulary.cases_with(word.lower()) or states(question, word)
        )
        if word[0].isupper() and not is_ordinary and not vocabulary.is_everywhere(word):
            yield Specific("name", word, word)
