"""Finds checks that fail an answer which says the same as one that passes."""

import re
from collections.abc import Iterator, Sequence

from evalkit.analysis.causes.words import split_words
from evalkit.analysis.expectations.agreed import question_of
from evalkit.analysis.expectations.specifics import Vocabulary, specifics, yes_or_no
from evalkit.grading.checks.record_checks import refusal_in
from evalkit.grading.matching.phrases import states
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.verdict.evidence.graded_trial import GradedTrial

_ON_WORDING = re.compile(r"required fact|phrase|equals|i?contains(-any|-all)?|starts-with|regex|levenshtein")
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
# Two texts with no figure or name in them must share this much of their words.
_LEAST_OVERLAP = 0.5


def failed_rewordings(
    case: Case, trials: Sequence[GradedTrial], vocabulary: Vocabulary
) -> Iterator[tuple[GradedTrial, Output]]:
    """Each trial that fails only on its wording, with a passing answer that says the same."""
    passing = list({graded.output.text: graded.output for graded in trials if graded.passed}.values())
    question = question_of(case)
    for graded in trials:
        failed = graded.failed_checks
        if failed and all(_ON_WORDING.fullmatch(check.kind) for check in failed):
            alike = (
                right
                for right in passing
                if _say_the_same(right, graded.output, question, vocabulary)
                and not _leaves_out(case, right.text or "", graded.output.text or "", vocabulary)
            )
            if right := next(alike, None):
                yield graded, right


def _say_the_same(right: Output, other: Output, question: str, vocabulary: Vocabulary) -> bool:
    first, second = right.text or "", other.text or ""
    if _stance(right) != _stance(other) or {yes_or_no(first), yes_or_no(second)} == {"yes", "no"}:
        return False
    ours, theirs = (specifics(text, question, vocabulary) for text in (first, second))
    if not all(
        states(text, item.fact) for text, items in ((second, ours), (first, theirs)) for item in items
    ):
        return False
    if ours:
        return {item.unit for item in ours} == {item.unit for item in theirs}
    words, other_words = _stems(first), _stems(second)
    # One word in the place of another is more likely another fact, as "blue" is for "green".
    pairs = zip(split_words(first), split_words(second), strict=False)
    is_swap = sum(one[:4] != two[:4] for one, two in pairs) == 1 and len(words) == len(other_words)
    return not is_swap and len(words & other_words) >= _LEAST_OVERLAP * max(len(words), len(other_words), 1)


def _leaves_out(case: Case, right: str, other: str, vocabulary: Vocabulary) -> bool:
    """Whether the other answer has nothing in place of a sentence that holds a required phrase."""
    lacking = [fact for fact in case.expectations.required_facts if not states(other, fact)]
    for sentence in _SENTENCE_END.split(right):
        if any(states(sentence, fact) for fact in lacking) and not specifics(sentence, "", vocabulary):
            stems = _stems(sentence)
            if len(stems & _stems(other)) < _LEAST_OVERLAP * len(stems):
                return True
    return False


def _stems(text: str) -> set[str]:
    return {word[:5] for word in split_words(text)}


def _stance(output: Output) -> tuple[bool, bool, list[str]]:
    text = output.text or ""
    return (
        refusal_in(output, text)[0],
        bool(_NEGATION.search(text)),
        sorted(c.name for c in output.tool_calls),
    )
