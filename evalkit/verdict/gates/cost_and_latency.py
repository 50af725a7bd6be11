"""Gates on cost and latency."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Gates
from evalkit.records.results import CaseResult, GateResult
from evalkit.util.wording import counted
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import trial_values


class _Budget(NamedTuple):
    gate: str
    metric: str
    label: str
    unit: str
    statistic: Callable[[list[float]], float]
    advice: str


_COST = _Budget(
    "cost", "cost", "mean cost a case", "", fmean, "have the system report `cost`, or set its `prices`"
)
_LATENCY = _Budget(
    "latency", "latency_ms", "95th-percentile latency", " ms",
    lambda values: float(np.quantile(values, 0.95)), "record `latencyMs` with each output",
)  # fmt: skip


def budgets(
    limits: Gates, results: Sequence[CaseResult], evidence: Mapping[str, Evidence]
) -> list[GateResult]:
    cases = [evidence[r.case_id] for r in results if r.movement != "incomparable" and not r.waived]
    wanted = (
        (_COST, limits.max_cost_per_case, limits.max_cost_increase),
        (_LATENCY, limits.max_latency_p95_ms, limits.max_latency_increase),
    )
    return [_check(budget, cases, *caps) for budget, *caps in wanted if caps != [None, None]]


def _check(
    budget: _Budget, cases: list[Evidence], most: float | None, most_increase: float | None
) -> GateResult:
    figures: dict[Side, float] = {}
    for side in SIDES[most_increase is None :]:
        values = trial_values(cases, side, budget.metric)
        unknown = sum(len(known) < len(one.first(side)) for known, one in zip(values, cases, strict=True))
        if unknown or not cases:
            detail = f"the {side}'s {budget.gate} is unknown for {unknown:,} of {counted(len(cases), 'case')}"
            return GateResult(budget.gate, "review", f"{detail}; {budget.advice}")
        figures[side] = budget.statistic([value for case in values for value in case])
    caps = {} if most is None else {f"{most:g}{budget.unit}": most}
    if most_increase is not None:
        label = f"the baseline's {figures['baseline']:.4g}{budget.unit} {most_increase:+.0%}"
        caps[label] = figures["baseline"] * (1 + most_increase)
    over = figures["candidate"] > min(caps.values()) * (1 + 1e-9)
    detail = f"{budget.label} is {figures['candidate']:.4g}{budget.unit} over {counted(len(cases), 'case')}"
    return GateResult(
        budget.gate, "block" if over else "pass", f"{detail}; the limit is {', and '.join(caps)}"
    )
