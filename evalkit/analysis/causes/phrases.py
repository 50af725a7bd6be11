"""Phrases that appeared in the moved cases' answers, or vanished from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from evalkit.analysis.causes.cause import FEWEST_CASES
from evalkit.analysis.causes.changes import Change, Test
from evalkit.analysis.causes.contrast import Pair
from evalkit.analysis.causes.words import as_written, clipped, spaced_words
from evalkit.records.cases import Case
from evalkit.util.wording import quoted

_MOST_TRIED, _MOST_KEPT, _MOST_WORDS, _EXAMPLES = 60, 6, 12, 5
_FEWEST_WORDS_BESIDE = 8


def phrase_changes(moved: Sequence[Pair]) -> tuple[list[Change], float]:
    """The likeliest phrases, and how many words and word pairs change in an average case."""
    appeared, vanished = Counter[str](), Counter[str]()
    for pair in moved:
        before, after = _short_phrases(pair.words(False)), _short_phrases(pair.words(True))
        appeared.update(after - before)
        vanished.update(before - after)
    expected = {phrase for pair in moved for phrase in expected_phrases(pair.case)}
    found = [
        *_likeliest_phrases(moved, appeared, vanished, True),
        *_likeliest_phrases(moved, vanished, appeared, False),
    ]
    # A phrase that a check looks for would only restate the failure.
    unexpected = [
        c for c in found if not any(c.phrase in phrase or phrase in c.phrase for phrase in expected)
    ]
    return unexpected, (appeared.total() + vanished.total()) / len(moved)


def expected_phrases(case: Case) -> list[str]:
    expected = case.expectations
    values = (
        v
        for check in expected.checks
        for v in (check.value if isinstance(check.value, list) else [check.value])
    )
    texts = [
        *expected.required_phrases,
        *expected.forbidden_claims,
        *(v for v in values if isinstance(v, str)),
    ]
    return [phrase for phrase in map(spaced_words, texts) if phrase.strip()]


def _short_phrases(spaced: str) -> set[str]:
    words = spaced.split()
    return {*words, *map(" ".join, pairwise(words))}


def _likeliest_phrases(
    moved: Sequence[Pair], forward: Counter[str], back: Counter[str], after: bool
) -> Iterator[Change]:
    # Wording that merely varies goes both ways.
    fewest = max(FEWEST_CASES, len(moved) / 10)
    common = ((phrase, count) for phrase, count in forward.items() if count >= fewest)
    seeds = sorted((back[phrase] - count, phrase) for phrase, count in common if count >= 4 * back[phrase])
    kept: list[str] = []
    for seed in (f" {phrase} " for _, phrase in seeds[:_MOST_TRIED]):
        if len(kept) == _MOST_KEPT or any(seed in phrase for phrase in kept):
            continue
        matching = list(filter(_only_on(after, seed), moved))
        phrase = _grown(seed, [pair.words(after) for pair in matching])
        kept.append(phrase)
        phrase = _trimmed(phrase, [pair.words(not after) for pair in matching])
        example = next(pair for pair in matching if phrase in pair.words(after))
        shown = quoted(as_written(phrase, example.text_after if after else example.text_before), 90)
        words = f"gained {shown} in the answer" if after else f"lost {shown} from the answer"
        yield Change("phrase", words, _only_on(after, phrase), phrase=phrase)


def _only_on(after: bool, phrase: str) -> Test:
    # Most texts lack even this word, and need not be split into words.
    longest = max(phrase.split(), key=len)

    def holds(pair: Pair) -> bool:
        if longest not in clipped(pair.text_after if after else pair.text_before).lower():
            return False
        return phrase in pair.words(after) and phrase not in pair.words(not after)

    return holds


def _grown(phrase: str, texts: list[str]) -> str:
    """The longest phrase around this one that nearly all of the texts share."""
    needed = 0.9 * len(texts)
    for leftwards in (True, False):
        while phrase.count(" ") <= _MOST_WORDS:
            parts = (text.partition(phrase) for text in texts)
            longer = Counter(
                f" {left.rpartition(' ')[2]}{phrase}" if leftwards else f"{phrase}{right.partition(' ')[0]} "
                for left, found, right in parts
                if found and (left if leftwards else right)
            ).most_common(1)
            if not longer or longer[0][1] < needed:
                break
            phrase = longer[0][0]
    return phrase


def _trimmed(phrase: str, other_side: list[str]) -> str:
    """Without the ends that run on into text which both sides have."""
    words = phrase.split()
    is_old = [
        2 * sum(f" {a} {b} " in text for text in other_side) > len(other_side) for a, b in pairwise(words)
    ]
    if all(is_old):
        return phrase
    # An end of n old word pairs is n + 1 old words.
    start, end = (old + 1 if old else 0 for old in (is_old.index(False), is_old[::-1].index(False)))
    return f" {' '.join(new)} " if (new := words[start : len(words) - end]) else phrase


def is_side_remark(change: Change, matching: Sequence[Pair]) -> bool:
    """Whether the phrase was added to or dropped from an answer, and did not replace what made it pass."""

    def is_added(pair: Pair) -> bool:
        after = change.phrase in pair.words(True)
        without, having = pair.words(not after).split(), pair.words(after).split()
        # In an answer of a few words, every phrase is part of the main statement.
        if len(without) < _FEWEST_WORDS_BESIDE:
            return False
        edits = SequenceMatcher(None, without, having).get_opcodes()
        added = (f" {' '.join(having[start:end])} " for edit, _, _, start, end in edits if edit == "insert")
        expected = expected_phrases(pair.case)
        return any(change.phrase in text and not any(phrase in text for phrase in expected) for text in added)

    examples = matching[:_EXAMPLES]
    return len(change.phrase.split()) > 1 and 2 * sum(map(is_added, examples)) > len(examples)
