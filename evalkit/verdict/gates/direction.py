"""The gate on a score whose name does not say which way is better."""

from msgspec.structs import replace

from evalkit.records.directions import direction_of
from evalkit.records.parameters import Metric
from evalkit.records.results import GateResult, MetricResult
from evalkit.util.wording import listing
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.mean_decline import within_noise
from evalkit.verdict.movement.score_falls import falls_beyond_noise


def within_noise_either_way(
    run: ComparedRun, metric: Metric, alpha: float, summary: MetricResult
) -> GateResult:
    """A score of unknown direction blocks when it falls, as most would, and gives `review` when it rises."""
    gate = within_noise(run, metric, alpha, summary)
    name = metric.name
    if direction_of(name) or any(listed.name == name for listed in run.manifest.gates.metrics):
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
    if within_noise(run, opposite, alpha, MetricResult()).status != "pass":
        rise = f"{name} rose from {summary.baseline:.3g} to {summary.candidate:.3g}"
        return GateResult(gate.name, "review", f"{rise}. {advice}")
    counting = [run.evidence[result.case_id] for result in run.counted]
    if risen := list(falls_beyond_noise(counting, [opposite], run.noise)):
        rise = f"{name} rose on high-risk cases ({listing(risen)})"
        return GateResult(gate.name, "review", f"{rise}. {advice}", risen)
    return gate
