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
    # Both sides would score 0 throughout, and so seem to hold.
    needs_passages = (
        definition
        and definition.about != "answer"
        and (metric in manifest.evaluator.judged or not is_brought)
    )
    if needs_passages and not any(graded.output.contexts for graded in trials):
        return "no output has `contexts`"
    if not any(metric in grade.metrics for grade in grades):
        return next((grade.inapplicable[metric] for grade in grades if metric in grade.inapplicable), None)
    return None


def plan_tests_something(
    plan: Plan, metrics: Mapping[str, Metric], evidence: Mapping[str, Evidence]
) -> GateResult | None:
    spared = [name for name in metrics if plan.spares(name)]
    is_tested = any(metric.gated or metric.threshold is not None for metric in metrics.values())
    if not spared or is_tested or not all(one.only_metrics for one in evidence.values()):
        return None
    detail = f"only {listing(spared)} would grade this change, and {plan.why}; add a check on the answers"
    return GateResult("test_plan", "review", detail)


def notes(
    manifest: Manifest, plan: Plan, metrics: Mapping[str, Metric], evidence: Mapping[str, Evidence]
) -> Iterator[str]:
    if spared := [name for name in metrics if plan.spares(name)]:
        firsts = (
            (one.baseline[0], one.candidate[0]) for one in evidence.values() if one.baseline and one.candidate
        )
        moved = sum(before.output.contexts != after.output.contexts for before, after in firsts)
        doubt = (
            f" Yet the passages differ in {counted(moved, 'case')}: check that declaration." if moved else ""
        )
        yield f"Shown and not gated, as {plan.why}: {listing(spared)}.{doubt}"
    if "prompts" in manifest.evaluator.judge and (judge := manifest.evaluator.judge.get("model")):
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
