"""Finds an answer that repeats itself."""

import re
from collections import Counter
from collections.abc import Sequence

from evalkit.records.health import HealthFault
from evalkit.records.outputs import ToolCall
from evalkit.util.encoding import to_json
from evalkit.util.wording import quoted

_SHORTEST_LOOP = 60
# A chorus comes a few times with verses between. A loop comes back to back, and fills much of the answer.
_CERTAIN_REPEATS, _LIKELY_REPEATS, _LEAST_SHARE = 5, 3, 0.3
# Enough text that it seldom recurs by chance within one repeat of a loop.
_PROBE_LENGTH = 24
_NUMBERING = re.compile(r"(?m)^\W{0,3}\d+[.):]")


def find_loop(answer: str) -> HealthFault | None:
    if len(answer) < _SHORTEST_LOOP:
        return None
    # A loop in a numbered list differs in its numbers alone.
    text = _NUMBERING.sub("", answer) if "\n2" in answer else answer
    unit, repeats = _longest_run(text)
    span = len(unit) * repeats
    if span >= _SHORTEST_LOOP and (span >= _LEAST_SHARE * len(text) or span >= 1000):
        reason = f"it repeats {quoted(unit, 60)} {repeats:,} times"
        has_letters = any(map(str.isalpha, unit))
        # Rules, padding and rows of zeros repeat too, but do not make up most of an answer.
        is_nearly_all = span >= 0.8 * len(text)
        is_short_row = span < 200 and any(map(str.isdigit, unit))
        if repeats >= _CERTAIN_REPEATS and (has_letters or (is_nearly_all and not is_short_row)):
            return HealthFault("looping", True, reason)
        if has_letters and (repeats >= _LIKELY_REPEATS or is_nearly_all):
            return HealthFault("looping", False, reason)
    return _find_repeated_sentences(text)


def find_looping_calls(calls: Sequence[ToolCall]) -> HealthFault | None:
    """Only a guess, since an agent may be polling."""
    if len(calls) < _CERTAIN_REPEATS:
        return None
    (name, _), count = Counter((call.name, to_json(call.input)) for call in calls).most_common(1)[0]
    if count < _CERTAIN_REPEATS:
        return None
    return HealthFault(
        "looping", False, f"it calls {quoted(name, 60)} {count:,} times with the same arguments"
    )


def _longest_run(text: str) -> tuple[str, int]:
    """A piece that occurs several times back to back, and how often. Looks at three places in the text."""
    best = "", 0
    for start in (len(text) // 4, len(text) // 2, len(text) * 7 // 8):
        start = max(0, min(start, len(text) - 2 * _PROBE_LENGTH))
        probe = text[start : start + _PROBE_LENGTH]
        earlier = text.rfind(probe, 0, start + len(probe) - 1)
        if earlier < 0:
            continue
        unit, first, end = text[earlier:start], earlier, start
        while first >= len(unit) and text.startswith(unit, first - len(unit)):
            first -= len(unit)
        while text.startswith(unit, end):
            end += len(unit)
        # The run seldom begins exactly where the probe did, so its two ends add up to one more repeat.
        repeats = (end - first) // len(unit) + _ends_add_a_repeat(text, unit, first, end)
        if repeats > 1 and repeats * len(unit) > len(best[0]) * best[1]:
            best = unit, repeats
    return best


def _ends_add_a_repeat(text: str, unit: str, first: int, end: int) -> bool:
    rest = text[end : end + len(unit)]
    matched = next((n for n, (a, b) in enumerate(zip(unit, rest, strict=False)) if a != b), len(rest))
    return text.endswith(unit[matched:].lstrip(), 0, first)


def _find_repeated_sentences(text: str) -> HealthFault | None:
    """A loop that varies a little keeps coming back to the same sentences."""
    if len(text) < 400:
        return None
    pieces = text.replace("!", ".").replace("?", ".").replace("。", ".").replace("\n", ".").split(".")
    sentences = [piece.strip() for piece in pieces if len(piece) >= 25]
    if len(set(sentences)) == len(sentences):
        return None
    counts = Counter(sentences)
    frequent = {sentence: count for sentence, count in counts.items() if count >= _CERTAIN_REPEATS}
    if 2 * sum(len(sentence) * count for sentence, count in frequent.items()) < len(text):
        return None
    sentence, count = counts.most_common(1)[0]
    return HealthFault("looping", False, f"it says {quoted(sentence, 60)} {count:,} times")
