"""Finds the control tokens and turn markers of a chat template in an answer."""

import re

from evalkit.records.health import HealthFault
from evalkit.wording import quoted

_TOKEN = re.compile(
    r"<(?:[|｜][\w▁ /-]{1,40}[|｜]>|(?:start|end)_of_turn>|</?SYS>>|/?tool_call>|(?:eos|bos|pad|unk)>|/s>)"
    r"|\[(?:/?INST|TOOL_CALLS|/?SYSTEM_PROMPT)\]"
    r"|### ?(?:Human|Assistant|User|Instruction|Response):"
)
# The model has gone on to write the next turn itself. A dialogue that was asked for looks the same.
_NEXT_TURN = re.compile(r"\n(?:Human|User|USER|Assistant|ASSISTANT):")


def find_template_token(answer: str, question: str) -> HealthFault | None:
    for found in _TOKEN.finditer(answer):
        token = found[0]
        is_strikethrough = token == "</s>" and "<s>" in answer[1 : found.start()]
        is_talked_about = token in question or answer.count("`", 0, found.start()) % 2
        if not (is_strikethrough or is_talked_about):
            return HealthFault("template_tokens", True, f"it contains {quoted(token)}")
    if (turn := _NEXT_TURN.search(answer)) and turn[0].strip() not in question:
        return HealthFault("template_tokens", False, f"it goes on with another turn, at {quoted(turn[0])}")
    return None
