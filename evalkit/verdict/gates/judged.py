"""Gates on what the judge found, and on what the listed metrics could not measure.

`judge_ungraded` looks at the cases that nothing else grades. It gives `review` if the candidate:

- has more serious losses than serious wins, by a tenth of the cases or beyond chance;
- has three or more serious losses, and they are a third of the cases or it has no serious win;
- loses half of the cases, and at least three, and wins none.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from evalkit import stats
from evalkit.grading.metrics.definitions import definition_of
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials
from evalkit.verdict.evidence.means import group_label
from evalkit.verdict.evidence.test_plan import TestPlan
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.movement.rewording import missing_facts

_FAMILIES = {
    "GPT": r"gpt|\bo\d",
    "Claude": "claude",
    "Gemini": "gemini|gemma",
    "Llama": r"(?<!o)llama",
    "Mistral": "m[a-z]+tral|codestral",
    "Qwen": "qwen|qwq",
    "DeepSeek": "deepseek",
}
# One more than the medium-risk regressions that are allowed by default. If the candidate is as good as the
# baseline, this many losses and no win happen in at most one release in twenty.
_UNANSWERED_LOSSES = 3
# Shares of the cases that nothing grades: serious losses beyond the wins, and whatever the wins.
_NET_LOSS, _LARGE_LOSS = 1 / 10, 1 / 3
_HOW_TO_CONFIRM = (
    "If the judge is right, decide `grader-wrong`, or list the wording as an alternative in requiredFacts"
)


def pairwise(run: ComparedRun) -> Iterator[GateResult]:
    """A judge can be wrong, so what it alone sees goes to a person."""
    judged = [result for result in run.results if result.judge_winner]
    if not judged:
        return
    disputed = [r.case_id for r in judged if r.tier == "high" and _awaits_ruling(r, run.evidence[r.case_id])]
    if disputed:
        detail = f"only the judge sees a regression in {counted(len(disputed), 'high-risk case')}"
        yield GateResult("judge_regressions", "review", f"{detail}: {listing(disputed)}", disputed)
    else:
        yield GateResult(
            "judge_regressions", "pass", "the judge sees no high-risk regression that is not known"
        )

    if unchecked := [r for r in run.results if run.evidence[r.case_id].is_unchecked]:
        yield _unchecked_cases(run, unchecked)

    counting = [r for r in judged if not _is_cleared(r, run.evidence[r.case_id])]
    wins = Counter(result.judge_winner for result in counting)
    tally = f"the candidate won {wins['candidate']:,} and lost {wins['baseline']:,} of {len(counting):,}"
    if _loses_beyond_chance(run.manifest, counting):
        lost = [result.case_id for result in counting if result.judge_winner == "baseline"]
        yield GateResult(
            "judge_preference", "review", f"the judge prefers the baseline beyond chance: {tally}", lost
        )
    else:
        yield GateResult(
            "judge_preference", "pass", f"the judge does not prefer the baseline beyond chance: {tally}"
        )


def _unchecked_cases(run: ComparedRun, results: Sequence[CaseResult]) -> GateResult:
    """Where nothing else grades a case, the serious losses that the judge finds count as regressions."""
    counting = [r for r in results if r.judge_winner and not _is_cleared(r, run.evidence[r.case_id])]
    serious = [
        r for r in counting if (p := run.evidence[r.case_id].preference) and (p.regressed or p.improved)
    ]
    lost = [result.case_id for result in serious if result.judge_winner == "baseline"]
    won, total = len(serious) - len(lost), len(results)
    tally = f"of {counted(total, 'case')} that nothing else grades"
    detail = f"{tally}, the judge finds {len(lost):,} seriously worse and {won:,} seriously better"
    if (
        len(lost) - won >= _NET_LOSS * total
        or (len(lost) >= _UNANSWERED_LOSSES and (not won or len(lost) >= _LARGE_LOSS * total))
        or _loses_beyond_chance(run.manifest, serious)
    ):
        return GateResult("judge_ungraded", "review", f"{detail}: {listing(lost)}", lost)
    # In a small suite, even losing every pair is not beyond chance.
    behind = [result.case_id for result in counting if result.judge_winner == "baseline"]
    is_ever_ahead = any(result.judge_winner == "candidate" for result in counting)
    if len(behind) >= max(_UNANSWERED_LOSSES, total / 2) and not is_ever_ahead:
        detail = f"{tally}, the judge finds {len(behind):,} worse and none better: {listing(behind)}"
        return GateResult("judge_ungraded", "review", detail, behind)
    return GateResult("judge_ungraded", "pass", f"{detail}: {listing(lost)}" if lost else detail)


def _loses_beyond_chance(manifest: Manifest, results: Sequence[CaseResult]) -> bool:
    if not results:
        return False
    won = [[float(result.judge_winner == side) for result in results] for side in SIDES]
    groups = [group_label(result.case_id, result.group) for result in results]
    p = stats.paired_test(won[0], won[1], groups=groups, seed=manifest.gates.seed)
    return p <= manifest.gates.limits.false_alarm_rate


def _is_cleared(result: CaseResult, evidence: Evidence) -> bool:
    """By a decision in this run, or else by a ruling on the same answers in an earlier one."""
    label = result.decision
    if label in (None, "read") and evidence.preference and evidence.preference.adjudication:
        label = evidence.preference.adjudication.label
    return label in ("accepted", "grader-wrong")


def flag_rewordings(
    gates: Sequence[GateResult], results: list[CaseResult], evidence: Mapping[str, Evidence]
) -> list[GateResult]:
    """Says where the judge takes a regression for a rewording. No status changes."""
    flagged = set()
    for place, result in enumerate(results):
        if result.failed_checks and any(graded.is_reworded for graded in evidence[result.case_id].candidate):
            missing = missing_facts(result, evidence[result.case_id])
            if missing and missing.grade.reworded:
                flagged.add(result.case_id)
                where = f"in other words in the candidate's trial {missing.number}"
                words = f"{result.evidence}; the judge finds what is required {where}. {_HOW_TO_CONFIRM}"
                results[place] = replace(result, evidence=words)

    def with_flags(gate: GateResult) -> GateResult:
        named = [case_id for case_id in gate.cases if case_id in flagged]
        if gate.status == "pass" or not named:
            return gate
        found = f"the judge finds what is required in other words in {listing(named)}"
        return replace(gate, detail=f"{gate.detail}; {found}. {_HOW_TO_CONFIRM}")

    return list(map(with_flags, gates))


def _awaits_ruling(result: CaseResult, case: Evidence) -> bool:
    is_ruled = result.decision not in (None, "read") or (case.preference and case.preference.adjudication)
    return (
        case.is_disputed and result.movement not in ("regressed", "suspect", "incomparable") and not is_ruled
    )


def why_unmeasured(metric: str, manifest: Manifest, evidence: Mapping[str, Evidence]) -> str | None:
    """Why a metric has no values, or only meaningless ones. None if it was measured."""
    trials = list(all_trials(evidence.values()))
    scored = [graded for graded in trials if graded.metrics and metric in graded.metrics]
    listed = {known.name: known for known in manifest.gates.metrics}
    definition = definition_of(listed.get(metric, Metric(metric)))
    is_brought = any(graded.has_outside_grade and metric in graded.output.scores for graded in trials)
    if metric in manifest.evaluator.lacks and not is_brought:
        return manifest.evaluator.lacks[metric]
    if definition and (metric in manifest.evaluator.judged or not is_brought):
        passages = (found for case in evidence.values() for g in case.baseline for found in g.output.contexts)
        # The baseline would score 0 throughout, from which nothing can fall.
        if definition.about != "answer" and not any(
            passage.text.strip() or passage.id for passage in passages
        ):
            return "no output of the baseline has `contexts`"
        examined = [graded for graded in scored if graded.is_judged]
        if (
            definition.step == "answer against reference"
            and examined
            and not any((grade := g.grade) and grade.findings and grade.findings.reference for g in examined)
        ):
            return "the judge found no claim in any reference"
    excused = (graded.grade for graded in trials if metric in graded.inapplicable)
    return None if scored else next((grade.inapplicable[metric] for grade in excused if grade), None)


def plan_tests_something(
    run: ComparedRun, plan: TestPlan, metrics: Mapping[str, Metric]
) -> GateResult | None:
    """Where only means grade the cases, one of them must be gated, and have room to fall."""

    def can_fall(metric: Metric) -> bool:
        scores = [result.baseline[metric.name] for result in run.results if metric.name in result.baseline]
        return metric.gated and (metric.sign < 0 or any(scores) or not scores)

    if any(metric.threshold is not None or can_fall(metric) for metric in metrics.values()):
        return None
    idle = [
        f"{name} is not gated, as {plan.why}"
        if plan.spares(name)
        else f"the baseline's {name} is 0 in every case"
        for name, metric in metrics.items()
        if metric.gated or plan.spares(name)
    ]
    if idle and all(case.only_metrics for case in run.evidence.values()):
        return GateResult("test_plan", "review", f"nothing tests this change: {listing(idle)}; add a check")
    return None


def notes(run: ComparedRun, plan: TestPlan, metrics: Mapping[str, Metric]) -> Iterator[str]:
    if spared := [name for name in metrics if plan.spares(name)]:
        yield f"Shown and not gated, as {plan.why}: {listing(spared)}."
    if run.manifest.evaluator.has_llm_judge and (judge := run.manifest.evaluator.judge.get("model")):
        named = run.manifest.candidate.components.get("model")
        models = {graded.output.model for case in run.evidence.values() for graded in case.candidate[:1]}
        if named:
            models.add(named.summary)
        family = _family(judge.summary)
        if any(_family(model) == family for model in models if model):
            yield (
                f"The judge and the candidate seem to be of one model family ({family}). "
                "A judge tends to favour its own family's answers."
            )
    if reused := [i for i, case in run.evidence.items() if case.preference and case.preference.adjudication]:
        yield f"People have ruled on the same outputs before, and their rulings stand: {listing(reused, 20)}."


def _family(model: str) -> str:
    name = model.lower().rpartition("/")[2]
    known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, None) or re.split(r"[^a-z]", name)[0] or name
