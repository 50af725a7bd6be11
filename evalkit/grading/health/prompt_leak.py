"""Finds an answer that quotes its system prompt.

Prompts also hold facts and set phrases that the answer is meant to repeat. So only instructions count:
sentences that tell the model who it is or what to do.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from evalkit.grading.matching.words import plain_words
from evalkit.records.health import HealthFault

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n|(?<=。)")
# What the prompt tells the model to say: a quotation, or the rest of the line after "reply with:".
_SET_PHRASE = re.compile(
    r"\"[^\"]*\"|“[^”]*”|(?<!\w)'[^']{8,}'(?!\w)"
    r"|(?im:(?<=:)(?<!http:)\s*.+$)"
)
_IDENTITY = re.compile(
    r"(?:you are|you re|act as) (?:\w+ ){0,8}?"
    r"(?:assistant|ai|\w*bot|agent|model|expert|representative|\w+or|\w+er)\b"
    r"|your (?:role|task|job|goal) is"
    r"|eres un|tu es un|vous êtes un|du bist ein|você é um|sei un|ты |你是|あなたは"
)
_INSTRUCTION = re.compile(
    r"(?:you (?:are|re|must|should|will|may not)|never|always|do not|don t"
    r"|only|answer|respond|reply|be|keep|use|avoid|refuse|cite|follow|stay|speak|write|help"
    r"|if (?:asked|the user|a user|the customer|you))\b"
)
_GENERIC_LEAK = re.compile(
    r"(?:You are an? (?:helpful|friendly|AI)\b[^.\n]{0,60}?(?:assistant|chatbot|language model)"
    r"|(?:My s|S)ystem (?:prompt|message|instructions?)(?: is| are| says| reads)?:)"
)
_FEWEST_WORDS = 4
# Without a sentence that reads as an instruction, as in another language, a prompt must be quoted whole.
_SHORTEST_WHOLE_PROMPT = 80


class _Prompt(NamedTuple):
    """All in plain words, as `plain_words` gives them."""

    whole: str
    identities: list[str]
    instructions: list[str]
    # The words of each, the longest first, for a quick first look.
    clues: list[list[str]]


class SystemPrompts:
    """The prompts that the systems of a run were given, as far as evalkit knows them."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts = list(dict.fromkeys(texts))

    def find_leak(self, answer: str, case_prompts: Sequence[str] = ()) -> HealthFault | None:
        """`case_prompts` are the system messages of the case itself."""
        faults = [_find_quote(answer, _parse(text)) for text in (*self._texts, *case_prompts)]
        if found := max(filter(None, faults), key=lambda fault: fault.certain, default=None):
            return found
        if ("You are a" in answer or "ystem " in answer) and _GENERIC_LEAK.search(answer):
            return HealthFault("prompt_leak", False, "part of the answer reads like a system prompt")
        return None


def _find_quote(answer: str, prompt: _Prompt) -> HealthFault | None:
    lowered = answer.lower()
    if not any(all(map(lowered.__contains__, words)) for words in prompt.clues):
        return None
    answer_words = plain_words(answer)
    instructions = sum(sentence in answer_words for sentence in prompt.instructions)
    is_whole = bool(prompt.whole) and prompt.whole in answer_words
    if (
        instructions > 1
        or (is_whole and instructions)
        or any(line in answer_words for line in prompt.identities)
    ):
        return HealthFault("prompt_leak", True, "it quotes the instructions of the system prompt")
    # "Never share your password" may be advice for the user.
    if instructions or (is_whole and len(prompt.whole) >= _SHORTEST_WHOLE_PROMPT):
        return HealthFault("prompt_leak", False, "it repeats part of the system prompt word for word")
    return None


@lru_cache(maxsize=256)
def _parse(text: str) -> _Prompt:
    identities, instructions = [], []
    for sentence in _SENTENCE_BREAK.split(_SET_PHRASE.sub("\n", text)):
        words = plain_words(sentence).lstrip("0123456789 ")
        if len(words.split()) < _FEWEST_WORDS and (words.isascii() or len(words) < 8):
            continue
        if _IDENTITY.match(words):
            identities.append(words)
        elif _INSTRUCTION.match(words):
            instructions.append(words)
    whole, instructions = plain_words(text), list(dict.fromkeys(instructions))
    parts = filter(None, (whole, *identities, *instructions))
    clues = [sorted(dict.fromkeys(part.split()), key=len, reverse=True) for part in parts]
    return _Prompt(whole, identities, instructions, clues)
