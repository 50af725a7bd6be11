"""Whether the run can be judged at all. No decision clears these gates."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Gates
from evalkit.records.results import STOPPED_EARLY, CaseResult, GateResult
from evalkit.util.wording import counted, listing, shorten
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials
from evalkit.verdict.gates.means import has_pass_grades


def too_many_incomparable(limits: Gates, cases: int) -> bool:
    return cases > limits.invalid_pairs


def validity_gates(
    manifest: Manifest, results: Sequence[CaseResult], evidence: Mapping[str, Evidence]
) -> list[GateResult]:
    if not manifest.stopped_at_block:
        return [_invalid_pairs(manifest, results, evidence), _protects_something(results, evidence)]
    called = {case_id: case for case_id, case in evidence.items() if case.candidate}
    detail = (
        f"`fail_fast` stopped the run after {len(called):,} of {counted(len(evidence), 'case')}. "
        "If the block is waived, run it again with `--reuse` to call the rest"
    )
    results = [result for result in results if result.case_id in called]
    return [GateResult(STOPPED_EARLY, "review", detail), _invalid_pairs(manifest, results, called)]


def _invalid_pairs(
    manifest: Manifest, results: Sequence[CaseResult], evidence: Mapping[str, Evidence]
) -> GateResult:
    allowed = manifest.gates.limits.invalid_pairs
    live = [side for side in SIDES if manifest.is_live(side)]
    short = any(len(case.first(side)) < manifest.gates.repeats for case in evidence.values() for side in live)
    faults = {r.case_id: evidence[r.case_id].fault() or "" for r in results if r.movement == "incomparable"}
    detail = f"{len(results) - len(faults):,} of {counted(len(results), 'case')} scored on both sides"
    if faults:
        detail += f"; {len(faults):,} not, with {allowed:,} allowed: {listing(faults)}"
    causes = Counter(shorten(fault, 240) for fault in faults.values() if not fault.endswith(": not called"))
    detail += "".join(f". {count:,} × {cause.rstrip('.')}" for cause, count in causes.most_common(3))
    stopped = any(graded.stopped_run for graded in all_trials(evidence.values()))
    if manifest.out_of_money:
        detail = f"calls were stopped, since {manifest.out_of_money}"
        return GateResult("invalid_pairs", "invalid", detail, list(faults))
    if short or stopped:
        detail += ". The run stopped before it had all its trials; run it again to resume"
    is_valid = not (short or stopped or too_many_incomparable(manifest.gates.limits, len(faults)))
    return GateResult("invalid_pairs", "pass" if is_valid else "invalid", detail, list(faults))


def _protects_something(results: Sequence[CaseResult], evidence: Mapping[str, Evidence]) -> GateResult:
    protected = sum(result.baseline_passes > 0 and result.movement != "incomparable" for result in results)
    if protected:
        verb = "passes" if has_pass_grades(evidence) else "answers"
        detail = f"the baseline {verb} {protected:,} of {counted(len(results), 'case')}"
        if any(0 < result.baseline_passes < result.baseline_trials for result in results):
            detail += " in at least one trial"
        return GateResult("protects_something", "pass", detail)
    cause = "the baseline passes no case that could be compared" if results else "there are no cases"
    return GateResult("protects_something", "invalid", f"{cause}, so this run protects nothing")
