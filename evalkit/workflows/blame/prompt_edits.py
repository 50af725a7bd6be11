"""Splits the difference between two prompts into edits, and applies any of them."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

# A line that starts in lower case, after a long one that ends no sentence, continues a wrapped paragraph.
_WRAPPED = r"(?<=[^\n]{59}[^.!?:;}\n])\n *[a-z]"
_LINES = re.compile(rf"(?!{_WRAPPED})(\n(?:[ \t]*\n)*)")
_SENTENCES = re.compile(r"(?<=[.!?])( +)(?=[A-Z])")
# Two lines that share this much of their words are one line, edited.
_ALIKE = 0.5
# How far ahead the edited form of a line is looked for, so that a long rewrite is split quickly.
_LINES_AHEAD = 20


class _Piece(NamedTuple):
    # The white space before it.
    gap: str
    text: str


class Edit(NamedTuple):
    """A line as each side has it. It is empty where a side lacks it."""

    before: str
    after: str

    @property
    def text(self) -> str:
        """What names the edit. A line that was moved is removed and added under one name."""
        return (self.after or self.before).strip()


class PromptEdits:
    def __init__(self, before: str, after: str) -> None:
        self.before, self.after = before, after
        is_one_line = "\n" not in before.strip() + after.strip()
        old, new = (_pieces(text, is_one_line) for text in (before, after))
        self._pairs = list(_aligned(old, new))
        # Every line, with those that did not change.
        self.lines = [Edit(old.text, new.text) for old, new in self._pairs]
        self.edits = [line for line in self.lines if line.before != line.after]

    def text_with(self, applied: Collection[str]) -> str:
        """The prompt with the edits of those names. With all or none, it is exactly one side's."""
        chosen = {edit.text in applied for edit in self.edits}
        if len(chosen) < 2:
            return self.after if True in chosen else self.before
        pieces = (
            new if line.before == line.after or line.text in applied else old
            for line, (old, new) in zip(self.lines, self._pairs, strict=True)
        )
        return "".join(piece.gap + piece.text for piece in pieces if piece.text).strip()


def _pieces(text: str, is_one_line: bool) -> list[_Piece]:
    parts = [" " if is_one_line else "\n", *(_SENTENCES if is_one_line else _LINES).split(text.strip())]
    return [_Piece(gap, line) for gap, line in zip(parts[::2], parts[1::2], strict=True) if line]


def _aligned(old: list[_Piece], new: list[_Piece]) -> Iterator[tuple[_Piece, _Piece]]:
    nothing = _Piece("", "")
    matcher = SequenceMatcher(None, [p.text for p in old], [p.text for p in new], autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        waiting = new[new_start:new_end]
        for piece in old[old_start:old_end]:
            likeness = [_likeness(piece.text, other.text) for other in waiting[:_LINES_AHEAD]]
            if max(likeness, default=0) < _ALIKE:
                yield piece, nothing
                continue
            place = likeness.index(max(likeness))
            yield from ((nothing, added) for added in waiting[:place])
            yield piece, waiting[place]
            waiting = waiting[place + 1 :]
        yield from ((nothing, added) for added in waiting)


def _likeness(one: str, other: str) -> float:
    return 2.0 if one == other else SequenceMatcher(None, one.split(), other.split()).quick_ratio()
