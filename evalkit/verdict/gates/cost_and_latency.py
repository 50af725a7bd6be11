"""The gates on cost and latency. A shadow run uses the same rule for latency."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import STATUSES, GateResult, Status
from evalkit.stats import Estimate
from evalkit.util.wording import counted
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import trial_values
from evalkit.verdict.gates.compared_run import ComparedRun

COST, LATENCY = "cost", "latency"
LATENCY_QUANTILES = {"latency_p50_ms": ("median", 0.5), "latency_p95_ms": ("95th percentile", 0.95)}
# Standard errors on each side of a quantile. Two such bounds are both passed by chance about 1 time in 100.
_Z = 1.65
# A figure that equals its limit must not exceed it by rounding.
_ROUNDING = 1 + 1e-9
# For each gate, the metric that it reads and how to supply that.
_NEEDS = {
    COST: ("cost", "have the system report `cost`, or set its `prices`"),
    LATENCY: ("latency_ms", "record `latencyMs` with each output"),
}


def counts_first_trials(gate_name: str) -> bool:
    return gate_name in (COST, LATENCY)


def budget_gates(run: ComparedRun) -> Iterator[GateResult]:
    """Each applies only if a budget is set."""
    # Accepting every case's answer does not accept what the release costs.
    results = run.counted or [result for result in run.results if result.movement != "incomparable"]
    cases = [run.evidence[result.case_id] for result in results]
    most, increase = run.limits.max_cost_per_case, run.limits.max_cost_increase
    if most is not None or increase is not None:
        yield _missing_values(COST, cases, increase) or _cost(cases, most, increase)
    most, increase = run.limits.max_latency_p95_ms, run.limits.max_latency_increase
    if most is not None or increase is not None:
        yield _missing_values(LATENCY, cases, increase) or _latency(cases, most, increase)


def _missing_values(gate: str, cases: list[Evidence], increase: float | None) -> GateResult | None:
    metric, advice = _NEEDS[gate]
    # Only a limit on the increase needs the baseline's values.
    sides: Sequence[Side] = ["candidate"] if increase is None else SIDES
    for side in sides:
        unknown = sum(any(metric not in graded.values() for graded in case.first(side)) for case in cases)
        if unknown or not cases:
            detail = f"the {side}'s {gate} is unknown for {unknown:,} of {counted(len(cases), 'case')}"
            return GateResult(gate, "review", f"{detail}; {advice}")
    return None


def _values(cases: list[Evidence], side: Side, metric: str) -> list[float]:
    return [value for case in trial_values(cases, side, metric) for value in case]


def _cost(cases: list[Evidence], most: float | None, increase: float | None) -> GateResult:
    caps = {}
    if most is not None:
        caps[f"{most:g}"] = most
    if increase is not None:
        before = fmean(_values(cases, "baseline", "cost"))
        caps[f"the baseline's {before:.4g} {increase:+.0%}"] = before * (1 + increase)
    cost = fmean(_values(cases, "candidate", "cost"))
    detail = f"mean cost a case is {cost:.4g} over {counted(len(cases), 'case')}"
    status: Status = "block" if cost > min(caps.values()) * _ROUNDING else "pass"
    return GateResult(COST, status, f"{detail}; the limit is {', and '.join(caps)}")


def _latency(cases: list[Evidence], most: float | None, increase: float | None) -> GateResult:
    before, after = (_values(cases, side, "latency_ms") for side in SIDES)
    return latency_gate(before, after, most, increase, counted(len(cases), "case"))


def latency_gate(
    before: ArrayLike,
    after: ArrayLike,
    most: float | None,
    increase: float | None,
    basis: str,
    doubt: str = "",
) -> GateResult:
    """`most` limits the 95th percentile, and `increase` the rise of that and of the median.

    `basis` says what was timed. A `doubt` about the timings gives `review` at best.
    """
    found: list[tuple[Status, str]] = [("review", doubt)] if doubt else []
    if most is not None:
        p95 = quantile(after, 0.95).value
        status: Status = "block" if p95 > most else "pass"
        found.append((status, f"the 95th percentile is {_ms(p95)} ms, of {most:,g} allowed"))
    if increase is not None:
        for label, share in LATENCY_QUANTILES.values():
            found.append(_rise(label, quantile(before, share), quantile(after, share), increase))
    worst = min((status for status, _ in found), key=STATUSES.index)
    return GateResult(LATENCY, worst, f"on {basis}: " + "; ".join(words for _, words in found))


def _rise(label: str, old: Estimate, new: Estimate, increase: float) -> tuple[Status, str]:
    allowed = (1 + increase) * _ROUNDING
    words = f"the {label} went from {_ms(old.value)} to {_ms(new.value)} ms"
    if new.value <= old.value * allowed:
        return "pass", f"{words}, within {increase:+.0%}"
    if new.low > old.high * allowed:
        return "block", f"{words}, over the budget of {increase:+.0%}"
    return "review", f"{words}, over the budget of {increase:+.0%} by less than its noise"


def quantile(values: ArrayLike, share: float) -> Estimate:
    """With bounds that are ranks of the sample, and so assume no distribution."""
    ordered = np.sort(values)
    size = len(ordered)
    spread = _Z * math.sqrt(size * share * (1 - share))
    low, high = math.floor(size * share - spread) - 1, math.ceil(size * share + spread)
    value = float(np.interp(share * (size - 1), np.arange(size), ordered))
    # A small sample may not reach a bound's rank, and then its fastest or slowest value is used.
    return Estimate(value, float(ordered[max(low, 0)]), float(ordered[min(high, size - 1)]))


def _ms(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
