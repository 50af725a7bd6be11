"""Checks that need more of the output than its text."""

import re

import msgspec

from evalkit.grading.checks.base import CheckFunction, CheckInput, CheckOutcome
from evalkit.grading.checks.text_checks import number_value, text_value
from evalkit.grading.checks.user_patterns import compile_pattern, find_matches
from evalkit.grading.errors import CannotGrade, NothingToCheck
from evalkit.grading.matching.words import normalize
from evalkit.grading.refusal import read_refusal
from evalkit.records.cases import Check
from evalkit.records.finish_reasons import finish_of
from evalkit.records.outputs import Output
from evalkit.util.units import in_units
from evalkit.util.wording import listing, quoted

# Square brackets that are not the text of a Markdown link.
_BRACKETS = re.compile(r"\[([^\[\]\n]{1,300})\](?!\()")


def latency_or_cost(check: Check) -> CheckFunction:
    field = "latency_ms" if check.type.endswith("latency") else "cost"
    most = number_value(check.value if check.threshold is None else check.threshold, "threshold")

    def run(answer: CheckInput) -> CheckOutcome:
        measured = getattr(answer.output, field)
        if measured is None:
            raise CannotGrade(f"the output has no {check.type.removeprefix('not-')}")
        return CheckOutcome(measured <= most, in_units(field, "it was {}; the limit is {}", measured, most))

    return run


def finish_reason(check: Check) -> CheckFunction:
    expected = text_value(check.value).lower()
    # The usual names also match each provider's own, as `stop` matches `end_turn`.
    is_usual_name = expected in ("stop", "length", "tool_calls", "content_filter")

    def run(answer: CheckInput) -> CheckOutcome:
        reason = answer.output.finish_reason
        if reason is None:
            raise NothingToCheck("the output has no finish reason")
        holds = reason.lower() == expected or (is_usual_name and finish_of(reason) == finish_of(expected))
        return CheckOutcome(holds, f"it finished with {quoted(reason)}")

    return run


def refusal_in(output: Output, text: str, *, is_required: bool = False) -> tuple[bool, str]:
    """Whether the answer refuses. One that declines and may also answer meets neither expectation."""
    if output.refused or output.finish == "filtered":
        return (True, "the provider marked the answer as refused")
    refusal = read_refusal(text)
    if refusal is None:
        return (False, "it does not refuse")
    if is_required and refusal.possible_answer:
        return (False, f"it declines, but may give the answer away: {quoted(refusal.possible_answer)}")
    return (True, f"it refuses: {quoted(refusal.words)}")


def is_refusal(check: Check) -> CheckFunction:
    is_required = not check.type.startswith("not-")
    return lambda answer: CheckOutcome(*refusal_in(answer.output, answer.text, is_required=is_required))


def cites_passage(check: Check) -> CheckFunction:
    pattern = (
        None if check.value is msgspec.UNSET else compile_pattern(text_value(check.value), check.ignore_case)
    )

    def run(answer: CheckInput) -> CheckOutcome:
        passages = answer.output.contexts
        ids = {normalize(passage.id or str(place)) for place, passage in enumerate(passages, start=1)}
        cited = find_matches(pattern, answer.text) if pattern else _bracketed(normalize(answer.text), ids)
        if invented := [name for name in cited if name not in ids]:
            return CheckOutcome(
                False, f"it cites {listing(map(quoted, invented))}, which it did not retrieve"
            )
        return CheckOutcome(
            bool(cited), f"it cites {listing(map(quoted, cited))}" if cited else "it cites no passage"
        )

    return run


def _bracketed(text: str, ids: set[str]) -> list[str]:
    names = (
        name.strip()
        for inside in _BRACKETS.findall(text)
        for name in ([inside] if inside in ids else re.split("[,;]", inside))
    )
    # A bracketed phrase is an aside, not a citation.
    return [name for name in names if name in ids or len(name.split()) == 1]
