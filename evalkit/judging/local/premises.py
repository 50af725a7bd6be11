"""Choose the parts of the passages that the entailment model reads for a claim.

Shared words only say where to look. Whether the claim holds is for the model to say.
"""

import math
import textwrap
from collections import Counter
from typing import NamedTuple

from evalkit.judging.local.words import sentences, stems

_WINDOW_CHARACTERS = 700
_SENTENCE_CHARACTERS = 500
_MOST_GATHERED = 4


class Premise(NamedTuple):
    text: str
    passage: int


class _Sentence(NamedTuple):
    text: str
    passage: int
    stems: frozenset[str]


class Premises:
    def __init__(self, passages: list[str]) -> None:
        self._sentences = [
            _Sentence(piece, index, frozenset(stems(piece)))
            for index, passage in enumerate(passages)
            for sentence in sentences(passage)
            for piece in textwrap.wrap(sentence, _SENTENCE_CHARACTERS)
        ]
        counts = Counter(stem for sentence in self._sentences for stem in sentence.stems)
        self._rarity = {stem: math.log(1 + len(self._sentences) / n) for stem, n in counts.items()}

    def choose(self, claim: str) -> list[Premise]:
        if not self._sentences:
            return []
        wanted = frozenset(stems(claim))
        gathered = self._gather(wanted)
        choices = [gathered[:1], gathered, self._window(wanted)]
        return list(dict.fromkeys(self._premise(chosen) for chosen in choices))

    def _weight(self, found: frozenset[str]) -> float:
        return math.fsum(self._rarity[stem] for stem in found)

    def _gather(self, wanted: frozenset[str]) -> list[int]:
        """Sentences from anywhere, each adding the most to what the earlier ones cover of the claim."""
        chosen: list[int] = []
        while len(chosen) < _MOST_GATHERED:
            gains = [self._weight(wanted & sentence.stems) for sentence in self._sentences]
            best = gains.index(max(gains))
            if chosen and not gains[best]:
                break
            chosen.append(best)
            wanted -= self._sentences[best].stems
        return chosen

    def _window(self, wanted: frozenset[str]) -> list[int]:
        """The run of sentences in one passage that covers the most of the claim."""
        return max(
            map(self._run_from, range(len(self._sentences))),
            key=lambda run: self._weight(
                frozenset().union(*(wanted & self._sentences[n].stems for n in run))
            ),
        )

    def _run_from(self, start: int) -> list[int]:
        run, length = [], 0
        for position in range(start, len(self._sentences)):
            sentence = self._sentences[position]
            length += len(sentence.text)
            if length > _WINDOW_CHARACTERS or sentence.passage != self._sentences[start].passage:
                break
            run.append(position)
        return run

    def _premise(self, chosen: list[int]) -> Premise:
        text = " ".join(self._sentences[position].text for position in sorted(chosen))
        return Premise(text, self._sentences[chosen[0]].passage)
