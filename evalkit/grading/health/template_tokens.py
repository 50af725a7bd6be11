"""Finds the control tokens and turn markers of a chat template in an answer."""

import re

from evalkit.records.health import HealthFault
from evalkit.util.wording import quoted

# By their first character. Searching for each apart is many times faster than for all at once.
_TOKENS = {
    "<": r"<(?:[|｜][\w▁ /-]{1,40}[|｜]>|"
    r"(?:start|end)_of_turn>|</?SYS>>|/?tool_call>|(?:eos|bos|pad|unk)>|/s>)",
    "[": r"\[(?:/?INST|TOOL_CALLS|/?SYSTEM_PROMPT)\]",
    "#": r"### ?(?:Human|Assistant|User|Instruction|Response):",
    # A tokenizer's marks for a space, left in by a faulty decoder.
    "Ġ": r"Ġ[A-Za-z]+Ġ",
    "▁": r"▁[A-Za-z]+▁",
}
# The next turn, which a dialogue that was asked for also has; a tool call that the server did not parse; and
# bytes that were not decoded.
_LIKE_TOKENS = {
    "\n": r"\n(?:Human|User|USER|Assistant|ASSISTANT):",
    "{": r"\{\"name\": ?\"\w+\", ?\"(?:parameters|arguments)\"",
    "\ufffd": "\ufffd{3}",
}


def find_template_token(answer: str, question: str) -> HealthFault | None:
    if answer.startswith("assistant\n"):
        return HealthFault("template_tokens", True, "it begins with the name of its role")
    for found in _find_all(_TOKENS, answer):
        token = found[0]
        is_strikethrough = (
            token == "</s>" and "<s>" in answer[: found.start()] and answer[found.end() :].strip()
        )
        is_talked_about = token in question or answer.count("`", 0, found.start()) % 2
        if not (is_strikethrough or is_talked_about):
            return HealthFault("template_tokens", True, f"it contains {quoted(token)}")
    if (like := _find_all(_LIKE_TOKENS, answer)) and like[0][0].strip() not in question:
        return HealthFault("template_tokens", False, f"it contains {quoted(like[0][0])}")
    return None


def _find_all(patterns: dict[str, str], answer: str) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    for first_character, pattern in patterns.items():
        if first_character in answer:
            found += re.finditer(pattern, answer)
    return sorted(found, key=re.Match.start)
