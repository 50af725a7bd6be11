"""Choose the sentences of the passages that the entailment model reads for a claim.

Shared words only say where to look. Whether the claim holds is for the model to say.
"""

import math
import textwrap
from collections import Counter
from typing import NamedTuple

from evalkit.grading.matching.words import sentences, stems

_MOST_SENTENCES = 4
# A longer "sentence" is a table or a list that has lost its layout.
_SENTENCE_CHARACTERS = 500
_FUNCTION_WORDS = (
    "a an the and or but if of to in on at by for from with as into than then so is are was were be been "
    "being do does did has have had it its this that these those there they them their he she his her you "
    "your we our i which who what when where how can could will would may might should also such not no s t"
)


class Premise(NamedTuple):
    text: str
    passage: int


class _Sentence(NamedTuple):
    text: str
    passage: int
    stems: frozenset[str]


class Premises:
    """Every sentence of the passages, however long they are."""

    def __init__(self, passages: list[str]) -> None:
        ignored = set(stems(_FUNCTION_WORDS))
        self._sentences = [
            _Sentence(piece, index, frozenset(stems(piece)) - ignored)
            for index, passage in enumerate(passages)
            for sentence in sentences(passage)
            for piece in textwrap.wrap(sentence, _SENTENCE_CHARACTERS)
        ]
        counts = Counter(stem for sentence in self._sentences for stem in sentence.stems)
        self._rarity = {stem: math.log(1 + len(self._sentences) / n) for stem, n in counts.items()}

    def choose(self, claim: str) -> Premise | None:
        """The sentences in their own order, and the passage of the closest. None if there is no text."""
        if not self._sentences:
            return None
        chosen = self._gather(frozenset(stems(claim)))
        # A source this short is read whole, so that a paraphrase with no word in common is seen too.
        read = range(len(self._sentences)) if len(self._sentences) <= _MOST_SENTENCES else sorted(chosen)
        return Premise(" ".join(self._sentences[n].text for n in read), self._sentences[chosen[0]].passage)

    def _gather(self, wanted: frozenset[str]) -> list[int]:
        """Sentences from anywhere, each adding the most to what the earlier ones cover of the claim."""
        closeness = [self._weight(wanted & sentence.stems) for sentence in self._sentences]
        chosen: list[int] = []
        while len(chosen) < _MOST_SENTENCES:
            gains = [self._gain(wanted & sentence.stems) for sentence in self._sentences]
            best = max(range(len(gains)), key=lambda n: (gains[n], closeness[n]))
            if chosen and not gains[best]:
                break
            chosen.append(best)
            wanted -= self._sentences[best].stems
        return chosen

    def _gain(self, found: frozenset[str]) -> float:
        # A number alone earns nothing: a wrong one would fetch any sentence that happens to hold it.
        return 0.0 if all(map(str.isdigit, found)) else self._weight(found)

    def _weight(self, found: frozenset[str]) -> float:
        return math.fsum(self._rarity[stem] for stem in found)
