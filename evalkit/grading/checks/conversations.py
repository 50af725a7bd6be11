"""Applies a conversation's expectations, each to the turns that it covers.

- An expectation on a turn applies to that turn's answer and tool calls.
- The case's `requiredFacts`, `mustRefuse`, `checks` and `reference` apply to the last answer. So do the run's
  checks and metrics.
- `forbiddenClaims`, every check that starts with `not-`, and the health signals apply to every answer.
- The case's tool expectations apply to all calls, in order. `claimsNeedTools` needs the call by the time of
  the claim.
- A rubric, the judge's comparison and a blind review read the whole transcript.

With `grading: judge`, the judge reads each answer after what was said before it. Retrieval metrics use the
passages of the latest turn that had any. A Python check finds the turns in `output.transcript`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from evalkit.grading.checks.expectations import (
    check_expectations,
    find_claim,
    find_fact,
    forbidden_claim,
    required_fact,
)
from evalkit.grading.checks.registry import CompiledCheck
from evalkit.grading.checks.tool_checks import check_trace
from evalkit.grading.statements import in_any_turn, statements_of
from evalkit.records.cases import BackedClaim, Case, Expectations
from evalkit.records.conversations import AnsweredTurn
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output
from evalkit.records.trials import CheckResult
from evalkit.systems.thinking import without_thinking


def check_conversation(
    case: Case, output: Output, turns: list[AnsweredTurn], findings: Findings | None
) -> Iterator[CheckResult]:
    """All the expectations of the case and of its turns, other than their `checks`."""
    yield from _check_phrases(case, [answer.text or "" for _, answer in turns], findings)
    # The output has the last answer's text, and the tool calls of every turn.
    yield from _check_refusal_and_tools(case, output)
    for claim in case.expectations.claims_need_tools:
        yield _first_failure([_check_claim(claim, turns[: number + 1]) for number in range(len(turns))])
    for number, (asked, answer) in enumerate(turns[: len(case.input.script)]):
        claims = (_check_claim(claim, turns[: number + 1]) for claim in asked.expectations.claims_need_tools)
        yield from (of_turn(number, result) for result in (*_check_refusal_and_tools(asked, answer), *claims))


def run_on_every_turn(check: CompiledCheck, last: CheckResult, case: Case, output: Output) -> CheckResult:
    """For a check that forbids something. `last` is its result on the last answer."""
    *earlier, final = map(without_thinking, output.transcript)
    if last.passed and final.text != output.text:
        # A recorded output may give a text of its own, which is only the end of its last turn.
        last = check(final, case)
    # An earlier answer need not have the part that the check looks at, such as a field of the final JSON.
    results = [check(answer, case) if check.applies_to(answer, case) else None for answer in earlier]
    return _first_failure([*results, last])


def of_turn(number: int, result: CheckResult) -> CheckResult:
    return replace(result, name=f"turn {number + 1}: {result.name}")


def _check_phrases(case: Case, texts: list[str], findings: Findings | None) -> Iterator[CheckResult]:
    judged = iter(findings.statements) if findings and case.grading == "judge" else None
    for statement in statements_of(case):
        fact, numbers = statement.fact, range(len(texts))[statement.turns]
        if statement.is_required:
            found = next(judged) if judged else in_any_turn({n: find_fact(texts[n], fact) for n in numbers})
            result = required_fact(fact, *found)
        else:
            claim = statement.text
            found = next(judged) if judged else in_any_turn({n: find_claim(texts[n], claim) for n in numbers})
            result = forbidden_claim(claim, *found)
        yield result if statement.own_turn is None else of_turn(statement.own_turn, result)


def _check_refusal_and_tools(case: Case, output: Output) -> Iterator[CheckResult]:
    expected = replace(case.expectations, required_facts=[], forbidden_claims=[], claims_need_tools=[])
    return check_expectations(replace(case, expectations=expected), output, None)


def _check_claim(claim: BackedClaim, so_far: list[AnsweredTurn]) -> CheckResult:
    """A call in a later turn does not make the claim true when it was made."""
    calls = [call for _, answer in so_far for call in answer.tool_calls]
    return next(check_trace(Expectations(claims_need_tools=[claim]), calls, so_far[-1][1].text or ""))


def _first_failure(by_turn: list[CheckResult | None]) -> CheckResult:
    """One check's results as one, so that both sides name it alike, whichever turn fails it."""
    results = {number: result for number, result in enumerate(by_turn, start=1) if result}
    offences = tuple(dict.fromkeys(offence for result in results.values() for offence in result.offences))
    for outcome in (False, None):
        for number, result in results.items():
            if result.passed is outcome:
                return replace(result, reason=f"in turn {number}, {result.reason}", offences=offences)
    return results[len(by_turn)]
