"""Cut the policy texts into chunks and rank them against a question with BM25."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

_MOST_PASSAGES = 2
_RUNNER_UP_SHARE = 0.9
# Like an approximate vector index, the ranking can swap chunks whose scores nearly tie.
_SCORE_JITTER = 0.08
_STOP_WORDS = re.compile(
    r"an?|about|after|all|am|and|any|are|as|at|be|been|but|by|can|could|did|do|does|for|from|get|ha[ds]|have"
    r"|how|i|if|in|is|it|its|just|long|m|many|me|much|my|no|not|of|on|or|our|plumtask|s|should|so|still|t"
    r"|that|the|their|them|then|there|they|this|to|up|us|was|we|were|what|when|where|which|who|will|with"
    r"|would|you|your"
)


@dataclass(frozen=True)
class Chunk:
    id: str
    policy: str
    sentences: tuple[str, ...]
    term_counts: Counter[str]

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def terms(text: str) -> list[str]:
    """The meaningful words, crudely stemmed."""
    words = (word for word in re.findall(r"\w+", text.lower()) if not _STOP_WORDS.fullmatch(word))
    return [re.sub(r"(?<=...)(?:ing|ed|es|e|ly|(?<!s)s)$", "", word)[:6] for word in words]


def retrieve(
    query: Mapping[str, float], policies: Sequence[str], chunk_words: int, random: Random
) -> list[Chunk]:
    """The best chunk for the weighted terms, and a close runner-up. Searches `policies`, or all if empty."""
    scored = []
    for chunk, weights in _index(chunk_words):
        score = sum(weight * weights[term] for term, weight in query.items() if term in weights)
        if score and (not policies or chunk.policy in policies):
            scored.append((score * random.uniform(1 - _SCORE_JITTER, 1 + _SCORE_JITTER), chunk))
    best = sorted(scored, key=lambda pair: -pair[0])[:_MOST_PASSAGES]
    return [chunk for score, chunk in best if score >= _RUNNER_UP_SHARE * best[0][0]]


def chunks(chunk_words: int) -> list[Chunk]:
    """A section that fits is one chunk, `policy#section`. A longer one gives `policy#section-part-N`."""
    found = []
    for path in sorted(Path(__file__).with_name("policies").glob("*.md")):
        for section in path.read_text(encoding="utf-8").split("\n## ")[1:]:
            heading, _, body = section.partition("\n")
            section_id = f"{path.stem}#{heading.lower().replace(' ', '-')}"
            parts = _pack(re.split(r"(?<=\.) ", " ".join(body.split())), chunk_words)
            for number, sentences in enumerate(parts, start=1):
                chunk_id = section_id if len(parts) == 1 else f"{section_id}-part-{number}"
                # As with a plain text splitter, the heading stays with the first part only.
                searched = " ".join([heading, *sentences] if number == 1 else sentences)
                found.append(Chunk(chunk_id, path.stem, tuple(sentences), Counter(terms(searched))))
    return found


def _pack(sentences: list[str], chunk_words: int) -> list[list[str]]:
    parts = [sentences[:1]]
    for sentence in sentences[1:]:
        if len(" ".join([*parts[-1], sentence]).split()) > chunk_words:
            parts.append([])
        parts[-1].append(sentence)
    return parts


@cache
def _index(chunk_words: int) -> list[tuple[Chunk, dict[str, float]]]:
    """Each chunk with the BM25 weight of its terms."""
    corpus = chunks(chunk_words)
    chunks_with = Counter(term for chunk in corpus for term in chunk.term_counts)
    mean_length = sum(chunk.term_counts.total() for chunk in corpus) / len(corpus)

    def weight(term: str, chunk: Chunk) -> float:
        rarity = math.log((len(corpus) + 1) / (chunks_with[term] + 0.5))
        count = chunk.term_counts[term]
        return rarity * count / (count + 0.3 + 0.9 * chunk.term_counts.total() / mean_length)

    return [(chunk, {term: weight(term, chunk) for term in chunk.term_counts}) for chunk in corpus]
