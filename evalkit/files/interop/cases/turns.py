"""A conversation, from the ways that people type one into a cell or a row.

Earlier turns can be written in four ways:

- in one cell with speakers, as `User: Hi` and `Assistant: Hello`, on separate lines or between `|`;
- in one cell without speakers, as `Hi | Hello | When?`, which alternate and must end with the user;
- in columns `turn 1`, `turn 2` and so on, or `user 1`, `assistant 1`, `user 2`;
- as a JSON list of messages or texts.

A `question` beside the turns comes last. The system answers once, after the last turn.
"""

import re
from typing import Any

from evalkit.records import cells

_ROLES = dict.fromkeys(("user", "human", "customer"), "user") | {"system": "system"}
_ROLES |= dict.fromkeys(("assistant", "ai", "bot", "agent"), "assistant")
_SPEAKER = re.compile(rf"(?:^|\|)[ \t]*({'|'.join(_ROLES)})[ \t]*:", re.IGNORECASE | re.MULTILINE)


def turns_in(value: Any) -> list[Any]:
    """Messages, and bare texts where no speaker is named."""
    if not isinstance(value, str):
        return [message for turn in cells.as_list(value) for message in _split_by_speaker(turn)]
    if _SPEAKER.match(value.lstrip()):
        return _split_by_speaker(value)
    return turns_in(cells.split_items(value, "|\n"))


def _split_by_speaker(text: Any) -> list[Any]:
    if not isinstance(text, str):
        return [text]
    before, *parts = _SPEAKER.split(text)
    if before.strip() or not parts:
        return [str(text)]
    said = zip(parts[::2], parts[1::2], strict=True)
    return [{"role": _ROLES[speaker.lower()], "content": words.strip()} for speaker, words in said]


def as_messages(turns: list[Any]) -> list[Any]:
    """Bare texts alternate between the user and the assistant."""
    messages: list[Any] = []
    for turn in turns:
        follows_user = messages and isinstance(messages[-1], dict) and messages[-1].get("role") == "user"
        role = "assistant" if follows_user else "user"
        messages.append({"role": role, "content": turn} if isinstance(turn, str) else turn)
    if isinstance(turns[-1], str) and messages[-1]["role"] != "user":
        raise ValueError('these turns would end with the assistant; start each with "User:" or "Assistant:"')
    return messages
