"""Whether the two sides make a comparison that could catch anything. A person can accept these gates."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean

from evalkit.records.manifest import ApprovedScore, Manifest
from evalkit.records.outputs import SIDES, Output
from evalkit.records.results import BUILT_IN_METRICS, CaseResult, GateResult
from evalkit.util.encoding import to_json
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.gates.compared_run import ComparedRun

# A hard suite may be passed at 30 or 40%. Below a fifth, a broken set-up is the likelier cause.
LEAST_PASS_RATE = 0.2
# "Far less" than at the approval: a fifth of the passes are gone, and more than chance would take.
MOST_PASSES_LOST = 0.2
# A word marks a side if it sets that side's answer apart in nearly all the pairs that differ.
SHARE_OF_PAIRS_MARKED = 0.8
_SELF_COMPARISON = (
    "To compare a system with itself on purpose, set `allow_self_comparison: true`, or give `evalkit compare`"
    " the option --allow-self-comparison"
)


def side_gates(run: ComparedRun) -> Iterator[GateResult]:
    if reason := run.manifest.same_sides or _one_served_model(run.manifest, list(run.evidence.values())):
        advice = f"Name the released system as the baseline, or keep its files in git. {_SELF_COMPARISON}"
        yield GateResult("sides_differ", "review", f"{reason}, so no change was tested. {advice}")
    for gate, doubt in run.manifest.set_up_doubts.items():
        yield GateResult(gate, "review", doubt)
    if run.manifest.result_gaps:
        advice = "Compare complete results, or grade these with --cases FILE"
        yield GateResult("results_complete", "review", f"{'; '.join(run.manifest.result_gaps)}. {advice}")
    compared = [r for r in run.results if r.movement != "incomparable" and "pass_rate" in r.baseline]
    # A baseline that passes nothing makes the run invalid.
    if any(result.baseline_passes for result in compared):
        if weaknesses := list(_weaknesses(compared, run.manifest.approved_score)):
            advice = "The candidate cannot regress on a case that the baseline fails, so check its set-up"
            yield GateResult(
                "baseline_works", "review", f"the baseline {', and '.join(weaknesses)}. {advice}"
            )
        yield from _baseline_files(run.manifest, compared)


def _weaknesses(results: Sequence[CaseResult], approved: ApprovedScore | None) -> Iterator[str]:
    rate = fmean(result.baseline["pass_rate"] for result in results)
    if round(rate, 9) < LEAST_PASS_RATE:
        yield f"passes only {rate:.1%} of {counted(len(results), 'case')}"
    high = [result for result in results if result.tier == "high"]
    if high and not any(result.baseline_passes for result in high):
        yield f"fails every high-risk case ({listing(result.case_id for result in high)})"
    if approved is None:
        return
    when = f"in the run {approved.run}" if approved.run else "when it was approved"
    failing = {result.case_id for result in high if result.movement == "still_failing"}
    if lost := [case_id for case_id in approved.must_still_pass if case_id in failing]:
        yield f"fails high-risk cases that it passed {when} ({listing(lost)})"
    other_cases = set(approved.other_cases)
    if rates := [result.baseline["pass_rate"] for result in results if result.case_id not in other_cases]:
        now, then = fmean(rates), approved.pass_rate
        pooled = (now + then) / 2
        standard_error = sqrt(2 * pooled * (1 - pooled) / len(rates))
        if then - now > max(MOST_PASSES_LOST * then, 2 * standard_error):
            yield f"passes {now:.0%} of the cases that it passed {then:.0%} of {when}"


def _baseline_files(manifest: Manifest, results: Sequence[CaseResult]) -> Iterator[GateResult]:
    """A baseline with the wrong files can hide a regression only in a case that it fails, or in a score."""
    failing = [result.case_id for result in results if result.movement == "still_failing"]
    has_scores = any(result.baseline.keys() - BUILT_IN_METRICS for result in results)
    if manifest.baseline_doubts and (failing or has_scores):
        hidden = f"in {listing(failing)}, which both sides fail" if failing else "in the scores"
        detail = f"the baseline may hide a regression {hidden}. {' '.join(manifest.baseline_doubts)}"
        yield GateResult("baseline_files", "review", detail.removesuffix("."), failing)


def _one_served_model(manifest: Manifest, evidence: Sequence[Evidence]) -> str | None:
    if not manifest.only_model_differs:
        return None
    outputs = (graded.output for case in evidence for graded in case.trials)
    served = {output.model for output in outputs if output.model}
    if len(served) != 1 or _answers_plainly_differ(evidence):
        return None
    return f"the server reports the model {served.pop()!r} for both names, and nothing else differs"


def _answers_plainly_differ(evidence: Sequence[Evidence]) -> bool:
    """Whether they differ in a way that one model's sampling would not explain."""
    steady_differences = unsteady = 0
    pairs: list[tuple[str, str]] = []
    for case in evidence:
        before, after = ([_answer(g.output) for g in case.side(side) if not g.output.error] for side in SIDES)
        if not (before and after):
            continue
        if len(set(before)) > 1 or len(set(after)) > 1:
            unsteady += 1
        elif before[0] != after[0] and len(before) + len(after) > 2:
            steady_differences += 1
        if before[0] != after[0]:
            pairs.append((before[0], after[0]))
    return steady_differences > unsteady or _has_word_that_marks_a_side(pairs)


def _has_word_that_marks_a_side(pairs: Sequence[tuple[str, str]]) -> bool:
    lean = Counter[str]()
    for pair in pairs:
        before, after = (set(re.findall(r"\w+", answer)) for answer in pair)
        lean.update(after - before)
        lean.subtract(before - after)
    strongest = max(map(abs, lean.values()), default=0)
    # A sign test, allowing for the number of words that had the chance.
    return strongest >= SHARE_OF_PAIRS_MARKED * len(pairs) and 0 < len(lean) * 0.5**strongest <= 0.25


def _answer(output: Output) -> str:
    return f"{output.text or ''} {to_json(output.tool_calls)}"
