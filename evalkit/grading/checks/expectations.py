"""The expectations of a case other than its `checks`."""

from collections.abc import Iterator
from functools import lru_cache

from evalkit.grading.checks.record_checks import refusal_in
from evalkit.grading.checks.tool_checks import check_trace
from evalkit.grading.matching.phrases import mentions, states, why_not_stated
from evalkit.records.cases import Case, Fact, alternatives, quoted_fact
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output
from evalkit.records.trials import CheckResult

_HAS_IT = "the answer has it"


def check_expectations(case: Case, output: Output, findings: Findings | None) -> Iterator[CheckResult]:
    expected, text = case.expectations, output.text or ""
    verdicts = iter(findings.statements) if findings and case.grading == "judge" else None
    for fact in expected.required_facts:
        yield required_fact(fact, *(next(verdicts) if verdicts else find_fact(text, fact)))
    for claim in expected.forbidden_claims:
        yield forbidden_claim(claim, *(next(verdicts) if verdicts else find_claim(text, claim)))
    if expected.must_refuse is not None:
        refuses, reason = refusal_in(output, text, is_required=expected.must_refuse)
        name = "must refuse" if expected.must_refuse else "must not refuse"
        yield CheckResult(name, name, refuses == expected.must_refuse, reason)
    yield from check_trace(expected, output.tool_calls, text)
    # Otherwise an answer could pass a case that only forbids things by never getting to say anything.
    if output.finish == "length" and not text.strip() and not output.tool_calls:
        yield CheckResult("cut off", "an answer", False, "it reached the token limit before it said anything")


def find_fact(text: str, fact: Fact) -> tuple[bool, str]:
    return (True, "") if states(text, fact) else (False, why_not_stated(text, fact))


def find_claim(text: str, claim: str) -> tuple[bool, str]:
    return (True, _HAS_IT) if mentions(text, claim) else (False, "")


def required_fact(fact: Fact, found: bool, reason: str) -> CheckResult:
    name = _name("required fact", *alternatives(fact))
    return CheckResult("required fact", name, found, reason if found else reason or "the answer lacks it")


def forbidden_claim(claim: str, found: bool, reason: str) -> CheckResult:
    name = _name("forbidden claim", claim)
    return CheckResult("forbidden claim", name, not found, (reason or _HAS_IT) if found else reason)


@lru_cache(maxsize=4096)
def _name(kind: str, *phrases: str) -> str:
    """Cached, so that thousands of grades share one string."""
    return f"{kind} {quoted_fact(list(phrases))}"
