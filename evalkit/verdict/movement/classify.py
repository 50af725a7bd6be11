"""Gives each case its movement class, and says on what evidence."""

import math
from collections.abc import Collection, Mapping, Sequence

from evalkit.records.cases import Risk
from evalkit.records.health import Signal, equivalent_signals, health_name
from evalkit.records.parameters import Metric
from evalkit.records.results import BUILT_IN_METRICS, CaseResult, Movement
from evalkit.util.encoding import digest
from evalkit.verdict.evidence.case_evidence import Evidence, PassCounts
from evalkit.verdict.evidence.cross_checks import SUSPECT_SIGNALS, fault_share
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.movement.check_records import CheckCounts, worst_counts
from evalkit.verdict.movement.regression_test import confirmation_levels, is_total_fall, regression_status
from evalkit.verdict.movement.score_falls import falls_beyond_noise

_GUESSES = frozenset(map(health_name, SUSPECT_SIGNALS))


def compare_cases(
    evidence: Sequence[Evidence],
    metrics: Mapping[str, Metric],
    stored_noise: Mapping[str, list[list[float]]],
    overruled: Collection[str | None] = (),
) -> list[CaseResult]:
    """`overruled` are the cases where a person's grade stands in place of the scores."""
    levels = confirmation_levels(one.case for one in evidence)
    found = falls_beyond_noise(evidence, metrics.values(), stored_noise)
    falls = {case_id: fall for case_id, fall in found.items() if case_id not in overruled}
    return [
        _compare(one, levels[one.case.tier], metrics, falls.get(one.case.id), one.case.id in overruled)
        for one in evidence
    ]


def graded_metrics(evidence: Sequence[Evidence], listed: Sequence[Metric]) -> dict[str, Metric]:
    """The metrics that the parameters list, and any others that the outputs brought."""
    grades = (graded.grade for one in evidence for graded in one.baseline + one.candidate)
    brought = sorted({name for grade in grades if grade for name in grade.metrics})
    return {name: Metric(name) for name in brought} | {metric.name: metric for metric in listed}


def classify(evidence: Evidence, level: float) -> tuple[Movement, bool, CheckCounts]:
    """The movement that the trials show, whether an exact test confirms it, and the counts that show it."""
    record = worst_counts(evidence, level)
    movement, confirmed = _classify_counts(record.counts, evidence.case.tier, level)
    if movement == "regressed" and _fails_only_on_guesses(evidence, record):
        return "suspect", False, record
    return movement, confirmed, record


def _fails_only_on_guesses(evidence: Evidence, record: CheckCounts) -> bool:
    if record.kind:
        return record.kind in _GUESSES
    kinds = {check.kind for graded in evidence.candidate for check in graded.failed_checks}
    return bool(kinds) and kinds <= _GUESSES


def _classify_counts(counts: PassCounts, tier: Risk, level: float) -> tuple[Movement, bool]:
    found = regression_status(counts, tier, level)
    if found != "clear":
        return "regressed" if found == "worse" or is_total_fall(counts) else "suspect", found == "worse"
    gain = counts.mirrored()
    if (confirmed := regression_status(gain, tier, level) == "worse") or is_total_fall(gain):
        return "fixed", confirmed
    passes = counts.baseline_passes + counts.candidate_passes
    if passes == counts.baseline_trials + counts.candidate_trials:
        return "preserved_pass", False
    return "flaky" if passes else "still_failing", False


def _compare(
    one: Evidence, level: float, metrics: Mapping[str, Metric], score_fall: str | None, is_overruled: bool
) -> CaseResult:
    case, counts, fault = one.case, one.counts(), one.fault()
    movement: Movement = "incomparable"
    confirmed = False
    words = _in_words(counts)
    if not fault:
        movement, confirmed, record = classify(one, level)
        if record.kind:
            words += f"; on the check '{record.kind}' alone, {_in_words(record.counts)}"
    baseline, candidate = _means(one.first("baseline")), _means(one.first("candidate"))
    shifts = [_shift(_mean_score(one.baseline), _mean_score(one.candidate))]
    for name in baseline.keys() - BUILT_IN_METRICS:
        shifts.append(_shift(baseline[name], candidate.get(name)) * metrics[name].sign)
    if movement == "fixed" and _passes_by_declining(one, metrics):
        movement, confirmed, words = (
            "still_failing",
            False,
            f"{words}, but only as a metric no longer applies",
        )
        candidate = candidate | {"pass_rate": baseline["pass_rate"]}
    winner = one.preference.winner if one.preference else None
    shifts.append((winner == "candidate") - (winner == "baseline"))
    new_faults = _new_faults(one)
    shifts.append(-len(new_faults))
    ruling = one.preference.adjudication if one.preference else None
    if ruling and ruling.label == "regression" and not fault and not is_overruled:
        movement, words = "regressed", f"{words}; ruled a regression in run {ruling.run_id}"
    if score_fall and movement not in ("regressed", "incomparable"):
        movement, words = "suspect", f"{words}; {score_fall}"
    elif movement == "preserved_pass" and any(shifts):
        movement = "changed_quality"
    failed = (graded.grade for graded in one.candidate if graded.grade and graded.passed is False)
    return CaseResult(
        case.id, case.suite, case.risk, case.must_pass, case.tags, case.group, movement, confirmed, words,
        sorted({check.kind for grade in failed for check in grade.checks if check.passed is False}),
        *counts, baseline, candidate,
        dropped=movement in ("regressed", "suspect") or min(shifts) < 0,
        baseline_output_hash=outputs_hash(one.baseline),
        candidate_output_hash=outputs_hash(one.candidate),
        grades_hash=digest([_failed_checks(graded) for graded in one.baseline + one.candidate]),
        judge_winner=winner,
        new_faults=new_faults,
    )  # fmt: skip


def _new_faults(evidence: Evidence) -> list[Signal]:
    """The health signals that the candidate shows, and no trial of the baseline does."""
    shown = {fault.signal for graded in evidence.candidate for fault in graded.health_faults}
    return sorted(
        signal for signal in shown if not fault_share(evidence.baseline, equivalent_signals(signal))
    )


def _in_words(counts: PassCounts) -> str:
    return "baseline {} of {}, candidate {} of {}".format(*counts)


def _passes_by_declining(one: Evidence, metrics: Mapping[str, Metric]) -> bool:
    """Where a refusal is what the case asks for, it is a fix all the same."""
    spared = {name for graded in one.candidate if graded.grade for name in graded.grade.inapplicable}
    had = (name for name in spared if metrics[name].threshold is not None and one.scores("baseline", name))
    return any(had) and not one.case.expectations.must_refuse


def outputs_hash(trials: list[GradedTrial]) -> str:
    """Of what was said and done, so that equal answers have equal hashes whatever their timing."""
    outputs = (graded.output for graded in trials)
    return digest([(o.text, o.tool_calls, o.contexts, o.error, o.passed, o.scores) for o in outputs])


def _failed_checks(graded: GradedTrial) -> list[str]:
    return [check.name for check in graded.grade.checks if not check.passed] if graded.grade else []


def _means(trials: list[GradedTrial]) -> dict[str, float]:
    values = [graded.values() for graded in trials if graded.passed is not None]
    if len(values) <= 1:
        return values[0] if values else {}
    # A value that some trial lacks is unknown for the case, never zero.
    shared = [name for name in values[0] if all(name in one for one in values)]
    return {name: math.fsum(one[name] for one in values) / len(values) for name in shared}


def _mean_score(trials: list[GradedTrial]) -> float | None:
    scores = [graded.grade.score for graded in trials if graded.grade and graded.grade.score is not None]
    return sum(scores) / len(scores) if scores else None


def _shift(before: float | None, after: float | None) -> float:
    return 0.0 if before is None or after is None or math.isclose(before, after) else after - before
