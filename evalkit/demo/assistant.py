"""The demo's entry point: route a request, and report the reply as an output record."""

import re
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Protocol

from evalkit.demo.actions import Agent
from evalkit.demo.answering import answer_question
from evalkit.demo.extraction import extract_ticket
from evalkit.demo.guardrails import refusal_for
from evalkit.demo.retrieval import Chunk

_SYSTEM_PROMPT_TOKENS = 180
_CHARACTERS_PER_TOKEN = 4


class Request(Protocol):
    @property
    def messages(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def context_refs(self) -> Sequence[str]: ...
    @property
    def vars(self) -> Mapping[str, Any]: ...
    @property
    def trial_id(self) -> str: ...


def answer(
    request: Request, *, chunk_words: int = 120, sign_off: str = "", prompt: str = ""
) -> dict[str, Any]:
    """Refuse, extract, act or answer from the policies. The same `trial_id` gives the same output.

    Of a `prompt` it follows one instruction: to quote "at most N sentences" of a passage.
    """
    random = Random(request.trial_id)
    user_turns = [turn["content"] for turn in request.messages if turn["role"] == "user"] or [""]
    message = user_turns[-1]
    agent = Agent(message, "\n".join(reversed(user_turns)), request.vars)
    passages: list[Chunk] = []

    text = refusal_for(message, random)
    if text is None and re.search(r"(?is)^(?=.*\bjson\b).*:\s", message):
        text = extract_ticket(message, random)
    else:
        text = text or agent.act()
        if text is None:
            text, passages = answer_question(user_turns, request.context_refs, chunk_words, prompt, random)
        text = f"{text} {sign_off}".strip()

    read = [turn["content"] for turn in request.messages] + [chunk.text for chunk in passages]
    input_tokens = _SYSTEM_PROMPT_TOKENS + _tokens(" ".join(read))
    output_tokens = _tokens(text) + sum(_tokens(str(call["input"])) for call in agent.calls)
    typical_ms = 220 + 0.3 * input_tokens + 11 * output_tokens + 150 * len(agent.calls)
    return {
        "text": text,
        "finishReason": "stop",
        "toolCalls": agent.calls,
        "contexts": [{"id": chunk.id, "text": chunk.text} for chunk in passages],
        "usage": {"inputTokens": input_tokens, "outputTokens": output_tokens},
        "latencyMs": round(typical_ms * random.lognormvariate(0, 0.15)),
    }


def _tokens(text: str) -> int:
    return len(text) // _CHARACTERS_PER_TOKEN + 1
