"""Finds an answer that repeats the question."""

from functools import lru_cache

from evalkit.grading.matching.words import plain_words
from evalkit.records.health import HealthFault

# "Hello" is a fair answer to "Hello", and a good answer may well begin with a two-word search query.
_SHORTEST_QUESTION, _SHORTEST_OPENING = 10, 16
# Room for "You asked:" or a heading's marks.
_LEAD_IN = 30


def find_echo(answer: str, question: str) -> HealthFault | None:
    if len(question) < _SHORTEST_QUESTION or 2 * len(answer) < len(question):
        return None
    opening = answer[: 2 * len(question) + _LEAD_IN]
    # This quick test rules out most answers.
    if not all(map(opening.lower().__contains__, _last_words(question))):
        return None
    asked, answered = plain_words(question), plain_words(opening)
    place = f" {answered} ".find(f" {asked} ")
    if not asked or not 0 <= place <= _LEAD_IN:
        return None
    if answered == asked and len(opening) == len(answer):
        return HealthFault("echo", True, "the answer is the question itself")
    if len(asked) < _SHORTEST_OPENING:
        return None
    return _find_copy(answer, question.strip())


@lru_cache(maxsize=256)
def _last_words(question: str) -> list[str]:
    return plain_words(question[-40:]).split()[1:]


def _find_copy(answer: str, question: str) -> HealthFault | None:
    before, copied, after = answer.partition(question)
    if not copied:
        return None
    is_in_front = not before.strip()
    is_sentence = question.endswith(("?", ".", "!", "？", "。"))
    stands_alone = is_sentence or after.startswith(("\n", "?"))
    # A search query, such as "refund policy for annual plans", is often part of a good answer's sentence.
    if not stands_alone and not is_in_front:
        return None
    # As a heading above a long answer, the question is a matter of style.
    # Code that is completed is no sentence.
    certain = is_sentence and (is_in_front or 2 * len(question) >= len(answer))
    return HealthFault("echo", certain, "the answer begins by repeating the question")
