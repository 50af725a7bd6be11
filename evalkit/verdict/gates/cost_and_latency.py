"""The gates on cost, latency and the time to first token. A shadow run uses the same rule for latency.

`ttft_ms` is the time from the request to the first token of the answer or of a tool call. Thinking and white
space do not count. It is always shown, and is gated like latency once it is listed under `metrics`.

Key of its entry:
    margin: The milliseconds by which the median may rise; by default 20% or 20 ms, whichever is more. The
        95th percentile may rise by the same share.
    threshold: A fixed limit on the 95th percentile. With `gated: false`, only this applies, and the baseline
        need not stream.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Gates, Metric
from evalkit.records.results import STATUSES, TTFT, GateResult, Status
from evalkit.stats.changes import least_rise_of_mean, least_rise_of_quantile, quantile, rise
from evalkit.util.units import in_units
from evalkit.util.wording import counted
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials
from evalkit.verdict.evidence.means import trial_values
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.noise_rule import ROUNDING, Worsening, weigh

Values = NDArray[np.float64]
Finding = tuple[Status, str]
COST, LATENCY, FIRST_TOKEN = "cost", "latency", f"metric:{TTFT}"
LATENCY_QUANTILES = {"latency_p50_ms": ("median", 0.5), "latency_p95_ms": ("95th percentile", 0.95)}
# A measured rise of this share is never put down to chance. benchmarks/latency.py shows what that costs.
LARGE_RISE = 0.5
# With fewer values the interval is too wide to excuse any rise over the budget.
FEWEST_VALUES = 10
# Without a margin, the first token may come later by this share, or by milliseconds that nobody would notice.
USUAL_BUDGET, UNNOTICED_MS = 0.2, 20
# For each gate, the metric that it reads and how to supply that.
_NEEDS = {
    COST: ("cost", "have the system report `cost`, or set its `prices`"),
    LATENCY: ("latency_ms", "record `latencyMs` with each output"),
    FIRST_TOKEN: (TTFT, "set `stream: true`, or record `ttftMs` with each output"),
}


def counts_first_trials(gate_name: str) -> bool:
    return gate_name in (COST, LATENCY)


def budget_gates(run: ComparedRun) -> Iterator[GateResult]:
    """Each applies only if a budget is set."""
    limits, metric = run.limits, first_token_metric(run)
    on_cost = limits.max_cost_per_case is not None or limits.max_cost_increase is not None
    on_latency = limits.max_latency_p95_ms is not None or limits.max_latency_increase is not None
    if not (on_cost or on_latency or metric):
        return
    # Accepting every case's answer does not accept what the release costs.
    results = run.counted or [result for result in run.results if result.movement != "incomparable"]
    cases = [run.evidence[result.case_id] for result in results]
    if on_cost:
        yield _missing_values(COST, cases, limits.max_cost_increase) or _cost(cases, limits)
    if on_latency:
        yield _missing_values(LATENCY, cases, limits.max_latency_increase) or _latency(cases, limits)
    if metric and (metric.gated or metric.threshold is not None):
        increase = USUAL_BUDGET if metric.gated else None
        yield _missing_values(FIRST_TOKEN, cases, increase) or _first_token(cases, metric, limits)


def first_token_metric(run: ComparedRun) -> Metric | None:
    """The time to first token, if it is listed. A score of that name is gated as any other score."""
    listed = next((metric for metric in run.manifest.gates.metrics if metric.name == TTFT), None)
    scores = (graded.metrics or () for graded in all_trials(run.evidence.values()))
    return listed if listed and not any(TTFT in names for names in scores) else None


def _first_token(cases: list[Evidence], metric: Metric, limits: Gates) -> GateResult:
    before = [timing for case in trial_values(cases, "baseline", TTFT) for timing in case]
    median = max(quantile(np.array(before), 0.5), 1) if before else 1
    budget = metric.margin / median or max(USUAL_BUDGET, UNNOTICED_MS / median)
    limits = replace(
        limits, max_latency_p95_ms=metric.threshold, max_latency_increase=budget if metric.gated else None
    )
    return replace(_latency(cases, limits, TTFT), name=FIRST_TOKEN)


def _missing_values(gate: str, cases: list[Evidence], increase: float | None) -> GateResult | None:
    metric, advice = _NEEDS[gate]
    # Only a limit on the increase needs the baseline's values.
    sides: Sequence[Side] = ["candidate"] if increase is None else SIDES
    for side in sides:
        timed = ((g for g in case.first(side) if gate == COST or not g.is_remembered) for case in cases)
        unknown = sum(any(metric not in graded.values() for graded in trials) for trials in timed)
        if unknown or not cases:
            what = gate.removeprefix("metric:")
            detail = f"the {side}'s {what} is unknown for {unknown:,} of {counted(len(cases), 'case')}"
            return GateResult(gate, "review", f"{detail}; {advice}")
    return None


def _cost(cases: list[Evidence], limits: Gates) -> GateResult:
    before, after = (
        np.array([fmean(trials) for trials in trial_values(cases, side, "cost") if trials]) for side in SIDES
    )
    return cost_gate(before, after, limits)


def cost_gate(before: Values, after: Values, limits: Gates) -> GateResult:
    """Takes each case's mean cost."""
    found: list[Finding] = []
    new = float(after.mean())
    if (most := limits.max_cost_per_case) is not None:
        found.append(_against_limit("the mean cost", COST, new, most))
    if (budget := limits.max_cost_increase) is not None:
        old = float(before.mean())
        change = Worsening(rise(old, new), least_rise_of_mean(before, after, limits.false_alarm_rate / 2))
        words = in_units(COST, "the mean cost went from {} to {}", old, new)
        found.append(_against_budget(words, change, budget, _large_rise(after)))
    return _gate(COST, counted(len(after), "case"), found)


def _latency(cases: list[Evidence], limits: Gates, metric: str = "latency_ms") -> GateResult:
    baseline, candidate = (trial_values(cases, side, metric) for side in SIDES)
    if limits.max_latency_increase is None:
        baseline = candidate
    # A case whose baseline trials are all remembered has no timing to compare with.
    fresh = [(old, new) for old, new in zip(baseline, candidate, strict=True) if old]
    if not fresh:
        return GateResult(LATENCY, "review", "none of the compared cases has a fresh trial of the baseline")
    # Where one side has fewer trials of a case, they are used again, so that every trial is in a pair.
    pairs = [
        (old[n % len(old)], new[n % len(new)]) for old, new in fresh for n in range(max(len(old), len(new)))
    ]
    before, after = np.array(pairs).T
    every_timing = np.concatenate(candidate)
    return latency_gate(before, after, limits, counted(len(fresh), "case"), every_timing=every_timing)


def latency_gate(
    before: Values,
    after: Values,
    limits: Gates,
    basis: str,
    doubt: str = "",
    every_timing: Values | None = None,
) -> GateResult:
    """Takes paired timings. `basis` says what was timed, and a `doubt` about them gives `review` at best.

    `every_timing` is the candidate's, paired or not, for the limit that needs no baseline.
    """
    found: list[Finding] = [("review", doubt)] if doubt else []
    if (most := limits.max_latency_p95_ms) is not None:
        p95 = quantile(after if every_timing is None else every_timing, 0.95)
        found.append(_against_limit("the 95th percentile", "latency_ms", p95, most))
    if (budget := limits.max_latency_increase) is not None:
        alpha = limits.false_alarm_rate / len(LATENCY_QUANTILES)
        for label, share in LATENCY_QUANTILES.values():
            old, new = quantile(before, share), quantile(after, share)
            change = Worsening(rise(old, new), least_rise_of_quantile(before, after, share, alpha))
            # A few slow calls decide the 95th percentile, so it must be double nearly all of the baseline's.
            large = _large_rise(after) if share == 0.5 else rise(old, 2 * quantile(before, 0.99))
            words = f"the {label} went " + in_units("latency_ms", "from {} to {}", old, new)
            found.append(_against_budget(words, change, budget, large))
    return _gate(LATENCY, basis, found)


def _large_rise(values: Values) -> float:
    return LARGE_RISE if len(values) >= FEWEST_VALUES else 0.0


def _against_limit(what: str, metric: str, value: float, most: float) -> Finding:
    """A fixed limit is on the figure as measured."""
    status: Status = "block" if value > most * (1 + ROUNDING) else "pass"
    return status, f"{what} is " + in_units(metric, "{}, and the limit is {}", value, most)


def _against_budget(words: str, change: Worsening, budget: float, large: float) -> Finding:
    status = weigh(change, budget, large)
    if status == "block":
        return status, f"{words}, over the budget of {budget:+.0%}"
    if status == "review":
        return status, f"{words}, over the budget of {budget:+.0%} by less than its noise"
    if change.measured > budget + ROUNDING:
        return status, f"{words}, which chance explains; more cases would test the budget of {budget:+.0%}"
    return status, f"{words}, within {budget:+.0%}"


def _gate(name: str, basis: str, found: Sequence[Finding]) -> GateResult:
    worst = min((status for status, _ in found), key=STATUSES.index)
    return GateResult(name, worst, f"on {basis}: " + "; ".join(words for _, words in found))
