"""The gate on latency, over the requests that both sides answered."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from evalkit.records.parameters import Gates
from evalkit.records.results import STATUSES, GateResult, MetricResult, Status
from evalkit.util.wording import counted
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult, unlogged
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

# The budget where the parameters set none.
USUAL_INCREASE = 0.25
_QUANTILES = {"latency_p50_ms": ("median", 0.5), "latency_p95_ms": ("95th percentile", 0.95)}
# Standard errors on each side. Two such bounds are both passed by chance about once in a hundred times.
_Z = 1.65
Times = NDArray[np.float64]


def latency(pairs: PairedLogs, limits: Gates) -> ShadowGateResult:
    answered = pairs.both_answered
    before = pairs.production.latency_ms[pairs.in_production[answered]]
    after = pairs.shadow.latency_ms[pairs.in_shadow[answered]]
    logged = np.isfinite(before), np.isfinite(after)
    known = logged[0] & logged[1]
    found: list[tuple[Status, str]] = []
    if gap := unlogged("latency", *logged):
        found.append(("review", f"{gap}; log `latencyMs`, or list latency under shadow.ignore"))
    if not known.any():
        return ShadowGateResult(GateResult("latency", "review", found[0][1]))
    gains, before, after = (before - after)[known], np.sort(before[known]), np.sort(after[known])
    found += _against_budgets(before, after, limits)
    status = min((status for status, _ in found), key=STATUSES.index)
    detail = f"on {counted(len(before), 'pair')}: " + "; ".join(words for _, words in found)
    metrics = {name: _change(before, after, share) for name, (_, share) in _QUANTILES.items()}
    finding = ShadowGateResult(GateResult("latency", status, detail), metrics=metrics)
    if status != "pass":
        finding.examples = pairs.in_shadow[answered][known][np.argsort(gains)[:10]]
    return finding


def _against_budgets(before: Times, after: Times, limits: Gates) -> Iterator[tuple[Status, str]]:
    most, increase = limits.max_latency_p95_ms, limits.max_latency_increase
    if most is not None:
        p95 = _quantile(after, 0.95)[1]
        yield "block" if p95 > most else "pass", f"the 95th percentile is {p95:,.0f} ms, of {most:,g} allowed"
    if increase is None and most is not None:
        return
    increase = USUAL_INCREASE if increase is None else increase
    allowed = (1 + increase) * (1 + 1e-9)
    for label, share in _QUANTILES.values():
        (_, old, old_high), (new_low, new, _) = _quantile(before, share), _quantile(after, share)
        words = f"the {label} went from {old:,.0f} to {new:,.0f} ms"
        if new <= old * allowed:
            yield "pass", f"{words}, within {increase:+.0%}"
        elif new_low > old_high * allowed:
            yield "block", f"{words}, over the budget of {increase:+.0%}"
        else:
            yield "review", f"{words}, over the budget of {increase:+.0%} by less than its noise"


def _change(before: Times, after: Times, share: float) -> MetricResult:
    (old_low, old, old_high), (new_low, new, new_high) = _quantile(before, share), _quantile(after, share)

    return MetricResult(old, new, new - old, new_low - old_high, new_high - old_low, len(before))


def _quantile(ordered: Times, share: float) -> tuple[float, float, float]:
    """A quantile between its bounds, which are ranks of the sample and so assume no distribution."""
    size = len(ordered)
    spread = _Z * math.sqrt(size * share * (1 - share))
    low, high = math.floor(size * share - spread) - 1, math.ceil(size * share + spread)
    middle = float(np.interp(share * (size - 1), np.arange(size), ordered))
    # With few requests the slowest one stands in for a bound that the sample does not reach.
    return float(ordered[max(low, 0)]), middle, float(ordered[min(high, size - 1)])
