"""Gates on single cases: regressions, wanted fixes, and drops that must be read."""

from collections.abc import Sequence

from evalkit.records.cases import Risk
from evalkit.records.health import HEALTH_PREFIX
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Gates
from evalkit.records.results import CaseResult, GateResult, Status
from evalkit.util.wording import counted, listing
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.movement.classify import only_flipped
from evalkit.verdict.movement.flips import Flips


def is_over_limit(limits: Gates, tier: Risk, regressions: int) -> bool:
    """Whether this many regressions block the release. Low-risk cases have no limit of their own."""
    if tier == "high":
        return regressions > limits.high_risk_regressions
    return tier == "medium" and regressions > limits.medium_risk_regressions


def high_risk(run: ComparedRun) -> GateResult:
    cases = [result for result in run.results if result.tier == "high"]
    allowed, noun = run.limits.high_risk_regressions, "high-risk or must-pass case"
    # Even within the limit, a high-risk failure needs a person's decision.
    return limit_regressions("high_risk_regressions", run, cases, allowed, noun, reviews_any=True)


def medium_risk(run: ComparedRun) -> GateResult:
    cases = [result for result in run.results if result.tier == "medium"]
    allowed = run.limits.medium_risk_regressions
    return limit_regressions("medium_risk_regressions", run, cases, allowed, "medium-risk case")


def limit_regressions(
    name: str,
    run: ComparedRun,
    cases: Sequence[CaseResult],
    allowed: int,
    noun: str,
    where: str = "",
    reviews_any: bool = False,
) -> GateResult:
    """Blocks if more of the cases regressed than are allowed, and gives `review` if more may have."""
    counting = [result for result in cases if not result.waived]
    regressed = [result for result in counting if result.movement == "regressed"]
    doubtful = [result for result in counting if result.movement == "suspect"]
    # An error in a later trial does not wipe out the failure that was seen before it.
    doubtful += [
        result
        for result in counting
        if result.movement == "incomparable"
        and (
            reviews_any
            or not allowed
            or (result.baseline_passes and result.candidate_passes < result.candidate_trials)
        )
    ]
    flipped = [result for result in regressed if only_flipped(result, run.evidence[result.case_id])]
    # Where both sides can be called, re-runs settle a flip, unless the user has chosen to take it as it is.
    is_recorded = not all(map(run.manifest.is_live, SIDES))
    flips = Flips.of(run.results, run.limits.false_alarm_rate) if flipped and is_recorded else None
    may_be_noise = flipped if flips and not flips.exceed_noise(cases) else []

    def distinct(results: Sequence[CaseResult]) -> int:
        return len({run.copies.get(result.case_id, result.case_id) for result in results})

    status = _status(
        block=distinct(regressed) - distinct(may_be_noise) > allowed,
        review=distinct([*regressed, *doubtful]) > (0 if reviews_any else allowed),
    )
    among = counted(len(cases), noun) + where
    detail = f"{len(regressed):,} of {among} regressed, with {allowed or 'none'} allowed"
    if regressed:
        detail += f": {_with_signals(regressed)}"
    if copies := len(regressed) - distinct(regressed):
        detail += f"; {counted(copies, 'duplicate')} not counted"
    if doubtful:
        detail += f"; {len(doubtful):,} could not be cleared: {_with_signals(doubtful)}"
    if waived := len(cases) - len(counting):
        detail += f"; {waived:,} waived"
    if flips and may_be_noise and status == "review":
        sign = (
            f"{counted(flips.rises, 'case')} flipped the other way" if flips.rises else "the baseline varies"
        )
        detail += (
            f". This may be noise, since {sign}. Run these again on both sides: {_with_signals(flipped)}"
        )
    return GateResult(name, status, detail, [result.case_id for result in (*regressed, *doubtful)])


def _status(block: bool, review: bool) -> Status:
    if block:
        return "block"
    return "review" if review else "pass"


def _with_signals(results: Sequence[CaseResult]) -> str:
    names = []
    for result in results:
        signals = [kind for kind in result.failed_checks if kind.startswith(HEALTH_PREFIX)]
        names.append(f"{result.case_id} ({', '.join(signals)})" if signals else result.case_id)
    return listing(names)


def improvement_floor(manifest: Manifest, results: Sequence[CaseResult]) -> GateResult | None:
    limits = manifest.gates.limits
    if not limits.must_fix and not limits.min_fixed:
        return None
    # Where both sides can run again a fix must be confirmed; elsewhere it must hold in every trial there is.
    needs_proof = bool(manifest.gates.confirm) and all(map(manifest.is_live, SIDES))
    reruns_allowed = bool(manifest.gates.confirm) and manifest.is_live("candidate")

    def is_sure(result: CaseResult) -> bool:
        proven = result.confirmed or not (needs_proof or (reruns_allowed and result.candidate_trials == 1))
        return proven or result.decision == "grader-wrong"

    fixed = [result for result in results if result.movement == "fixed"]
    sure = {result.case_id for result in fixed if is_sure(result)}
    # A named case that the baseline passes too, as after the fix is merged, only has to keep passing.
    passing = {r.case_id for r in results if r.movement in ("preserved_pass", "changed_quality") or r.waived}
    unproven = {r.case_id for r in results if r.candidate_passes == r.candidate_trials} - sure - passing
    lacking = [case_id for case_id in limits.must_fix if case_id not in sure | passing]
    parts = []
    if limits.min_fixed:
        parts.append(f"{counted(len(sure), 'case')} fixed, with at least {limits.min_fixed:,} wanted")
        if len(sure) < min(len(fixed), limits.min_fixed):
            parts.append(f"{len(fixed) - len(sure):,} more may be luck")
    if limits.must_fix:
        wanted = len(limits.must_fix)
        named = f"{wanted - len(lacking):,} of {counted(wanted, 'named case')} fixed"
        parts.append(named + (f", but not {listing(lacking)}" if lacking else ""))
    missed = len(fixed) < limits.min_fixed or not unproven.issuperset(lacking)
    status = _status(block=missed, review=bool(lacking) or len(sure) < limits.min_fixed)
    return GateResult("improvement_floor", status, "; ".join(parts), lacking)


def dropped_cases_read(limits: Gates, results: Sequence[CaseResult]) -> GateResult | None:
    if not limits.read_dropped_cases:
        return None
    dropped = [result for result in results if result.dropped]
    unread = [result.case_id for result in dropped if not result.decision]
    read = len(dropped) - len(unread)
    detail = f"{read:,} of {counted(len(dropped), 'case')} whose score dropped have been read"
    if unread:
        return GateResult(
            "read_dropped_cases", "review", f"{detail}; still to read: {listing(unread)}", unread
        )
    return GateResult("read_dropped_cases", "pass", detail)
