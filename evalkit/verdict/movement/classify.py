"""Gives each case its movement class, and says on what evidence.

Movement:
    regressed: The baseline passes and the candidate fails. Either the model confirms it, or every trial shows
        it and it cannot be run again or explained by noise.
    suspect: The candidate did worse, and the trials neither confirm nor clear it.
    incomparable: A trial of either side has no valid output or grade.
    flaky: The trials vary, with no evidence that the candidate is worse.
    changed_quality: Both pass, but a score or the judge's choice moved, or there is a new health fault.
    still_failing: Both fail.
    fixed: The baseline fails and the candidate passes, on the same evidence as for `regressed`.
    preserved_pass: Both pass.

Each case carries its evidence in words, such as "baseline 7 of 7, candidate 0 of 7", and `confirmed` says
whether the model confirms it. One trial on each side neither confirms a regression nor clears it.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from evalkit.records.decisions import Decision
from evalkit.records.health import Signal, equivalent_signals, health_name
from evalkit.records.outputs import Output
from evalkit.records.parameters import Gates, Metric
from evalkit.records.results import BUILT_IN_METRICS, CaseResult, Movement
from evalkit.stats.rate_model import PassCounts
from evalkit.util.encoding import digest
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials
from evalkit.verdict.evidence.cross_checks import SUSPECT_SIGNALS, fault_share
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.movement.check_counts import CheckCounts
from evalkit.verdict.movement.flips import Flips
from evalkit.verdict.movement.regression_test import RegressionTest
from evalkit.verdict.movement.score_falls import falls_beyond_noise

_GUESSES = frozenset(map(health_name, SUSPECT_SIGNALS))
# Most results share this empty list, which nothing changes.
_NONE: list[Any] = []


def compare_cases(
    evidence: Collection[Evidence],
    metrics: Mapping[str, Metric],
    stored_noise: Mapping[str, list[list[float]]],
    overruled: Collection[str | None] = (),
    test: RegressionTest | None = None,
    only: Iterable[Evidence] | None = None,
) -> list[CaseResult]:
    """`overruled` are the cases where a person's grade replaces the scores. `only` limits the results."""
    test = test or RegressionTest(evidence, Gates())
    found = falls_beyond_noise(list(evidence), metrics.values(), stored_noise)
    falls = {case_id: fall for case_id, fall in found.items() if case_id not in overruled}
    return [
        _compare(case, test, metrics, falls.get(case.id), case.id in overruled)
        for case in (evidence if only is None else only)
    ]


def only_flipped(result: CaseResult, evidence: Evidence) -> bool:
    """Whether the case is `regressed` on too few trials to confirm it, and no person has said so."""
    is_ruled = result.decision == "regression" or bool(
        evidence.preference and evidence.preference.adjudication
    )
    return result.movement == "regressed" and not result.confirmed and not is_ruled


def mark_flips_as_suspect(results: list[CaseResult], evidence: Mapping[str, Evidence], level: float) -> None:
    """For a run that could have confirmed its flips: where noise may explain them, they are only suspect."""
    if not Flips.of(results, level).are_real:
        for place, result in enumerate(results):
            if result.movement == "regressed" and only_flipped(result, evidence[result.case_id]):
                results[place] = replace(result, movement="suspect")


def graded_metrics(evidence: Iterable[Evidence], listed: Sequence[Metric]) -> dict[str, Metric]:
    """The metrics that the parameters list, and any others that the outputs brought."""
    brought = sorted({name for graded in all_trials(evidence) if graded.metrics for name in graded.metrics})
    return {name: Metric(name) for name in brought} | {metric.name: metric for metric in listed}


def _classify(evidence: Evidence, test: RegressionTest) -> tuple[Movement, bool, CheckCounts]:
    """The movement that the trials show, whether the model confirms it, and the counts that show it."""
    finding = test.of_case(evidence)
    counts = finding.tested.counts
    if finding.status != "clear":
        if (finding.status == "worse" or finding.is_total_fall) and not _fails_only_on_guesses(
            evidence, finding.tested
        ):
            return "regressed", finding.status == "worse", finding.tested
        return "suspect", False, finding.tested
    whole = finding.tested._replace(kind=None)
    counts = evidence.counts() if finding.tested.kind else counts
    is_confirmed = test.of_fix(counts, evidence.tier).status == "worse"
    if is_confirmed or counts.mirrored().is_total_fall:
        return "fixed", is_confirmed, whole
    return "flaky" if counts.baseline_passes or counts.candidate_passes else "still_failing", False, whole


def _fails_only_on_guesses(evidence: Evidence, worst: CheckCounts) -> bool:
    if worst.kind:
        return worst.kind in _GUESSES
    kinds = {check.kind for graded in evidence.candidate for check in graded.failed_checks}
    return bool(kinds) and kinds <= _GUESSES


def _compare(
    evidence: Evidence,
    test: RegressionTest,
    metrics: Mapping[str, Metric],
    score_fall: str | None,
    is_overruled: bool,
) -> CaseResult:
    counts, fault = evidence.counts(), evidence.fault()
    movement: Movement = "incomparable"
    confirmed = False
    words = _in_words(counts)
    if not fault and all(graded.passed for graded in evidence.trials):
        movement = "preserved_pass"
    elif not fault:
        movement, confirmed, worst = _classify(evidence, test)
        if worst.kind:
            words += f"; on the check '{worst.kind}' alone, {_in_words(worst.counts)}"
    baseline, candidate = _means(evidence.first("baseline")), _means(evidence.first("candidate"))
    if movement == "fixed" and _passes_by_declining(evidence, metrics):
        movement, confirmed = "still_failing", False
        words += ", but only as a metric no longer applies"
        candidate = candidate | {"pass_rate": baseline["pass_rate"]}
    winner = evidence.preference.winner if evidence.preference else None
    new_faults = _new_faults(evidence)
    shifts = _score_shifts(evidence, metrics, baseline, candidate)
    is_worse = winner == "baseline" or bool(new_faults) or min(shifts) < 0
    ruling = evidence.preference.adjudication if evidence.preference else None
    if ruling and ruling.label == "regression" and not fault and not is_overruled:
        movement, words = "regressed", f"{words}; ruled a regression in run {ruling.run_id}"
    if score_fall and movement not in ("regressed", "incomparable"):
        movement, words = "suspect", f"{words}; {score_fall}"
    elif movement == "preserved_pass" and (is_worse or winner == "candidate" or any(shifts)):
        movement = "changed_quality"
    return CaseResult(
        evidence.id, evidence.suite, evidence.risk, evidence.must_pass, evidence.tags, evidence.group,
        movement, confirmed, words, _failed_kinds(evidence.candidate) or _NONE,
        *counts, baseline, candidate,
        dropped=movement in ("regressed", "suspect") or is_worse,
        baseline_output_hash=_outputs_hash(evidence.baseline),
        candidate_output_hash=_outputs_hash(evidence.candidate),
        grades_hash=_grades_hash(tuple(map(_failed_checks, evidence.trials))),
        judge_winner=winner,
        new_faults=new_faults or _NONE,
    )  # fmt: skip


def _score_shifts(
    evidence: Evidence, metrics: Mapping[str, Metric], baseline: dict[str, float], candidate: dict[str, float]
) -> list[float]:
    """How far the checks' score and each graded metric moved. Below 0 is worse."""
    shifts = [_shift(_mean_score(evidence.baseline), _mean_score(evidence.candidate))]
    for name in baseline.keys() - BUILT_IN_METRICS:
        shifts.append(_shift(baseline[name], candidate.get(name)) * metrics[name].sign)
    return shifts


def mark_decided(results: list[CaseResult], decisions: Iterable[Decision]) -> None:
    by_case = {decision.case_id: decision.decision for decision in decisions}
    for place, result in enumerate(results):
        if result.case_id in by_case:
            result = results[place] = replace(result, decision=by_case[result.case_id])
            if result.decision == "regression" and result.movement != "incomparable":
                result.movement, result.dropped = "regressed", True


def _new_faults(evidence: Evidence) -> list[Signal]:
    """The health signals that the candidate shows, and no trial of the baseline does."""
    signals = {fault.signal for graded in evidence.candidate for fault in graded.health_faults}
    return sorted(
        signal for signal in signals if not fault_share(evidence.baseline, equivalent_signals(signal))
    )


@lru_cache(1024)
def _in_words(counts: PassCounts) -> str:
    return "baseline {} of {}, candidate {} of {}".format(*counts)


def _passes_by_declining(evidence: Evidence, metrics: Mapping[str, Metric]) -> bool:
    """Whether it passes only because a metric stopped applying. A refusal that the case asks for is a fix."""
    inapplicable = {name for graded in evidence.candidate for name in graded.inapplicable}
    had = (
        name
        for name in inapplicable
        if metrics[name].threshold is not None and evidence.scores("baseline", name)
    )
    return any(had) and not evidence.case.expectations.must_refuse


def _outputs_hash(trials: list[GradedTrial]) -> str:
    """Leaves out latency and cost, so that equal answers have equal hashes."""
    return digest([_answer(graded.output) for graded in trials])


def _answer(output: Output) -> list[object]:
    turns = [(turn.user, turn.text) for turn in output.transcript] if output.transcript else ()
    return [
        output.text,
        output.tool_calls,
        output.contexts,
        output.error,
        output.passed,
        output.scores,
        *turns,
    ]


@lru_cache(1024)
def _grades_hash(failed_checks: tuple[tuple[str, ...], ...]) -> str:
    return digest(failed_checks)


def _failed_checks(graded: GradedTrial) -> tuple[str, ...]:
    if graded.all_checks_passed or not (grade := graded.grade):
        return ()
    return tuple(check.name for check in grade.checks if not check.passed)


def _failed_kinds(trials: list[GradedTrial]) -> list[str]:
    grades = [graded.grade for graded in trials if graded.passed is False]
    return sorted({c.kind for grade in grades if grade for c in grade.checks if c.passed is False})


def _means(trials: list[GradedTrial]) -> dict[str, float]:
    values = [graded.values() for graded in trials if graded.passed is not None]
    if len(values) <= 1:
        return values[0] if values else {}
    # A value that some trial lacks is unknown for the case, never zero.
    shared = [name for name in values[0] if all(name in trial for trial in values)]
    means = {name: math.fsum(trial[name] for trial in values) / len(values) for name in shared}
    # Remembered trials have no timings, so those are the means of the others.
    if (fresh := [graded for graded in trials if not graded.is_remembered]) and len(fresh) < len(trials):
        means |= {name: mean for name, mean in _means(fresh).items() if name in ("latency_ms", "ttft_ms")}
    return means


def _mean_score(trials: list[GradedTrial]) -> float | None:
    scores = [graded.score for graded in trials if graded.score is not None]
    return sum(scores) / len(scores) if scores else None


def _shift(before: float | None, after: float | None) -> float:
    return 0.0 if before is None or after is None or math.isclose(before, after) else after - before
