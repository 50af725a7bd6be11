"""Hides what patterns match in a text."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from evalkit.grading.checks.user_patterns import PATTERN_SECONDS, compile_pattern

MARK = "[redacted]"
CUT = "…"
_GAP = r"[\p{Zs}\p{Pd}.]"
# They lean towards hiding too much: a mistyped card number fails its checksum, and is still private.
NAMED = {
    "email": r"(?<![\w.%+'-])[\w.%+'-]+(?:@|%40)[\w-]++(?:\.[\w-]++)+",
    "phone": (
        r"\+\d(?:[\p{Zs}\p{Pd}./()]{,2}\d){6,14}"
        r"|(?<!\d\.?)(?!\d{4}-\d\d-\d\d(?!\d))\(?\d(?:[\p{Zs}\p{Pd}/()]{,2}\d){8,}"
        r"|(?<!\d)(?:\d{3}\.\d{3}\.\d{4}|\d\d(?:\.\d\d){4}|\d{3}\p{Pd}\d{4})(?!\d)"
    ),
    "card": rf"(?<!\d\.?)\d(?:[\s\p{{Pd}}]?\d){{12,}}|\d{{4}}(?:{_GAP}{{1,3}}\d{{4}}){{3}}",
    "iban": r"(?<![A-Za-z\d])[A-Z]{2}\d\d(?:\p{Zs}?[A-Z\d]){11,30}",
    "ssn": r"(?<!\d)\d{3}[\p{Zs}\p{Pd}]\d\d[\p{Zs}\p{Pd}]\d{4}(?!\d)",
    "ip": (
        r"(?<!\d)\d{1,3}(?:\.\d{1,3}){3}(?!\d)"
        r"|(?i:(?<![\w:])(?:(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|(?:[\da-f]{1,4}:){1,6}(?::[\da-f]{1,4}){1,6})(?!\w))"
    ),
}
# No text that evalkit shortens is longer than this.
_LONGEST_CUT = 2000
# A pattern's time limit grows with the text, at this rate.
_CHARACTERS_PER_SECOND = 100_000


class Patterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._compiled = [compile_pattern(NAMED.get(text.lower(), text), False) for text in patterns]
        self._too_slow = False
        # Repeated trials, passages and check names bring the same texts many times.
        self.hide = lru_cache(maxsize=4096)(self._hide)

    def _hide(self, text: str, may_be_cut: bool = False) -> str:
        """With `may_be_cut`, the start of a match that ends at an ellipsis counts too."""
        if self._too_slow:
            return MARK
        composed = unicodedata.normalize("NFC", text)
        try:
            spans = sorted(span for span in self._spans(composed, may_be_cut) if span[0] < span[1])
        except TimeoutError:
            # Text that cannot be searched is hidden. Later texts are too, as they would also time out.
            self._too_slow = True
            return MARK
        pieces, done = [], 0
        for start, end in spans:
            if start >= done:
                pieces += [composed[done:start], MARK]
            done = max(done, end)
        return "".join(pieces) + composed[done:] if spans else text

    def _spans(self, text: str, may_be_cut: bool) -> Iterator[tuple[int, int]]:
        seconds = PATTERN_SECONDS + len(text) / _CHARACTERS_PER_SECOND
        cuts = [at for at, letter in enumerate(text) if letter == CUT] if may_be_cut and CUT in text else []
        for pattern in self._compiled:
            yield from (found.span() for found in pattern.finditer(text, timeout=seconds))
            for cut in cuts:
                start = max(0, cut - _LONGEST_CUT)
                ends = pattern.finditer(text, start, cut, partial=True, timeout=seconds)
                yield from (found.span() for found in ends)
