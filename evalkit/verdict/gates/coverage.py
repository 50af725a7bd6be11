"""Gates on cases whose pass or failure says little: those that nothing grades, and those that fail anyway."""

from evalkit.grading.health.rise import weigh_rise
from evalkit.records.results import GateResult
from evalkit.util.wording import counted, listing, p_value
from evalkit.verdict.evidence.case_evidence import all_trials
from evalkit.verdict.evidence.means import group_label
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.movement.check_counts import fails_more

FAILING_CASES = "failing_cases"
_HOW_TO_GRADE = (
    'Give each case something to check, such as "requiredFacts": ["30 days"] or a `must contain` column; '
    "list `checks` or `metrics` for all cases; or name a `judge` to compare the answers"
)


def counts_first_trials(gate_name: str) -> bool:
    return gate_name == FAILING_CASES


def cases_graded(run: ComparedRun) -> GateResult | None:
    """Health shows that an answer is not broken, but not that it is right."""
    has_any = any(graded.is_unchecked for graded in all_trials(run.evidence.values()))
    if not has_any or not (unchecked := [case for case in run.evidence.values() if case.is_unchecked]):
        return None
    detail = f"nothing grades {len(unchecked):,} of {counted(len(run.evidence), 'case')}"
    if run.manifest.gates.pairwise:
        return GateResult("cases_graded", "pass", f"{detail}; health and the judge's comparison cover them")
    high = [case.id for case in unchecked if case.tier == "high"]
    if high:
        detail += f", {len(high):,} of them of high risk ({listing(high)})"
    if not high and 2 * len(unchecked) <= len(run.evidence):
        return GateResult("cases_graded", "pass", f"{detail}; only their health was compared")
    detail += f", so a wrong answer there would go unnoticed. {_HOW_TO_GRADE}"
    return GateResult("cases_graded", "review", detail, [case.id for case in unchecked])


def failing_cases(run: ComparedRun) -> GateResult | None:
    """Looks for a broad decline among the cases whose pass rate is 0 already, and so cannot fall."""
    changes: dict[str, float] = {}
    groups = []
    for result in run.counted:
        if result.candidate_passes == result.candidate_trials:
            continue
        case = run.evidence[result.case_id]
        if case.candidate[0].passed or case.baseline[0].passed:
            continue
        before, after = case.baseline[0], case.candidate[0]
        if change := fails_more(before, after) - fails_more(after, before):
            changes[result.case_id] = change
            groups.append(group_label(result.case_id, result.group))
    rise = weigh_rise(list(changes.values()), len(run.results), groups)
    # A quarter of the false alarm rate, since most suites have too few such cases to use any of it.
    is_proven = rise.p <= run.limits.false_alarm_rate / 4
    if not is_proven and not rise.is_large:
        return None
    worse = [case_id for case_id, change in changes.items() if change > 0]
    basis = p_value(rise.p) if is_proven else "too few independent cases to rule out chance"
    detail = (
        f"of the cases that fail on both sides, {len(worse):,} got worse and {len(changes) - len(worse):,} "
        f"got better ({basis}): {listing(worse)}"
    )
    return GateResult(FAILING_CASES, "block" if is_proven else "review", detail, worse)
