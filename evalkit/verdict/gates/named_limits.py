"""The limits that a team names: a least pass rate, and limits for one tag or suite.

These limits apply on top of the other gates, also in `evalkit compare --parameters`. A name that no case has
is an error.

- `min_pass_rate` is a fixed limit on the candidate's first trials, so leave room for a flaky system's noise.
  Accepted cases, and cases that nothing can fail, are left out. It gives `review` if the result depends on
  cases that ended in an error.
- `regressions` counts regressed cases of any risk. It gives `review` if suspect or incomparable cases would
  break the limit.
- Each limit is a gate of its own, and is waived by its name. Easing one after capture, or against
  `--gates-from`, gives `review`. So does moving a case out of a limited tag or suite, or into one that has a
  `min_pass_rate`.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from evalkit.records.results import CaseResult, GateResult
from evalkit.util.wording import counted, listing, told_apart
from evalkit.verdict.evidence.limited_parts import limited_parts
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.noise_rule import ROUNDING
from evalkit.verdict.gates.regressions import limit_regressions

MIN_PASS_RATE = "min_pass_rate"


def counts_first_trials(gate_name: str) -> bool:
    return gate_name.partition(":")[0] == MIN_PASS_RATE


def named_limit_gates(run: ComparedRun) -> Iterator[GateResult]:
    if (floor := run.limits.min_pass_rate) is not None:
        yield _pass_rate(MIN_PASS_RATE, run, run.results, floor, "")
    for part in limited_parts(run.limits):
        results = list(filter(part.holds, run.results))
        if not results and part.is_default:
            continue
        where = f" of the {part.kind} {part.name}"
        if part.limits.min_pass_rate is not None:
            yield _pass_rate(part.gate(MIN_PASS_RATE), run, results, part.limits.min_pass_rate, where)
        if part.limits.regressions is not None:
            name, allowed = part.gate("regressions"), part.limits.regressions
            if results:
                yield limit_regressions(name, run, results, allowed, "case", where)
            else:
                yield GateResult(name, "review", f"there is no case{where}")


def _pass_rate(
    name: str, run: ComparedRun, results: Sequence[CaseResult], floor: float, where: str
) -> GateResult:
    """The floor is on the candidate's first trials as measured, whatever the baseline does."""
    kept = [result for result in results if not result.waived]
    if results and not kept:
        return GateResult(name, "pass", f"every case{where} is waived")
    unknown = [result.case_id for result in kept if "pass_rate" not in result.candidate]
    # A case that nothing can fail would raise the rate.
    graded = [r for r in kept if "pass_rate" in r.candidate and _can_fail(run, r.case_id)]
    if not graded:
        return GateResult(name, "review", f"no case{where} has a pass or a failure, so there is no pass rate")
    rates = [result.candidate["pass_rate"] for result in graded]
    shown, wanted = told_apart(100 * fmean(rates), 100 * floor)
    cases = counted(len(graded), "case") + where + (" not waived" if len(kept) < len(results) else "")
    detail = f"the candidate passes {shown}% of {cases}, with at least {wanted}% wanted"
    missing = floor * (len(graded) + len(unknown)) - sum(rates)
    if missing <= ROUNDING:
        return GateResult(name, "pass", detail)
    failing = [result.case_id for result in graded if result.candidate["pass_rate"] < 1]
    if missing <= len(unknown) + ROUNDING:
        detail += f"; it depends on {counted(len(unknown), 'case')} with no grade: {listing(unknown)}"
        return GateResult(name, "review", detail, failing + unknown)
    if before := [result.baseline["pass_rate"] for result in graded if "pass_rate" in result.baseline]:
        detail += f" (the baseline passes {fmean(before):.1%})"
    return GateResult(name, "block", f"{detail}; it fails {listing(failing)}", failing)


def _can_fail(run: ComparedRun, case_id: str) -> bool:
    return any(graded.has_checks or graded.passed is False for graded in run.evidence[case_id].candidate)
