"""Finds withheld texts where a sentence about the run repeats them, whole or cut short."""

import re
from bisect import bisect
from os.path import commonprefix

from evalkit.privacy.patterns import CUT, MARK

# Sentences quote a text from its start, and never more of it than this.
_LONGEST_QUOTE = 2000
# A shared prefix of this length, about four words, is treated as a quote wherever it ends.
_SHORTEST_PREFIX = 24
_WORD_START = re.compile(r"(?<!\w)\S")


class Quotes:
    def __init__(self) -> None:
        self._replacements: dict[str, str] = {}
        self._sorted: list[str] = []
        self._longest = 0

    def add(self, text: str, replacement: str = MARK) -> None:
        # As `shorten` writes it, and unchanged.
        for form in (" ".join(text[:_LONGEST_QUOTE].split()), text):
            if form := form.strip().rstrip("."):
                self._replacements.setdefault(form, replacement)
                self._longest = max(self._longest, len(form))

    def hide(self, sentence: str) -> str:
        if len(self._sorted) != len(self._replacements):
            self._sorted = sorted(self._replacements)
        if not self._sorted:
            return sentence
        pieces, done = [], 0
        for word in _WORD_START.finditer(sentence):
            start = word.start()
            if start >= done and (quote := self._quote_at(sentence[start : start + self._longest + 1])):
                pieces += [sentence[done:start], self._replacements.get(quote, MARK)]
                done = start + len(quote)
        return "".join(pieces) + sentence[done:]

    def _quote_at(self, rest: str) -> str:
        place = bisect(self._sorted, rest)
        neighbours = self._sorted[max(0, place - 1) : place + 1]
        shared = max((commonprefix([rest, text]) for text in neighbours), key=len)  # noqa: RUF071
        if len(shared) >= _SHORTEST_PREFIX or rest[len(shared) :].startswith(CUT):
            return shared
        wholes = (shared[:end] for end in range(len(shared), 0, -1) if not rest[end : end + 1].isalnum())
        return next((whole for whole in wholes if whole in self._replacements), "")
