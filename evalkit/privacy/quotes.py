"""Finds withheld texts where a sentence about the run repeats them, whole or cut short."""

import re
from bisect import bisect
from os.path import commonprefix

from evalkit.privacy.patterns import CUT, MARK

# Sentences quote a text from its start, and never more of it than this.
_LONGEST_QUOTE = 2000
# An opening this long is no coincidence, wherever it ends.
_TELLING_LENGTH = 24
_WORD_START = re.compile(r"(?<!\w)\S")


class Quotes:
    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._sorted: list[str] = []

    def add(self, text: str, stand_in: str = MARK) -> None:
        # As `shorten` writes it, and as it stands.
        for form in (" ".join(text[:_LONGEST_QUOTE].split()), text):
            if form := form.strip().rstrip("."):
                self._stand_ins.setdefault(form, stand_in)

    def hide(self, sentence: str) -> str:
        if len(self._sorted) != len(self._stand_ins):
            self._sorted = sorted(self._stand_ins)
        pieces, done = [], 0
        for word in _WORD_START.finditer(sentence) if self._sorted else ():
            start = word.start()
            if start >= done and (quote := self._quote_at(sentence[start:])):
                pieces += [sentence[done:start], self._stand_ins.get(quote, MARK)]
                done = start + len(quote)
        return "".join(pieces) + sentence[done:]

    def _quote_at(self, rest: str) -> str:
        place = bisect(self._sorted, rest)
        neighbours = self._sorted[max(0, place - 1) : place + 1]
        shared = max((commonprefix([rest, text]) for text in neighbours), key=len)  # noqa: RUF071
        if len(shared) >= _TELLING_LENGTH or rest[len(shared) :].startswith(CUT):
            return shared
        wholes = (shared[:end] for end in range(len(shared), 0, -1) if not rest[end : end + 1].isalnum())
        return next((whole for whole in wholes if whole in self._stand_ins), "")
