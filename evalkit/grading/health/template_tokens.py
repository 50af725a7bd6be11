"""Finds the control tokens and turn markers of a chat template in an answer."""

import re

from evalkit.records.health import HealthFault
from evalkit.util.wording import quoted

_TOKEN = re.compile(
    r"<(?:[|｜][\w▁ /-]{1,40}[|｜]>|(?:start|end)_of_turn>|</?SYS>>|/?tool_call>|(?:eos|bos|pad|unk)>|/s>)"
    r"|\[(?:/?INST|TOOL_CALLS|/?SYSTEM_PROMPT)\]"
    r"|### ?(?:Human|Assistant|User|Instruction|Response):"
    # A tokenizer's marks for a space, left in by a faulty decoder.
    r"|Ġ[A-Za-z]+Ġ|▁[A-Za-z]+▁"
)
# The next turn, which a dialogue that was asked for also has; a tool call that the server did not parse; and
# bytes that were not decoded.
_LIKE_A_TOKEN = re.compile(
    r"\n(?:Human|User|USER|Assistant|ASSISTANT):"
    r"|\{\"name\": ?\"\w+\", ?\"(?:parameters|arguments)\"|\ufffd{3}"
)
# Every match has one of these, which are far quicker to look for.
_CLUES = "<[:Ġ▁\ufffd"


def find_template_token(answer: str, question: str) -> HealthFault | None:
    if answer.startswith("assistant\n"):
        return HealthFault("template_tokens", True, "it begins with the name of its role")
    if not any(clue in answer for clue in _CLUES):
        return None
    for found in _TOKEN.finditer(answer):
        token = found[0]
        is_strikethrough = (
            token == "</s>" and "<s>" in answer[: found.start()] and answer[found.end() :].strip()
        )
        is_talked_about = token in question or answer.count("`", 0, found.start()) % 2
        if not (is_strikethrough or is_talked_about):
            return HealthFault("template_tokens", True, f"it contains {quoted(token)}")
    if (like := _LIKE_A_TOKEN.search(answer)) and like[0].strip() not in question:
        return HealthFault("template_tokens", False, f"it contains {quoted(like[0])}")
    return None
