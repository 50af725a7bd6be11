"""Counts passes for each check too, so that a case that already fails cannot hide a new failure.

A case that fails on both sides still regresses if it breaks a prohibition that the baseline kept (a forbidden
phrase or tool, a missing refusal, or a `not-` check), or if it fails a further check in more than a quarter
of its trials. Below high risk, failing one requirement in place of another does not count.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalkit.records.health import health_name
from evalkit.records.trials import CheckResult
from evalkit.stats.rate_model import PassCounts
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.cross_checks import LEAKS
from evalkit.verdict.evidence.graded_trial import GradedTrial

# Where the baseline fails a case for one reason, a rare failure for another is the same flakiness.
_RARE_SHARE = 1 / 4
_LEAK_KINDS = frozenset(map(health_name, LEAKS))
# What is counted: a check's name, its number among the checks of that name, and the forbidden item, if any.
_Key = tuple[str, int, str]


class CheckCounts(NamedTuple):
    counts: PassCounts
    # Without the baseline's remembered trials.
    fresh: PassCounts
    # Whether a failure is excused only if the baseline has failed in the same way.
    is_strict: bool
    # The kind of check that it counts, or None for the case as a whole.
    kind: str | None = None


def counts_to_test(evidence: Evidence) -> Iterator[CheckCounts]:
    """The case's own pass counts, then those of each check that may show more."""
    counts = fresh = evidence.counts()
    if remembered := [graded.passed for graded in evidence.baseline if graded.is_remembered]:
        passes, trials = (
            counts.baseline_passes - remembered.count(True),
            counts.baseline_trials - len(remembered),
        )
        fresh = counts._replace(baseline_passes=passes, baseline_trials=trials)
    yield CheckCounts(counts, fresh, evidence.must_pass)
    if counts.candidate_passes < counts.candidate_trials:
        yield from _counts_by_check(evidence)


def fails_more(before: GradedTrial, after: GradedTrial) -> bool:
    """Whether one failing trial is worse than another: by a further prohibition, or by more checks."""
    if before.passed is not False:
        return False
    old, new = (
        {key: c for key, c in _failures(graded).items() if not c.is_health} for graded in (before, after)
    )
    if not old:
        return False
    return len(new) > len(old) or any(new[key].is_prohibition for key in new.keys() - old.keys())


def keeps_a_prohibition(evidence: Evidence) -> bool:
    """Whether there is something forbidden that the baseline never does, so that doing it would be new."""
    broken = {c.name for graded in evidence.baseline for c in graded.failed_checks if not c.offences}
    checks = (check for graded in evidence.baseline if (grade := graded.grade) for check in grade.checks)
    return any(check.binding and check.is_prohibition and check.name not in broken for check in checks)


def _counts_by_check(evidence: Evidence) -> Iterator[CheckCounts]:
    # A failure that no check explains is a person's grade, which says nothing of single checks.
    baseline, candidate = (
        [graded for graded in trials if graded.passed or graded.failed_checks]
        for trials in (evidence.baseline, evidence.candidate)
    )
    if not baseline or not candidate:
        return
    fresh = [graded for graded in baseline if not graded.is_remembered]
    checks = {key: check for graded in candidate for key, check in _failures(graded).items()}
    before, before_fresh, after = map(_count_failures, (baseline, fresh, candidate))
    must_pass, is_high = evidence.must_pass, evidence.tier == "high"
    is_trade = not is_high and after.total() / len(candidate) <= before.total() / len(baseline)
    for key, failures in after.items():
        check = checks[key]
        if not (check.is_prohibition or check.is_health):
            is_rare = failures <= _RARE_SHARE * len(candidate) and not must_pass
            # Below high risk, missing one fact in place of another is no new harm.
            if is_rare or is_trade:
                continue
        of_candidate = len(candidate) - failures, len(candidate)
        yield CheckCounts(
            PassCounts(len(baseline) - before[key], len(baseline), *of_candidate),
            PassCounts(len(fresh) - before_fresh[key], len(fresh), *of_candidate),
            must_pass or check.kind in _LEAK_KINDS or (is_high and check.is_prohibition),
            check.kind,
        )


def _count_failures(trials: Sequence[GradedTrial]) -> Counter[_Key]:
    return Counter(key for graded in trials for key in _failures(graded))


def _failures(graded: GradedTrial) -> dict[_Key, CheckResult]:
    failures: dict[_Key, CheckResult] = {}
    seen = Counter[str]()
    if graded.passed is False and (grade := graded.grade):
        for check in grade.checks:
            seen[check.name] += 1
            if check.binding and check.passed is False:
                failures |= {(check.name, seen[check.name], item): check for item in check.offences or ("",)}
    return failures
