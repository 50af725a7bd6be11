"""From the evidence and people's decisions to the verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.records.results import MOVEMENTS, STATUSES, CaseResult, GateResult, MetricResult, Verdict
from evalkit.records.stages import TrafficSummary
from evalkit.records.votes import Vote
from evalkit.util.clock import now
from evalkit.util.wording import counted, listing
from evalkit.verdict.comparison import Comparison, compare_sides
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.copies import copied_regressions
from evalkit.verdict.evidence.means import MetricPairs, summarise
from evalkit.verdict.evidence.spend import total_spend
from evalkit.verdict.evidence.test_plan import TestPlan
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.gates import coverage, judged, regressions
from evalkit.verdict.gates.blind_review import people_gates
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.health import health_gates
from evalkit.verdict.gates.large_loss import large_loss
from evalkit.verdict.gates.loosening import rules_kept
from evalkit.verdict.gates.means import gate_means, has_pass_grades
from evalkit.verdict.gates.named_limits import named_limit_gates
from evalkit.verdict.gates.pass_rate import pass_rate
from evalkit.verdict.gates.sides import side_gates
from evalkit.verdict.movement.classify import (
    compare_cases,
    mark_decided,
    mark_flips_as_suspect,
)
from evalkit.verdict.movement.regression_test import RegressionTest
from evalkit.verdict.people import decisions as decided
from evalkit.verdict.people.waiver_wording import describe_waivers

# A case asks for several re-runs at once, so the last few of the budget may be left over.
_SPENT_SHARE = 0.9


def reach_verdict(
    manifest: Manifest,
    evidence: Mapping[str, Evidence],
    verdict_inputs: VerdictInputs,
    comparison: Comparison | None = None,
) -> tuple[Verdict, list[CaseResult]]:
    """`comparison` is that of this evidence, if it has been made already. It is not changed."""
    stored_noise, decisions = verdict_inputs.noise, verdict_inputs.decisions
    comparison = comparison or compare_sides(manifest, evidence, stored_noise)
    plan, metrics, valid = comparison.plan, comparison.metrics, comparison.validity_gates
    in_force = decided.in_force(decisions, manifest, comparison.results)
    ruled = {decision.subject for decision in in_force}
    expired = {d.subject for d in decided.expired(decisions, manifest, comparison.results)} - ruled
    evidence, results = as_decided(manifest, evidence, comparison, verdict_inputs)

    if manifest.stage == "offline":
        run = ComparedRun(
            manifest, results, evidence, stored_noise, comparison.model, copied_regressions(results, evidence)
        )
        means, gates = _offline_gates(run, plan, metrics, verdict_inputs.votes)
        if not has_pass_grades(evidence):
            results = list(map(_without_pass_rate, results))
        notes = [*_notes(manifest, results, comparison, sorted(expired)), *judged.notes(run, plan, metrics)]
        notes += comparison.notes
    else:
        # The cases are only examples from the traffic, so no gate counts them.
        traffic = verdict_inputs.measured or TrafficSummary(
            "", [GateResult("traffic", "invalid", "none is stored")]
        )
        means, valid = {"pass_rate": MetricResult()} | traffic.metrics, []
        gates = _on_traffic(traffic, in_force)
        notes = [f"This {manifest.stage} stage rests on {traffic.basis}.", *traffic.notes]
    checked = [decided.with_waiver(gate, in_force) for gate in gates if gate] + valid
    checked = judged.flag_rewordings(checked, results, evidence)

    movement = Counter(result.movement for result in results)
    preferences = {case_id: found.preference for case_id, found in evidence.items() if found.preference}
    judges_spend, judges_unpriced = total_spend(verdict_inputs.judge_charges)
    verdict = Verdict(
        status=min((gate.status for gate in checked), key=STATUSES.index),
        gates=checked,
        movement={name: movement[name] for name in MOVEMENTS},
        metrics=means,
        calls={**comparison.calls, **verdict_inputs.judge_calls},
        reruns=comparison.rerun_calls,
        spend=comparison.spend | judges_spend,
        unpriced=comparison.unpriced + judges_unpriced,
        notes=notes,
        stage=manifest.stage,
        run_id=manifest.run_id,
        created_at=now(),
        waivers=describe_waivers(manifest.stage, checked, in_force, preferences),
    )
    return verdict, results


def as_decided(
    manifest: Manifest,
    evidence: Mapping[str, Evidence],
    comparison: Comparison,
    verdict_inputs: VerdictInputs,
) -> tuple[Mapping[str, Evidence], list[CaseResult]]:
    """Only the cases whose evidence people have changed are compared again."""
    results = list(comparison.results)
    in_force = decided.in_force(verdict_inputs.decisions, manifest, results)
    standing = decided.without_withdrawn_rulings(evidence, verdict_inputs.decisions, manifest.run_id)
    regraded = decided.with_peoples_grades(standing, in_force)
    if regraded or standing is not evidence:
        before, evidence = evidence, {**standing, **regraded}
        changed = [case for case_id, case in evidence.items() if case is not before[case_id]]
        test = RegressionTest(before.values(), manifest.gates.limits)
        again = compare_cases(
            evidence.values(), comparison.metrics, verdict_inputs.noise, regraded, test, changed
        )
        by_case = {result.case_id: result for result in again}
        results = [by_case.get(result.case_id, result) for result in results]
    mark_decided(results, in_force)
    if manifest.can_rerun:
        mark_flips_as_suspect(results, evidence, manifest.gates.limits.false_alarm_rate)
    return evidence, results


def _offline_gates(
    run: ComparedRun, plan: TestPlan, metrics: Mapping[str, Metric], votes: Sequence[Vote]
) -> tuple[dict[str, MetricResult], list[GateResult | None]]:
    """Each metric's means, and every gate that a person may waive. A gate that does not apply is None."""
    if run.manifest.stopped_at_block:
        return _gates_on_called_cases(run)
    means, on_means = gate_means(run, plan, metrics)
    on_regressions = [regressions.high_risk(run), regressions.medium_risk(run)]
    return means, [
        *on_regressions,
        *named_limit_gates(run),
        *health_gates(run),
        *on_means,
        large_loss(run, [*on_regressions, *on_means]),
        coverage.failing_cases(run),
        coverage.cases_graded(run),
        judged.plan_tests_something(run, plan, metrics),
        *judged.pairwise(run),
        *people_gates(run, votes),
        regressions.improvement_floor(run.manifest, run.results),
        regressions.dropped_cases_read(run.limits, run.results),
        *rules_kept(run.manifest, run.results),
        *side_gates(run),
    ]


def _gates_on_called_cases(run: ComparedRun) -> tuple[dict[str, MetricResult], list[GateResult | None]]:
    """Part of a suite can only show that too much has regressed."""
    run = run._replace(results=[result for result in run.results if run.evidence[result.case_id].candidate])
    rate = summarise(MetricPairs.of(run.results, "pass_rate"), "pass_rate", run.manifest.gates.seed)
    broad = pass_rate(run, run.limits.false_alarm_rate, rate)
    return {"pass_rate": rate}, [regressions.high_risk(run), regressions.medium_risk(run), broad]


def _without_pass_rate(result: CaseResult) -> CaseResult:
    """If nothing can fail a trial, a stored pass rate of 1 would only mislead."""
    baseline, candidate = dict(result.baseline), dict(result.candidate)
    baseline.pop("pass_rate", None)
    candidate.pop("pass_rate", None)
    return replace(result, baseline=baseline, candidate=candidate)


def _on_traffic(traffic: TrafficSummary, in_force: Sequence[Decision]) -> list[GateResult | None]:
    marked = [decision.case_id for decision in in_force if decision.case_id and decision.is_against_release]
    detail = f"people found {counted(len(marked), 'regression')}: {listing(marked)}"
    return [*traffic.gates, GateResult("marked_regressions", "block", detail, marked) if marked else None]


def _notes(
    manifest: Manifest, results: Sequence[CaseResult], comparison: Comparison, expired: list[str]
) -> Iterator[str]:
    if expired:
        yield f"Decisions have expired, because their outputs or grades changed: {listing(expired, 20)}."
    high = [result for result in results if result.tier == "high" and result.movement != "incomparable"]
    if idle := [result.case_id for result in high if not result.baseline_passes]:
        cases = counted(len(idle), "high-risk case")
        yield f"The baseline already fails {cases}, protecting nothing: {listing(idle, 20)}."
    if tried := [result.candidate_trials for result in high if result.movement == "preserved_pass"]:
        yield (
            f"Each high-risk case that held passed at least {counted(min(tried), 'candidate trial')}. "
            f"One that now fails half the time would slip through {0.5 ** min(tried):.0%} of the time."
        )
    unconfirmed = Counter(r.movement for r in results if not r.confirmed and not r.decision)
    budget = manifest.gates.rerun_budget
    is_spent = manifest.can_rerun and comparison.reruns_made >= _SPENT_SHARE * budget
    if is_spent and (suspects := unconfirmed["suspect"]):
        yield (
            f"The budget of {counted(budget, 're-run')} ran out with {counted(suspects, 'case')} still "
            "suspect. To go on, raise `rerun_budget` and run it again with `--reuse`."
        )
    if doubts := [f"{unconfirmed[name]:,} {name}" for name in ("regressed", "fixed") if unconfirmed[name]]:
        can_rerun = all(map(manifest.is_live, SIDES)) and manifest.gates.confirm != "all" and not is_spent
        advice = " `confirm: all` re-runs them until they are settled." if can_rerun else ""
        yield f"Too few trials to rule out chance for single cases: {' and '.join(doubts)}.{advice}"
    if reused := [
        counted(n, f"{side} output") for side, n in manifest.reused.items() if manifest.is_live(side)
    ]:
        yield f"Reused {' and '.join(reused)} that the folder already held."
    yield from manifest.notes
    if manifest.regraded:
        yield f"Both sides were graded again after capture, because {listing(manifest.regraded)}."
