"""Each metric's means, and the gates on them."""

from collections.abc import Mapping, Sequence

from evalkit.records.manifest import Manifest
from evalkit.records.parameters import Metric
from evalkit.records.results import BUILT_IN_METRICS, CaseResult, GateResult, MetricResult
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import Pairs, StoredNoise, finite, run_to_run_noise, summarise
from evalkit.verdict.evidence.test_plan import TestPlan
from evalkit.verdict.gates import judged, mean_decline
from evalkit.verdict.gates.cost_and_latency import budgets
from evalkit.verdict.gates.direction import metric_gate


def gate_means(
    manifest: Manifest,
    plan: TestPlan,
    metrics: Mapping[str, Metric],
    results: Sequence[CaseResult],
    evidence: Mapping[str, Evidence],
    stored: StoredNoise,
) -> tuple[dict[str, MetricResult], list[GateResult]]:
    frozen = manifest.gates
    gated = {name: metric for name, metric in metrics.items() if metric.gated}
    means, alpha, seed = {}, frozen.limits.false_alarm_rate, frozen.seed
    for name in (*BUILT_IN_METRICS, *metrics):
        pairs = Pairs.of(results, name)
        if pairs or name == "pass_rate" or name in metrics:
            means[name] = summarise(pairs, name, seed)
        # A gated metric's noise is the one that its gate allows.
        if (
            pairs
            and name not in gated
            and (found := run_to_run_noise(pairs, name, evidence, stored, alpha, seed))
        ):
            means[name].noise, means[name].noise_source = finite(found[0].band), found[1]
    has_pass_rate = has_pass_grades(evidence)
    if not has_pass_rate:
        means["pass_rate"] = MetricResult()
    if results and all(result.waived for result in results):
        return means, []
    shared = mean_decline.shared_false_alarm_rate(frozen, metrics.values())
    gates = [mean_decline.pass_rate(frozen, results, means["pass_rate"])] if has_pass_rate else []
    for name, metric in metrics.items():
        if not metric.gated and (metric.threshold is None or plan.spares(name)):
            continue
        if why := judged.why_unmeasured(name, manifest, evidence):
            gates.append(GateResult(f"metric:{name}", "review", f"{name} could not be measured: {why}"))
        elif metric.gated:
            gates.append(metric_gate(metric, shared, frozen, results, evidence, stored, means[name]))
        elif gap := mean_decline.gaps(metric, results, evidence):
            gates.append(gap)
    return means, [*gates, *budgets(frozen.limits, results, evidence)]


def has_pass_grades(evidence: Mapping[str, Evidence]) -> bool:
    """Where scores alone grade a case, its trials count as passing only because nothing can fail them."""
    return any(
        graded.passed is False or (graded.passed and graded.grade and graded.grade.checks)
        for case in evidence.values()
        for graded in (*case.baseline, *case.candidate)
    )
