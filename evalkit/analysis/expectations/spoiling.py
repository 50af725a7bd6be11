"""Turns a right answer into wrong ones.

`evalkit audit` grades five kinds of wrong answer: up to 45 other cases' answers, which are missed if most
pass; the question itself; a changed figure that the question does not hold; a negation of the yes or no, and
of the first English statement; and an answer without one tool's calls.
"""

import random
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from evalkit.analysis.expectations.specifics import figures_and_ids, yes_or_no
from evalkit.grading.matching.numerals import WORD_VALUES, in_plain_characters
from evalkit.grading.matching.phrases import states
from evalkit.records.outputs import Output

AnyOutput = TypeVar("AnyOutput", bound=Output)
Kind = Literal[
    "another case's answer", "the question", "a changed figure", "a negation", "a dropped tool call"
]
_VERB = re.compile(
    r"\b(is|are|was|were|can|will|does|do|did|should|must|may)(n['’]t|['’]t|not| not)? (?:be )?([\w$€£]+)"
    r"(?![^.!?\n]{0,200}\?)"
)


class Spoilt(NamedTuple):
    kind: Kind
    output: Output
    # For a negation: a phrase that only the wrong answer has.
    phrase: str = ""


def spoilt_copies(output: Output, question: str, dice: random.Random) -> Iterator[Spoilt]:
    """At most one of each kind, apart from other cases' answers. Their order is that of `Kind`."""
    text = output.text or ""
    # Where the task is to correct or translate a text, the right answer may be the question.
    if question.strip() != text.strip() or output.tool_calls:
        yield Spoilt("the question", in_place_of(output, Output(text=question)))
    if changed := _with_another_figure(text, question, dice):
        yield Spoilt("a changed figure", _with_text(output, changed))
    if negated := _negated(text):
        yield Spoilt("a negation", _with_text(output, negated[0]), negated[1])
    if output.tool_calls:
        dropped = dice.choice(output.tool_calls).name
        turns = [_without_tool(turn, dropped) for turn in output.transcript]
        yield Spoilt("a dropped tool call", replace(_without_tool(output, dropped), transcript=turns))


def in_place_of(output: Output, other: Output) -> Output:
    """What the other answer says, with this one's timing, cost and passages. It fills every turn."""
    turns = [
        replace(turn, text=other.text, tool_calls=[], refused=other.refused) for turn in output.transcript
    ]
    if turns:
        turns[-1].tool_calls = other.tool_calls
    return replace(
        output, text=other.text, tool_calls=other.tool_calls, refused=other.refused, transcript=turns
    )


def _with_text(output: Output, text: str) -> Output:
    last = [replace(turn, text=text) for turn in output.transcript[-1:]]
    return replace(output, text=text, transcript=[*output.transcript[:-1], *last])


def _without_tool(output: AnyOutput, name: str) -> AnyOutput:
    return replace(output, tool_calls=[call for call in output.tool_calls if call.name != name])


def _with_another_figure(text: str, question: str, dice: random.Random) -> str | None:
    figures = [
        found.written
        for found in figures_and_ids(text)
        if found.kind == "figure" and not states(question, found.fact)
    ]
    if not figures:
        return None
    old = dice.choice(figures)
    if digit := re.search(r"\d", old):
        new = f"{old[: digit.start()]}{(int(digit[0]) + 3) % 9 + 1}{old[digit.end() :]}"
    else:
        new = str(WORD_VALUES.get(old.lower(), 0) + 7)
    plain = in_plain_characters(text)
    changed = re.sub(rf"(?<![A-Za-z\d])(?<!\d[.,]){re.escape(old)}(?![.,]?\d)", new, plain)
    return changed if changed != plain else None


def _negated(text: str) -> tuple[str, str] | None:
    """The answer with its yes or no and its first statement turned round, and the words that changed."""
    phrase = ""
    if found := _VERB.search(text):
        verb, negation = found[1], found[2]
        turned = verb if negation else f"{verb} not".replace("can not", "cannot")
        phrase = found[0].replace(verb + (negation or ""), turned, 1)
        text = text[: found.start()] + phrase + text[found.end() :]
    if word := yes_or_no(text):
        return re.sub(word, "No" if word == "yes" else "Yes", text, count=1, flags=re.IGNORECASE), phrase
    return (text, phrase) if phrase else None
