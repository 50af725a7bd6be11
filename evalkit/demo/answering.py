"""Answer a question with sentences from the retrieved chunks."""

import re
from collections.abc import Mapping, Sequence
from random import Random

from evalkit.demo.retrieval import Chunk, retrieve, terms

_EARLIER_TURN_WEIGHT = 0.6
_QUOTED_SENTENCES = 3
_CHANCE_TO_SKIP_AN_ASIDE = 0.35
_LEAD_INS = ("", "Here is what our policy says. ", "Thanks for asking. ", "I looked that up. ")


def answer_question(
    user_turns: Sequence[str], policies: Sequence[str], chunk_words: int, prompt: str, random: Random
) -> tuple[str, list[Chunk]]:
    """The answer to the last turn, and the chunks behind it."""
    query = dict.fromkeys(terms(" ".join(user_turns[:-1])), _EARLIER_TURN_WEIGHT)
    query |= dict.fromkeys(terms(user_turns[-1]), 1.0)
    passages = retrieve(query, policies, chunk_words, random)
    if not passages:
        return "Our policies say nothing about that. Ask me to open a ticket, and a person will reply.", []
    limit = re.search(r"at most (\d+) sentence", prompt)
    most = int(limit[1]) if limit else _QUOTED_SENTENCES
    quotes = (
        f"{' '.join(_relevant_sentences(chunk, query, most, random))} [{chunk.id}]" for chunk in passages
    )
    return random.choice(_LEAD_INS) + " ".join(quotes), passages


def _relevant_sentences(chunk: Chunk, query: Mapping[str, float], most: int, random: Random) -> list[str]:
    """The best match and its neighbours, later ones first: a rule's exceptions tend to follow it."""
    matches = [sum(query.get(term, 0) for term in set(terms(sentence))) for sentence in chunk.sentences]
    best = matches.index(max(matches))
    start = max(0, min(best, len(matches) - most))
    kept = []
    for position in range(start, min(start + most, len(matches))):
        is_aside = not matches[position] and position != best + 1
        if not (is_aside and random.random() < _CHANCE_TO_SKIP_AN_ASIDE):
            kept.append(chunk.sentences[position])
    return kept
