"""Splits text into words, quickly, and finds them again as they were written."""

import re
from string import punctuation

_HEAD, _TAIL = 3000, 1000
_TO_SPACES = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_OTHER_PUNCTUATION = "[¡«»¿،؟।\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f]"
# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = "([\u3040-\u30ff\u4e00-\u9fff])"


def clipped(text: str) -> str:
    """The two ends of a long text."""
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"


def split_words(text: str) -> list[str]:
    text = clipped(text).lower()
    if not text.isascii():
        text = " ".join(re.split(_UNSPACED, re.sub(_OTHER_PUNCTUATION, " ", text)))
    return text.encode(errors="replace").translate(_TO_SPACES).decode().split()


def spaced_words(text: str) -> str:
    """With a space on both sides of every word, so that `in` finds whole words and phrases."""
    return f" {' '.join(split_words(text))} "


def as_written(phrase: str, text: str) -> str:
    pattern = r"[\W_]*".join(map(re.escape, phrase.split()))
    found = re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", clipped(text), re.IGNORECASE)
    return found[0] if found else phrase.strip()
