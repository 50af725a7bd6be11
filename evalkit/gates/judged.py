"""Gates on what the judge found, and on what the listed metrics could not measure."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evalkit import stats
from evalkit.comparison.evidence import Evidence
from evalkit.comparison.plan import Plan
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult
from evalkit.scoring.metrics import definition_of
from evalkit.wording import counted, listing

_FAMILIES = {
    "GPT": r"gpt|\bo\d",
    "Claude": "claude",
    "Gemini": "gemini|gemma",
    "Llama": r"(?<!o)llama",
    "Mistral": "m[a-z]+tral|codestral",
    "Qwen": "qwen|qwq",
    "DeepSeek": "deepseek",
}


def pairwise(
    manifest: Manifest, results: Sequence[CaseResult], evidence: Mapping[str, Evidence]
) -> Iterator[GateResult]:
    """A judge can be wrong, so what it alone sees goes to a person."""
    judged = [result for result in results if result.judge_winner]
    if not judged:
        return
    disputed = [r.case_id for r in judged if _awaits_ruling(r, evidence[r.case_id])]
    if disputed:
        detail = f"only the judge sees a regression in {counted(len(disputed), 'high-risk case')}"
        yield GateResult("judge_regressions", "review", f"{detail}: {listing(disputed)}", disputed)
    else:
        yield GateResult(
            "judge_regressions", "pass", "the judge sees no high-risk regression that is not known"
        )

    counting = [r for r in judged if r.decision not in ("accepted", "grader-wrong")]
    wins = Counter(result.judge_winner for result in counting)
    tally = f"the candidate won {wins['candidate']:,} and lost {wins['baseline']:,} of {len(counting):,}"
    won = [[float(result.judge_winner == side) for result in counting] for side in SIDES]
    groups = [f"group {r.group}" if r.group else f"case {r.case_id}" for r in counting]
    p = stats.paired_test(won[0], won[1], groups=groups, seed=manifest.gates.seed) if counting else 1.0
    if p <= manifest.gates.limits.false_alarm_rate:
        lost = [result.case_id for result in counting if result.judge_winner == "baseline"]
        yield GateResult(
            "judge_preference", "review", f"the judge prefers the baseline beyond chance: {tally}", lost
        )
    else:
        yield GateResult(
            "judge_preference", "pass", f"the judge does not prefer the baseline beyond chance: {tally}"
        )


def _awaits_ruling(result: CaseResult, one: Evidence) -> bool:
    is_ruled = result.decision not in (None, "read") or (one.preference and one.preference.adjudication)
    return (
        one.is_disputed and result.movement not in ("regressed", "suspect", "incomparable") and not is_ruled
    )


def why_unmeasured(metric: str, manifest: Manifest, evidence: Mapping[str, Evidence]) -> str | None:
    """What to tell of a metric that has no value, or whose values say nothing."""
    trials = [graded for one in evidence.values() for graded in one.baseline + one.candidate]
    grades = [graded.grade for graded in trials if graded.grade]
    definition = definition_of(metric)
    is_brought = any(metric in graded.output.scores for graded in trials)
    if metric in manifest.evaluator.lacks and not is_brought:
        return manifest.evaluator.lacks[metric]
    if definition and (metric in manifest.evaluator.judged or not is_brought):
        passages = [found for one in evidence.values() for g in one.baseline for found in g.output.contexts]
        # The baseline would score 0 throughout, from which nothing can fall.
        if definition.about != "answer" and not any(one.text.strip() or one.id for one in passages):
            return "no output of the baseline has `contexts`"
        examined = [grade.findings for grade in grades if grade.findings and metric in grade.metrics]
        if (
            definition.need == "answer against reference"
            and examined
            and not any(one.reference for one in examined)
        ):
            return "the judge found no claim in any reference"
    if not any(metric in grade.metrics for grade in grades):
        return next((grade.inapplicable[metric] for grade in grades if metric in grade.inapplicable), None)
    return None


def plan_tests_something(
    plan: Plan, metrics: Mapping[str, Metric], results: Sequence[CaseResult], evidence: Mapping[str, Evidence]
) -> GateResult | None:
    """Where only means grade the cases, one of them must be gated, and have room to fall."""

    def can_fall(metric: Metric) -> bool:
        scores = [result.baseline[metric.name] for result in results if metric.name in result.baseline]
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
    if idle and all(one.only_metrics for one in evidence.values()):
        return GateResult("test_plan", "review", f"nothing tests this change: {listing(idle)}; add a check")
    return None


def notes(
    manifest: Manifest, plan: Plan, metrics: Mapping[str, Metric], evidence: Mapping[str, Evidence]
) -> Iterator[str]:
    if spared := [name for name in metrics if plan.spares(name)]:
        yield f"Shown and not gated, as {plan.why}: {listing(spared)}."
    if manifest.evaluator.has_llm_judge and (judge := manifest.evaluator.judge.get("model")):
        named = manifest.candidate.components.get("model")
        served = {graded.output.model for one in evidence.values() for graded in one.candidate[:1]}
        if (family := _family(judge.summary)) in map(
            _family, filter(None, [named.summary if named else None, *served])
        ):
            yield (
                f"The judge and the candidate seem to be of one model family ({family}). "
                "A judge tends to favour its own family's answers."
            )
    if reused := [i for i, one in evidence.items() if one.preference and one.preference.adjudication]:
        yield f"People have ruled on the same outputs before, and their rulings stand: {listing(reused, 20)}."


def _family(model: str) -> str:
    name = model.lower().rpartition("/")[2]
    known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, None) or re.split(r"[^a-z]", name)[0] or name
