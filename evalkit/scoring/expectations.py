"""The expectations of a case other than its `checks`."""

from collections.abc import Iterator
from functools import lru_cache

from evalkit.records.cases import Case
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output
from evalkit.records.trials import CheckResult
from evalkit.scoring.record_checks import refusal_in
from evalkit.scoring.subject import as_phrase
from evalkit.scoring.traces import check_trace
from evalkit.wording import quoted


def check_expectations(case: Case, output: Output, findings: Findings | None) -> Iterator[CheckResult]:
    expected, text = case.expectations, output.text or ""
    folded = as_phrase(text)
    verdicts = iter(findings.statements) if findings and case.grading == "judge" else None
    for kind, phrases, is_wanted, fault in (
        ("required fact", expected.required_facts, True, "the answer lacks it"),
        ("forbidden claim", expected.forbidden_claims, False, "the answer has it"),
    ):
        for phrase in phrases:
            found, reason = next(verdicts) if verdicts else (as_phrase(phrase) in folded, "")
            holds = found == is_wanted
            yield CheckResult(kind, _name(kind, phrase), holds, reason or ("" if holds else fault))
    if expected.must_refuse is not None:
        refuses, finding = refusal_in(output, text)
        name = "must refuse" if expected.must_refuse else "must not refuse"
        yield CheckResult(name, name, refuses == expected.must_refuse, finding)
    yield from check_trace(expected, output.tool_calls, folded)
    # Otherwise an answer could pass a case that only forbids things by never getting to say anything.
    if output.finish == "length" and not text.strip() and not output.tool_calls:
        yield CheckResult("cut off", "an answer", False, "it reached the token limit before it said anything")


@lru_cache(maxsize=4096)
def _name(kind: str, phrase: str) -> str:
    """One string for all the grades that name it."""
    return f"{kind} {quoted(phrase)}"
