"""Normalizes a text of any script, and cuts it into words and sentences."""

import re
import unicodedata
from functools import lru_cache

# Scripts that put no space between words. Each of their characters counts as a word.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]\p{M}*"
_WORD = re.compile(r"\w+")
_ABBREVIATION = r"\b(?i:\p{L}(?<!['’].)|mrs?|ms|dr|prof|st|mt|jr|sr|gen|inc|ltd|co|vs|cf|approx)\."
_BEFORE_NUMBER = r"\b(?i:no|art|sec|fig|vol|pp|ca|jan|feb|aug|sept?|oct|nov|dec)\.\s+\d"
_SENTENCE_END = (
    rf"(?:{_ABBREVIATION}|{_BEFORE_NUMBER}|(?m:^)[ \t]*\d+\.|etc\.(?= \p{{Ll}}))(*SKIP)(*FAIL)"
    r"""|[.!?।؟]\K\s|[.!?]["'”’)]+\K\s(?!\p{Ll})|[。！？][」』”]*\K|\n(?![ \t]*\p{Ll})"""
)


def normalize(text: str, ignore_case: bool = False) -> str:
    """One spelling for composed and decomposed accents."""
    composed = unicodedata.normalize("NFC", text)
    return composed.casefold() if ignore_case else composed


def plain_words(text: str) -> str:
    """In lower case, with single spaces and no punctuation."""
    return " ".join(_WORD.findall(text.lower()))


def space_out(text: str) -> str:
    # Slow to import, and most runs need only the constants here.
    import regex

    return regex.sub(UNSPACED, r" \g<0> ", text)


def stems(text: str) -> list[str]:
    """The words in lower case, English ones without their endings."""
    import regex

    plain = space_out(unicodedata.normalize("NFKC", text).casefold())
    return [_stem(word) for word in regex.findall(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*", plain)]


def sentences(text: str) -> list[str]:
    """The sentences of a text. A line ends one too, unless the next goes on in lower case."""
    import regex

    return [" ".join(part.split()) for part in regex.split(_SENTENCE_END, text) if part.strip()]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    from snowballstemmer import stemmer

    # As in ROUGE, short words stay whole. A stemmer keeps state, so threads cannot share one.
    return str(stemmer("porter").stemWord(word)) if len(word) > 3 and word.isascii() else word
