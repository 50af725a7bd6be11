"""How much of their wording two texts share, from 0 to 1. Overlap says nothing about truth."""

from collections import Counter
from typing import Literal

from evalkit.grading.matching.words import normalize, space_out, stems


def bleu(answer: str, reference: str) -> float:
    """BLEU of the whole answer. N-grams longer than the answer are left out, so one word can score 1."""
    from sacrebleu import sentence_bleu

    answer, reference = (space_out(normalize(text)) for text in (answer, reference))
    # sacrebleu works in logarithms, and so misses 100 by a rounding error.
    return round(float(sentence_bleu(answer, [reference]).score) / 100, 12)


def rouge(answer: str, reference: str, kind: Literal["rougeL", "rouge1"]) -> float:
    """The F-measure of the shared word stems: in the same order (rougeL), or in any order (rouge1)."""
    from rapidfuzz.distance import LCSseq

    given, wanted = stems(answer), stems(reference)
    if not given or not wanted:
        return float(answer.strip() == reference.strip() != "")
    if kind == "rougeL":
        shared = LCSseq.similarity(given, wanted)
    else:
        shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def passage_similarity(a: str, b: str) -> float:
    """1 − Levenshtein distance / the longer length."""
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.normalized_similarity(normalize(a), normalize(b))
