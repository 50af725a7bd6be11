"""Says which of two sides is the baseline, as far as their names and recorded times show it.

Of two inputs, the first is the baseline. Names that clearly say otherwise outrank that, as they do the order
within one file: `old` and `new`, `baseline` and `candidate`, `prod` and `staging`, `main` and `pr`, or `v1`
and `v2`. In one file, a system that was recorded over an hour before the other is the baseline.

The same input on both sides gives `review`. Two files with equal content are fine.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from enum import IntEnum
from statistics import fmean
from typing import NamedTuple

from evalkit.files.interop.results.model import Results
from evalkit.util.names import words_of

# How far along a release each word puts a side. Below 0 it suggests the baseline.
_STAGES = {
    word: stage
    for stage, words in {
        -2: "old older previous prev before prior original orig legacy base control champion yesterday",
        -1: "prod production live main master stable deployed existing",
        0: "current",
        1: """new newer after next staging dev pr branch feature treatment challenger experiment experimental
            proposed canary updated revised draft rc beta latest today""",
    }.items()
    for word in words.split()
}
_VERSION = re.compile(r"\d+(\.\d+)*")
_BEFORE_A_VERSION = {"v", "ver", "version", "rev", "revision", "release", "build", "iteration", "prompt"}
_BEFORE_A_SETTING = {"k", "p", "t", "n", "temp", "temperature", "seed", "chunk", "size", "top", "shot"}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name: str(n) for n, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])}
_DATE = re.compile(r"20\d\d-?[01]\d-?[0-3]\d")
# One evaluation calls its systems one after another, in any order. That seldom takes an hour.
_SEPARATE_RUNS = timedelta(hours=1)


class Strength(IntEnum):
    # Such as gpt-4-0613 and gpt-4-0125, of which the second is the newer.
    WEAK = 1
    # Enough if the sides were also given in that order.
    LIKELY = 2
    CLEAR = 3


class _Hint(NamedTuple):
    strength: Strength
    is_reversed: bool
    why: str


class Order(NamedTuple):
    """`is_reversed` if the second side is the baseline. `doubt` says why the other order may be meant."""

    is_reversed: bool = False
    doubt: str | None = None


def order_of_inputs(first: Results, second: Results) -> Order:
    """The first is the baseline, unless something suggests otherwise."""
    by_file = _by_names(first.label, second.label)
    hints = [*by_file, *_by_systems(first, second), *_by_times(first, second, timedelta(0))]
    clear = next((hint for hint in hints if hint.strength == Strength.CLEAR), None)
    if clear and clear.is_reversed:
        return Order(True, f"{clear.why}, but they were given the other way round")
    if clear:
        return Order()
    return Order(False, next((hint.why for hint in hints if hint.is_reversed), None))


def order_in_one_input(first: Results, second: Results) -> Order:
    """Position alone says little here: people often list the new system first."""
    hints = [*_by_systems(first, second), *_by_times(first, second, _SEPARATE_RUNS)]
    hints = [hint for hint in hints if hint.strength > Strength.WEAK]
    if not hints:
        return Order(False, f"nothing in {first.label} says which of its two systems is the baseline")
    best = max(hints, key=lambda hint: hint.strength)
    if best.strength == Strength.CLEAR or not any(hint.is_reversed for hint in hints):
        return Order(best.is_reversed)
    return Order(best.is_reversed, f"{best.why}, but {first.label} does not make that certain")


def _by_times(first: Results, second: Results, least_gap: timedelta) -> Iterator[_Hint]:
    times = first.times.get(first.name), second.times.get(second.name)
    if times[0] and times[1] and abs(times[0] - times[1]) > least_gap:
        names = [side.name if first.label == second.label else side.label for side in (first, second)]
        is_reversed = times[0] > times[1]
        earlier, later = names[::-1] if is_reversed else names
        yield _Hint(Strength.LIKELY, is_reversed, f"{earlier} was recorded before {later}")


def _by_systems(first: Results, second: Results) -> Iterator[_Hint]:
    ours, theirs = first.systems[first.name], second.systems[second.name]
    pairs = [(first.name, second.name), *((ours[key], theirs[key]) for key in ours if key in theirs)]
    for names in pairs:
        # Of two runs' candidates, one may have no other name. That says nothing of which is the earlier.
        if first.name == second.name and first.name in names:
            continue
        yield from _by_names(*map(_without_prose, names))


def _without_prose(name: str) -> str:
    """A longer name is a prompt's text, whose words are no hint. A file's name may precede it."""
    parts = (re.sub(r"(?s)^(\S+\.\w+): .*", r"\1", part) for part in name.split(" / "))
    return " / ".join(part for part in parts if len(part.split()) <= 2)


def _by_names(first: str, second: str) -> Iterator[_Hint]:
    for strength, lead in (*_by_words(first, second), *_by_numbers(first, second)):
        earlier, later = (second, first) if lead < 0 else (first, second)
        yield _Hint(
            strength, lead < 0, f"by their names, {earlier or 'the other'} comes before {later or 'it'}"
        )


def _by_words(first: str, second: str) -> Iterator[tuple[Strength, float]]:
    """Each hint's strength, with a number that is positive if the second name is the later."""
    ours, theirs = set(words_of(first)), set(words_of(second))
    own = ours - theirs, theirs - ours
    roles = [("candidate" in words) - ("baseline" in words) for words in own]
    if roles[0] != roles[1]:
        yield Strength.CLEAR, roles[1] - roles[0]
    stages = [[_STAGES[word] for word in words if word in _STAGES] for words in own]
    if lead := fmean(stages[1] or [0]) - fmean(stages[0] or [0]):
        # Beside `prod`, `current` may be the new version or production itself.
        is_clear = all(stages) and stages not in ([[0], [-1]], [[-1], [0]])
        yield Strength.CLEAR if is_clear else Strength.LIKELY, lead


def _by_numbers(first: str, second: str) -> Iterator[tuple[Strength, float]]:
    """From the first words in which the names differ, if those are numbers."""
    ours, theirs = map(_with_numbered_months, (first, second))
    place = next((n for n, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), None)
    if place is None:
        return
    before = ours[place - 1] if place else ""
    if _VERSION.fullmatch(ours[place]) and _VERSION.fullmatch(theirs[place]):
        lead = 1 if _version(theirs[place]) > _version(ours[place]) else -1
        if before in _BEFORE_A_VERSION:
            yield Strength.CLEAR, lead
        elif _DATE.search(first) and _DATE.search(second):
            yield Strength.LIKELY, lead
        elif before not in _BEFORE_A_SETTING:
            yield Strength.WEAK, lead
    elif lead := _has_version(theirs[place:]) - _has_version(ours[place:]):
        # As in results_v2.csv or results (1).csv, beside results.csv.
        yield Strength.WEAK, lead


def _with_numbered_months(name: str) -> list[str]:
    # The T between a date and a time would join two numbers.
    return [_MONTH_NUMBERS.get(word, word) for word in words_of(re.sub(r"(?<=\d)T(?=\d)", "-", name))]


def _version(word: str) -> list[int]:
    return [int(part) for part in word.split(".")]


def _has_version(words: Sequence[str]) -> bool:
    return words[0].isdecimal() or (words[0] == "v" and words[1:2] not in ([], ["0"], ["1"]))
