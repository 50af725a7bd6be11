"""The gate on latency, over the requests that both sides answered."""

import numpy as np
from numpy.typing import NDArray

from evalkit.records.parameters import Gates
from evalkit.records.results import GateResult, MetricResult
from evalkit.util.wording import counted
from evalkit.verdict.gates.cost_and_latency import LATENCY_QUANTILES, latency_gate, quantile
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult, unlogged
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

# The budget where the parameters set none.
USUAL_INCREASE = 0.25


def latency(pairs: PairedLogs, limits: Gates) -> ShadowGateResult:
    answered = pairs.both_answered
    before = pairs.production.latency_ms[pairs.in_production[answered]]
    after = pairs.shadow.latency_ms[pairs.in_shadow[answered]]
    known = np.isfinite(before) & np.isfinite(after)
    doubt = ""
    if gap := unlogged("latency", np.isfinite(before), np.isfinite(after)):
        doubt = f"{gap}; log `latencyMs`, or list latency under shadow.ignore"
    if not known.any():
        return ShadowGateResult(GateResult("latency", "review", doubt))
    before, after = before[known], after[known]
    most, increase = limits.max_latency_p95_ms, limits.max_latency_increase
    if most is None and increase is None:
        increase = USUAL_INCREASE
    gate = latency_gate(before, after, most, increase, counted(len(before), "pair"), doubt)
    metrics = {name: _change(before, after, share) for name, (_, share) in LATENCY_QUANTILES.items()}
    result = ShadowGateResult(gate, metrics=metrics)
    if gate.status != "pass":
        result.examples = pairs.in_shadow[answered][known][np.argsort(before - after)[:10]]
    return result


def _change(before: NDArray[np.float64], after: NDArray[np.float64], share: float) -> MetricResult:
    old, new = quantile(before, share), quantile(after, share)
    delta = new.value - old.value
    return MetricResult(old.value, new.value, delta, new.low - old.high, new.high - old.low, len(before))
