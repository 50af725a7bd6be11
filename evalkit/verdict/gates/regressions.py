"""Gates on single cases: regressions, wanted fixes, and drops that must be read."""

from collections.abc import Sequence

from evalkit.records.cases import Risk
from evalkit.records.health import HEALTH_PREFIX
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Gates
from evalkit.records.results import CaseResult, GateResult, Status
from evalkit.util.wording import counted, listing


def is_over_limit(limits: Gates, tier: Risk, regressions: int) -> bool:
    """Whether this many regressions block the release. Low-risk cases have no limit of their own."""
    if tier == "high":
        return regressions > limits.high_risk_regressions
    return tier == "medium" and regressions > limits.medium_risk_regressions


def high_risk(limits: Gates, results: Sequence[CaseResult]) -> GateResult:
    cases = [result for result in results if result.tier == "high"]
    regressed, doubtful = _ids(cases, "regressed"), _ids(cases, "suspect") + _ids(cases, "incomparable")
    # Even within the limit, a high-risk failure needs a person's decision.
    status = _status(block=is_over_limit(limits, "high", len(regressed)), review=bool(regressed or doubtful))
    detail = _tally("high-risk or must-pass case", cases, regressed, doubtful, limits.high_risk_regressions)
    return GateResult("high_risk_regressions", status, detail, regressed + doubtful)


def medium_risk(limits: Gates, results: Sequence[CaseResult]) -> GateResult:
    cases = [result for result in results if result.tier == "medium"]
    # An error in a later trial does not wipe out the failure that was seen before it.
    interrupted = [r for r in cases if r.baseline_passes and r.candidate_passes < r.candidate_trials]
    regressed, doubtful = _ids(cases, "regressed"), _ids(cases, "suspect") + _ids(interrupted, "incomparable")
    status = _status(
        block=is_over_limit(limits, "medium", len(regressed)),
        review=is_over_limit(limits, "medium", len(regressed) + len(doubtful)),
    )
    detail = _tally("medium-risk case", cases, regressed, doubtful, limits.medium_risk_regressions)
    return GateResult("medium_risk_regressions", status, detail, regressed + doubtful)


def _status(block: bool, review: bool) -> Status:
    if block:
        return "block"
    return "review" if review else "pass"


def _ids(results: Sequence[CaseResult], movement: str) -> list[str]:
    return [result.case_id for result in results if result.movement == movement and not result.waived]


def _tally(
    noun: str, cases: Sequence[CaseResult], regressed: list[str], doubtful: list[str], allowed: int
) -> str:
    failed = {case.case_id: case.failed_checks for case in cases}

    def with_signals(case_id: str) -> str:
        signals = [kind for kind in failed[case_id] if kind.startswith(HEALTH_PREFIX)]
        return f"{case_id} ({', '.join(signals)})" if signals else case_id

    detail = f"{len(regressed):,} of {counted(len(cases), noun)} regressed, with {allowed or 'none'} allowed"
    if regressed:
        detail += f": {listing(map(with_signals, regressed))}"
    if doubtful:
        detail += f"; {len(doubtful):,} could not be cleared: {listing(map(with_signals, doubtful))}"
    if waived := sum(case.waived for case in cases):
        detail += f"; {waived:,} waived"
    return detail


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
