"""The random sample in the ordinary pipeline: its evaluator, and for a replay its systems and capture.

With a `judge`, faithfulness is measured on a random sample, and so is response relevancy if there are
`embeddings` too. `metrics` chooses others, and `checks` apply to the sample as well. Each is gated as
offline. Faithfulness needs `contexts` in the logs.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.records.cases import Case, CaseInput, Check
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Metric, SystemSpec
from evalkit.records.results import GateResult, MetricResult
from evalkit.stats.exact_tests import paired_rise
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import MetricPairs, summarise
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.large_loss import large_loss
from evalkit.verdict.gates.means import metric_gate
from evalkit.verdict.gates.pass_rate import pass_rate
from evalkit.verdict.movement.classify import compare_cases, graded_metrics
from evalkit.workflows.rollout.examples import SAMPLE, Example, whole_answer
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult
from evalkit.workflows.runs.inputs import Inputs, read_inputs

_PASSED_ON = ("judge", "embeddings", "metrics", "gates", "concurrency", "max_spend", "seed", "pairwise")


def usual_metrics(parameters: RolloutParameters, sample: Sequence[Example]) -> list[Metric]:
    """For a judge that is given no metrics: those that need no reference, where they can be computed."""
    has_passages = any(output.contexts for example in sample for output in example.outputs.values())
    relevancy = parameters.has_llm_judge and "embeddings" in parameters.graders
    metrics = [Metric("faithfulness")] if has_passages or not relevancy else []
    if relevancy:
        metrics.append(Metric("response_relevancy"))
    return metrics


def is_graded(parameters: RolloutParameters, sample: Sequence[Example]) -> bool:
    is_logged = any(example.outputs["baseline"].has_grade for example in sample)
    return bool(parameters.judge or parameters.metrics or parameters.checks or is_logged)


def has_checks(parameters: RolloutParameters, sample: Sequence[Example]) -> bool:
    """Whether an answer can fail for what it says."""
    is_logged = any(example.outputs["baseline"].passed is not None for example in sample)
    return bool(parameters.checks or is_logged or any(m.threshold is not None for m in parameters.metrics))


@contextmanager
def sample_inputs(
    parameters: RolloutParameters, sample: Sequence[Example], live: SystemSpec | None
) -> Iterator[Inputs]:
    """`live` answers for the candidate, in place of its logged outputs."""
    given: dict[str, Any] = {name: getattr(parameters, name) for name in _PASSED_ON}
    given["cases"] = [_with_input(example.case) for example in sample]
    given["checks"] = [Check("python", whole_answer, "whole answer"), *parameters.checks]
    # Here it only keeps the systems from printing live text.
    given["redact"] = bool(parameters.redaction)
    logged_sides: Sequence[Side] = ["baseline"] if live else SIDES
    for side in logged_sides:
        # A log need not hold the texts, where a file of outputs must.
        outputs = (example.outputs[side] for example in sample)
        given[side] = SystemSpec(recorded=[replace(o, text="") if o.is_blank else o for o in outputs])
    with read_inputs({"candidate": live} | given) as inputs:
        # The logged outputs are stored as they are, by the stage itself.
        for side in set(inputs.systems) - set(inputs.live_systems):
            del inputs.systems[side]
        yield inputs


def _with_input(case: Case) -> Case:
    has_input = case.input.messages or case.input.vars
    return replace(case, input=case.input if has_input else CaseInput([{"role": "user", "content": ""}]))


def lost_grades(kept: Sequence[Example], alpha: float) -> Iterator[ShadowGateResult]:
    """A scorer that fails on the shadow's bad answers would leave only its good ones to compare."""
    logged = [
        example.logged_grades
        for example in kept
        if example.case.suite == SAMPLE and not any(output.error for output in example.outputs.values())
    ]
    lost = np.zeros(len(logged), bool)
    for name in sorted({name for grades in logged for name in grades["candidate"]}):
        before, after = (np.array([not grades[side].get(name) for grades in logged]) for side in SIDES)
        if paired_rise(before, after) <= alpha:
            lost |= after & ~before
    if lost.any():
        share = f"{int(lost.sum()):,} of {counted(len(logged), 'sampled answer')}"
        detail = f"the shadow lacks a grade that production has for {share}, which may be its worst"
        yield ShadowGateResult(GateResult("lost_grades", "review", detail))


def sample_findings(
    manifest: Manifest, sample: Mapping[str, Evidence], checked: bool, alpha: float
) -> Iterator[ShadowGateResult]:
    """The offline gate's tests, on the pairs that both sides answered. Errors have their own gate."""
    frozen = manifest.gates
    answered = {
        case_id: evidence
        for case_id, evidence in sample.items()
        if evidence.candidate and not any(graded.output.error for graded in evidence.trials)
    }
    metrics = graded_metrics(list(answered.values()), frozen.metrics)
    results = compare_cases(list(answered.values()), metrics, {})
    lost = [result.case_id for result in results if result.movement == "incomparable"]
    detail = f"{len(results) - len(lost):,} of {counted(len(results), 'sampled answer')} graded on both sides"
    if len(lost) > frozen.limits.invalid_pairs:
        detail += f"; the judge failed, or the logs lack a text or a score, for {listing(lost)}"
        yield ShadowGateResult(GateResult("graded", "invalid", detail, lost))
    else:
        yield ShadowGateResult(GateResult("graded", "pass" if results else "review", detail))
    run = ComparedRun(manifest, results, answered, {})
    alpha_each = alpha / max(1, sum(metric.gated for metric in metrics.values()) + checked)
    for name, metric in metrics.items():
        summary = summarise(MetricPairs.of(results, name), name, frozen.seed)
        gate = None
        if metric.gated:
            gate = metric_gate(run, metric, alpha_each, summary)
        not_gated = GateResult(f"metric:{name}", "pass", f"{name} is measured, and not gated")
        yield ShadowGateResult(gate or not_gated, metrics={name: summary})
    if checked:
        gate = pass_rate(run, alpha_each, MetricResult())
        # The sample may be too small for the test, or its requests may share a few sessions.
        gate = large_loss(run, [gate]) or gate
        regressed = [result.case_id for result in results if result.movement == "regressed"]
        yield ShadowGateResult(replace(gate, name="checks", cases=regressed))
