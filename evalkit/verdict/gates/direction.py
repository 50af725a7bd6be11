"""The gate on a score whose name does not say which way is better.

A score's name says which way is better: higher for names such as `accuracy`, `judge_score` and `non_toxic`,
and lower for `toxicity`, `error_rate` and `loss`. For a name such as `spice`, a fall blocks and a rise gives
`review`. Once such a metric is listed under `metrics`, higher is better unless `better` says otherwise.
"""

from msgspec.structs import replace

from evalkit.records.directions import direction_of
from evalkit.records.parameters import Metric
from evalkit.records.results import GateResult, MetricResult
from evalkit.util.wording import listing, told_apart
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.scores import within_noise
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
    risen_gate = within_noise(run, opposite, alpha, MetricResult())
    if risen_gate.status != "pass":
        before, after = told_apart(summary.baseline or 0, summary.candidate or 0)
        rise = (
            f"rose sharply on {listing(risen_gate.cases)}"
            if risen_gate.cases
            else f"rose from {before} to {after}"
        )
        return GateResult(gate.name, "review", f"{name} {rise}. {advice}", risen_gate.cases)
    counting = [run.evidence[result.case_id] for result in run.counted]
    if risen := list(falls_beyond_noise(counting, [opposite], run.noise)):
        rise = f"{name} rose on high-risk cases ({listing(risen)})"
        return GateResult(gate.name, "review", f"{rise}. {advice}", risen)
    return gate
