"""The ways in which a candidate's answer can differ from the baseline's, other than in its words."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from statistics import median
from typing import Literal

import msgspec

from evalkit.analysis.causes.contrast import Pair
from evalkit.analysis.causes.words import clipped
from evalkit.grading.checks.record_checks import refusal_in
from evalkit.grading.matching.phrases import states
from evalkit.grading.refusal import find_refusal
from evalkit.records.outputs import Output
from evalkit.util.wording import quoted

Family = Literal["ending", "retrieval", "tools", "form", "check", "phrase"]
Test = Callable[[Pair], bool]
# "ok" against "wrong" is more than double, and says nothing.
_LEAST_LENGTH_CHANGE = 80
_MOST_NAMES = 10
_LIST_ITEM = re.compile(r"\n[ \t]*(?:[-*•]|\d{1,2}[.)]) ")
_HEADING_OR_BOLD = re.compile(r"\n#{1,6} |\*\*\w[^*\n]{0,80}\*\*")


@dataclass(frozen=True)
class Change:
    family: Family
    predicate: str
    holds: Test
    # Parts of the names of the checks that test this very thing, so that it is the failure and not its cause.
    tested_by: tuple[str, ...] = ()
    detail: Callable[[list[Pair]], str] | None = None
    phrase: str = ""

    def reverse(self, pair: Pair) -> bool:
        return self.holds(pair.reversed())


def changes(moved: list[Pair]) -> Iterator[Change]:
    """Underlying changes come first: an answer that was cut off is also shorter."""
    yield from _both_ways(
        "ending", "were cut off at the token limit", "are no longer cut off", _is_cut_off, "finish", "cut off"
    )
    yield from _both_ways("ending", "turned into a refusal", "stopped being a refusal", _refuses, "refus")
    yield from _both_ways("ending", "got an empty answer", "no longer get an empty answer", _is_empty)
    if any(pair.before.contexts or pair.after.contexts for pair in moved):
        yield from _retrieval(moved)
    if any(pair.before.tool_calls or pair.after.tool_calls for pair in moved):
        yield from _tools(moved)
    yield from _both_ways(
        "form", "gained code fences in the answer", "lost the answer's code fences", _is_fenced
    )
    yield Change("form", "got a much shorter answer", _is_shorter, detail=_lengths)
    yield Change("form", "got a much longer answer", _reversed(_is_shorter), detail=_lengths)
    yield from _both_ways(
        "form", "switched to answering in JSON", "stopped being valid JSON", _is_json, "json"
    )
    yield from _both_ways("form", "gained a list in the answer", "lost the answer's list", _has_list)
    yield from _both_ways(
        "form", "gained Markdown headings or bold", "lost Markdown headings or bold", _is_marked_up
    )
    for kind in _commonest(kind for pair in moved for kind in sorted(pair.failed_kinds(after=True))):
        yield Change("check", f"now fail the check {quoted(kind)}", partial(_now_fails, kind), (kind,))


def _both_ways(
    family: Family, gained: str, lost: str, has: Callable[[Output], bool], *tested_by: str
) -> Iterator[Change]:
    yield Change(family, gained, lambda pair: has(pair.after) and not has(pair.before), tested_by)
    yield Change(family, lost, lambda pair: has(pair.before) and not has(pair.after), tested_by)


def _reversed(test: Test) -> Test:
    return lambda pair: test(pair.reversed())


def _commonest(names: Iterator[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common(_MOST_NAMES)]


def _is_cut_off(output: Output) -> bool:
    return output.finish == "length"


def _refuses(output: Output) -> bool:
    return refusal_in(output, "")[0] or _opens_with_refusal(clipped(output.text or ""))


# Each answer is asked about for a change and for its reverse, and this is the slowest test by far.
@lru_cache(maxsize=1024)
def _opens_with_refusal(text: str) -> bool:
    return find_refusal(text) is not None


def _is_empty(output: Output) -> bool:
    return not output.tool_calls and (not output.text or output.text.isspace())


def _is_fenced(output: Output) -> bool:
    return "```" in (output.text or "")


def _is_json(output: Output) -> bool:
    if not output.text or not output.text[:100].lstrip().startswith(("{", "[")):
        return False
    try:
        msgspec.json.decode(output.text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _has_list(output: Output) -> bool:
    return len(_LIST_ITEM.findall("\n" + clipped(output.text or ""))) > 1


def _is_marked_up(output: Output) -> bool:
    text = clipped(output.text or "")
    return ("# " in text or "**" in text) and _HEADING_OR_BOLD.search("\n" + text) is not None


def _is_shorter(pair: Pair) -> bool:
    before, after = len(pair.text_before), len(pair.text_after)
    return after <= 0.6 * before and before - after >= _LEAST_LENGTH_CHANGE


def _lengths(pairs: list[Pair]) -> str:
    before, after = median(len(p.text_before) for p in pairs), median(len(p.text_after) for p in pairs)
    return f"median length from {before:,.0f} to {after:,.0f} characters"


def _now_fails(kind: str, pair: Pair) -> bool:
    return kind in pair.failed_kinds(after=True) and kind not in pair.failed_kinds(after=False)


def _retrieval(moved: list[Pair]) -> Iterator[Change]:
    change = partial(Change, "retrieval")
    yield from _both_ways(
        "retrieval", "retrieved no passage any more", "began to retrieve passages", lambda o: not o.contexts
    )
    yield change("lost a required fact from the retrieved passages", _lost_fact)
    yield change("gained a required fact in the retrieved passages", _reversed(_lost_fact))
    yield change("lost a passage that the baseline retrieved", _lost_passage)
    yield change("retrieved a passage that the baseline did not", _reversed(_lost_passage))
    for name in _commonest(
        p.id for pair in moved for p in pair.before.contexts + pair.after.contexts if p.id
    ):
        words = (
            f"began to retrieve the passage {quoted(name, 60)}",
            f"lost the retrieved passage {quoted(name, 60)}",
        )
        yield from _both_ways("retrieval", *words, partial(_retrieved, name))
    yield change("retrieved their passages in another order", _reordered)


def _retrieved(name: str, output: Output) -> bool:
    return any(passage.id == name for passage in output.contexts)


def _lost_fact(pair: Pair) -> bool:
    facts = pair.case.expectations.required_facts
    if not facts or pair.before.contexts == pair.after.contexts:
        return False
    before, after = ("\n\n".join(p.text for p in side.contexts) for side in (pair.before, pair.after))
    return any(states(before, fact) and not states(after, fact) for fact in facts)


def _lost_passage(pair: Pair) -> bool:
    """A passage whose text is still there under another id is not lost."""
    ids, text = {p.id for p in pair.after.contexts if p.id}, " ".join(p.text for p in pair.after.contexts)
    return any(p.id not in ids and not (p.text and p.text in text) for p in pair.before.contexts)


def _reordered(pair: Pair) -> bool:
    before, after = ([p.id or p.text for p in side.contexts] for side in (pair.before, pair.after))
    return before != after and sorted(before) == sorted(after)


def _tools(moved: list[Pair]) -> Iterator[Change]:
    for name in _commonest(call.name for p in moved for call in p.before.tool_calls + p.after.tool_calls):
        tool = f"the tool {quoted(name, 60)}"
        yield from _both_ways(
            "tools", f"began to call {tool}", f"stopped calling {tool}", partial(_calls, name), "tool"
        )
        yield Change(
            "tools", f"called {tool} with other arguments", partial(_other_arguments, name), ("tool",)
        )
    yield Change("tools", "made fewer tool calls", _fewer_calls, ("tool",))
    yield Change("tools", "made more tool calls", _reversed(_fewer_calls), ("tool",))


def _calls(name: str, output: Output) -> bool:
    return any(call.name == name for call in output.tool_calls)


def _other_arguments(name: str, pair: Pair) -> bool:
    before, after = (
        [c.input for c in side.tool_calls if c.name == name] for side in (pair.before, pair.after)
    )
    return bool(before and after) and before[0] != after[0]


def _fewer_calls(pair: Pair) -> bool:
    return len(pair.after.tool_calls) < len(pair.before.tool_calls)
