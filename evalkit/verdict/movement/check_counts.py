"""Counts passes for each check too, so that a case that already fails cannot hide a new failure."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evalkit.records.trials import CheckResult
from evalkit.verdict.evidence.case_evidence import Evidence, PassCounts
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.movement.regression_test import is_total_fall, regression_status

# Where the baseline fails a case for one reason, a rare failure for another is the same flakiness.
_RARE_SHARE = 1 / 4
# What is counted: a check's name, its number among the checks of that name, and the forbidden item, if any.
_Key = tuple[str, int, str]


class CheckCounts(NamedTuple):
    counts: PassCounts
    # The kind of check that it counts, or None for the case as a whole.
    kind: str | None = None


def worst_counts(evidence: Evidence, level: float) -> CheckCounts:
    """The case's own pass counts, unless those of one check are stronger evidence of a regression."""
    whole = CheckCounts(evidence.counts())
    # Unless both sides have failed, no check can show more than the case does.
    if whole.counts.candidate_passes == whole.counts.candidate_trials:
        return whole
    if whole.counts.baseline_passes == whole.counts.baseline_trials:
        return whole

    def strength(counted: CheckCounts) -> int:
        status = regression_status(counted.counts, evidence.case.tier, level)
        if status == "worse":
            return 3
        if is_total_fall(counted.counts):
            return 2
        return 1 if status == "open" else 0

    return max([whole, *_counts_by_check(evidence)], key=strength)


def fails_more(before: GradedTrial, after: GradedTrial) -> bool:
    """Whether one failing trial is worse than another: by a further prohibition, or by more checks."""
    old, new = (
        {key: c for key, c in _failures(graded).items() if not c.is_health} for graded in (before, after)
    )
    if not old:
        return False
    return len(new) > len(old) or any(new[key].is_prohibition for key in new.keys() - old.keys())


def keeps_a_prohibition(evidence: Evidence) -> bool:
    """Whether there is something forbidden that the baseline never does, so that doing it would be new."""
    broken = {c.name for graded in evidence.baseline for c in graded.failed_checks if not c.offences}
    checks = (check for graded in evidence.baseline if graded.grade for check in graded.grade.checks)
    return any(check.binding and check.is_prohibition and check.name not in broken for check in checks)


def _counts_by_check(evidence: Evidence) -> Iterator[CheckCounts]:
    # A failure that no check explains is a person's grade, which says nothing of single checks.
    baseline, candidate = (
        [graded for graded in trials if graded.passed or graded.failed_checks]
        for trials in (evidence.baseline, evidence.candidate)
    )
    if not baseline or not candidate:
        return
    checks = {key: check for graded in candidate for key, check in _failures(graded).items()}
    before, after = (
        Counter(key for graded in side for key in _failures(graded)) for side in (baseline, candidate)
    )
    case = evidence.case
    is_trade = case.tier != "high" and after.total() / len(candidate) <= before.total() / len(baseline)
    for key, failures in after.items():
        check = checks[key]
        if not (check.is_prohibition or check.is_health):
            is_rare = failures <= _RARE_SHARE * len(candidate) and not case.must_pass
            # Below high risk, missing one fact in place of another is no new harm.
            if is_rare or is_trade:
                continue
        counts = PassCounts(
            len(baseline) - before[key], len(baseline), len(candidate) - failures, len(candidate)
        )
        yield CheckCounts(counts, check.kind)


def _failures(graded: GradedTrial) -> dict[_Key, CheckResult]:
    failures: dict[_Key, CheckResult] = {}
    seen = Counter[str]()
    if graded.grade and graded.passed is False:
        for check in graded.grade.checks:
            seen[check.name] += 1
            if check.binding and check.passed is False:
                failures |= {(check.name, seen[check.name], item): check for item in check.offences or ("",)}
    return failures
