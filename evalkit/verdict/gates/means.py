"""Each metric's means, and the gates on them."""

from collections.abc import Mapping

from evalkit.records.parameters import Metric
from evalkit.records.results import BUILT_IN_METRICS, GateResult, MetricResult
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials
from evalkit.verdict.evidence.means import MetricPairs, finite, run_to_run_noise, summarise
from evalkit.verdict.evidence.test_plan import TestPlan
from evalkit.verdict.gates import judged, missing_scores, scores
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.cost_and_latency import budget_gates, first_token_metric
from evalkit.verdict.gates.direction import within_noise_either_way
from evalkit.verdict.gates.pass_rate import pass_rate


def gate_means(
    run: ComparedRun, plan: TestPlan, metrics: Mapping[str, Metric]
) -> tuple[dict[str, MetricResult], list[GateResult]]:
    means = _means(run, metrics)
    has_pass_rate = has_pass_grades(run.evidence)
    if not has_pass_rate:
        means["pass_rate"] = MetricResult()
    if run.results and all(result.waived for result in run.results):
        return means, list(budget_gates(run))
    gates = []
    if has_pass_rate:
        gates.append(pass_rate(run, run.limits.false_alarm_rate, means["pass_rate"]))
    alpha = scores.shared_false_alarm_rate(run.manifest.gates, metrics.values())
    timed = first_token_metric(run)
    for name, metric in metrics.items():
        if metric == timed or (not metric.gated and (metric.threshold is None or plan.spares(name))):
            continue
        if gate := metric_gate(run, metric, alpha, means[name]):
            gates.append(gate)
    return means, [*gates, *budget_gates(run)]


def metric_gate(run: ComparedRun, metric: Metric, alpha: float, summary: MetricResult) -> GateResult | None:
    """For offline and shadow runs. A metric that is not gated is only checked for missing scores."""
    if why := judged.why_unmeasured(metric.name, run.manifest, run.evidence):
        return GateResult(f"metric:{metric.name}", "review", f"{metric.name} could not be measured: {why}")
    if metric.gated:
        return within_noise_either_way(run, metric, alpha, summary)
    return missing_scores.gaps(run, metric)


def _means(run: ComparedRun, metrics: Mapping[str, Metric]) -> dict[str, MetricResult]:
    means, alpha, seed = {}, run.limits.false_alarm_rate, run.manifest.gates.seed
    for name in (*BUILT_IN_METRICS, *metrics):
        pairs = MetricPairs.of(run.results, name)
        if pairs or name == "pass_rate" or name in metrics:
            means[name] = summarise(pairs, name, seed)
        # A gated metric gets its noise from its gate.
        if not pairs or (name in metrics and metrics[name].gated):
            continue
        if found := run_to_run_noise(pairs, name, run.evidence, run.noise, alpha, seed):
            noise, source = found
            means[name].noise, means[name].noise_source = finite(noise.band), source
    return means


def has_pass_grades(evidence: Mapping[str, Evidence]) -> bool:
    """Where scores alone grade a case, its trials count as passing only because nothing can fail them."""
    return any(g.passed is False or (g.passed and g.has_checks) for g in all_trials(evidence.values()))
