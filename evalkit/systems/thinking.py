"""Separates the thinking that a reasoning model sent within its text from the answer itself."""

import re

from msgspec.structs import replace

from evalkit.records.outputs import Output

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_ANY_TAG = re.compile("|".join(re.escape(tag) for pair in _TAGS.items() for tag in pair))


def split_text(text: str) -> tuple[str | None, str]:
    """The thinking, or None if there is none, and the rest of the text."""
    # Far quicker than the pattern, and it settles most answers.
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return None, text
    thinking, answer = [], []
    while found := _ANY_TAG.search(text):
        before, after = text[: found.start()], text[found.end() :]
        # A tag in backticks, or one that opens mid-line and never closes, is being talked about.
        if before.count("`") % 2:
            break
        if found[0] in _TAGS:
            inside, closed, after = after.partition(_TAGS[found[0]])
            if not closed and before.rpartition("\n")[2].strip():
                break
            answer.append(before)
            thinking.append(inside)
        else:
            # Some chat templates put the opening tag in the prompt, so that only the closing one comes back.
            thinking.append(before)
        text = after.lstrip()
    if not thinking:
        return None, text
    return "\n".join(thinking), "".join([*answer, text]).lstrip()


def split_thinking(output: Output) -> tuple[str | None, str | None]:
    """The thinking that came within the output's text, and the answer without it."""
    if output.thinking_removed:
        return str(output.metadata.get("reasoning", "")), output.text
    if not output.text:
        return None, output.text
    return split_text(output.text)


def without_thinking(output: Output) -> Output:
    """A fact that the model only thought of is not in its answer, so this is what gets graded."""
    thinking, answer = split_thinking(output)
    if thinking is None or output.thinking_removed:
        return output
    metadata = output.metadata | {"reasoning": thinking}
    return replace(output, text=answer, metadata=metadata, thinking_removed=True)
