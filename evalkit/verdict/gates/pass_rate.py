"""The gate on a broad fall in the pass rate."""

import math

from evalkit.records.results import GateResult, MetricResult
from evalkit.util.wording import counted, p_value
from evalkit.verdict.evidence.means import finite, group_label
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.movement.broad_decline import DeclineTest, power_of_test

PASS_RATE = "pass_rate"


def decline_test(run: ComparedRun, alpha: float) -> DeclineTest:
    return DeclineTest(run.model, run.counted, run.evidence, run.copies, alpha, run.manifest.gates.repeats)


def pass_rate(run: ComparedRun, alpha: float, summary: MetricResult) -> GateResult:
    """Also notes in `summary` the smallest fall that the test would have caught."""
    test = decline_test(run, alpha)
    if not test.results:
        return GateResult(PASS_RATE, "review", "there is no pass rate to compare")
    detectable = _smallest_drop(run, test)
    summary.detectable = finite(detectable)
    decline = test.run()
    reading = decline.reading if decline.is_found else test.first_reading
    cases = counted(reading.cases, "high-risk case" if decline.among_high_risk else "case")
    rates = f"{reading.baseline / reading.cases:.1%} → {reading.candidate / reading.cases:.1%} on {cases}"
    if any(result.waived for result in run.results):
        rates += " not waived"
    if not decline.is_found:
        missed = f"a drop under {detectable * 100:.1f} points would be missed"
        if not math.isfinite(detectable):
            missed = "with so few cases any drop would be missed"
        return GateResult(PASS_RATE, "pass", f"no broad fall in the pass rate: {rates}; {missed}")
    basis = "paired test" if reading is test.first_reading else "paired test with re-runs"
    detail = f"the pass rate fell broadly: {rates} ({basis}, {p_value(reading.p)})"
    if decline.rests_on_memory:
        doubt = "too few have been made to confirm it" if decline.missing else "those do not confirm it"
        return GateResult(PASS_RATE, "review", f"{detail}. Only fresh baseline trials can block, and {doubt}")
    return GateResult(PASS_RATE, "block", detail)


def _smallest_drop(run: ComparedRun, test: DeclineTest) -> float:
    """Cases of one group are taken to fall together."""
    units = len({group_label(result.case_id, result.group) for result in test.results})
    budget = run.manifest.gates.rerun_budget if run.manifest.can_rerun else 0
    power = power_of_test(
        run.model, units, test.usual_trials, test.false_alarm_rate, budget / len(test.results)
    )
    return power.smallest_drop()
