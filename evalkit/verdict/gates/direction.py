"""The gate on a score whose name does not say which way is better."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from evalkit.records.directions import direction_of
from evalkit.records.manifest import FrozenGates
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult, MetricResult
from evalkit.util.wording import listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import StoredNoise, counted_results
from evalkit.verdict.gates.mean_decline import within_noise
from evalkit.verdict.movement.score_falls import falls_beyond_noise


def within_noise_either_way(
    metric: Metric,
    alpha: float,
    frozen: FrozenGates,
    results: Sequence[CaseResult],
    evidence: Mapping[str, Evidence],
    stored: StoredNoise,
    summary: MetricResult,
) -> GateResult:
    """A score of unknown direction blocks when it falls, as most would, and gives `review` when it rises."""
    gate = within_noise(metric, alpha, frozen.seed, results, evidence, stored, summary)
    name = metric.name
    if direction_of(name) or any(listed.name == name for listed in frozen.metrics):
        return gate
    advice = (
        "Its name does not say which way is better; list it under `metrics` with `better: higher` or"
        " `better: lower`"
    )
    if gate.status == "block":
        return replace(gate, detail=f"{gate.detail}. {advice}")
    if gate.status != "pass":
        return gate
    opposite = replace(metric, better="lower")
    if within_noise(opposite, alpha, frozen.seed, results, evidence, stored, MetricResult()).status != "pass":
        rise = f"{name} rose from {summary.baseline:.3g} to {summary.candidate:.3g}"
        return GateResult(gate.name, "review", f"{rise}. {advice}")
    counting = [evidence[result.case_id] for result in counted_results(results)]
    if risen := list(falls_beyond_noise(counting, [opposite], stored)):
        rise = f"{name} rose on high-risk cases ({listing(risen)})"
        return GateResult(gate.name, "review", f"{rise}. {advice}", risen)
    return gate
