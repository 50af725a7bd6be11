"""The gate on latency, over the requests that both sides answered."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from evalkit.records.parameters import Gates
from evalkit.records.results import GateResult, MetricResult
from evalkit.stats.changes import least_rise_of_quantile, quantile
from evalkit.util.wording import counted
from evalkit.verdict.evidence.means import finite
from evalkit.verdict.gates.cost_and_latency import LATENCY_QUANTILES, latency_gate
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
    if limits.max_latency_p95_ms is None and limits.max_latency_increase is None:
        limits = replace(limits, max_latency_increase=USUAL_INCREASE)
    gate = latency_gate(before, after, limits, counted(len(before), "pair"), doubt)
    metrics = {name: _change(before, after, share) for name, (_, share) in LATENCY_QUANTILES.items()}
    result = ShadowGateResult(gate, metrics=metrics)
    if gate.status != "pass":
        result.examples = pairs.in_shadow[answered][known][np.argsort(before - after)[:10]]
    return result


def _change(before: NDArray[np.float64], after: NDArray[np.float64], share: float) -> MetricResult:
    old, new = quantile(before, share), quantile(after, share)
    low = old * least_rise_of_quantile(before, after, share, 0.025)
    # The same bound with the sides swapped gives the other end.
    ratio = 1 + least_rise_of_quantile(after, before, share, 0.025)
    high = old / ratio - old if ratio > 0 else np.inf
    return MetricResult(old, new, new - old, finite(low), finite(high), len(before))
