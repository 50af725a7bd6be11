"""Which trials a case needs next, given the evidence so far."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from evalkit.records.cases import Risk
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Metric
from evalkit.verdict.evidence.case_evidence import Evidence, PassCounts
from evalkit.verdict.movement.check_counts import keeps_a_prohibition, worst_counts
from evalkit.verdict.movement.regression_test import is_total_fall, regression_status
from evalkit.verdict.movement.score_falls import is_in_doubt

# benchmarks/verdict.py measures the error rates and calls that these constants give (see docs/gates.md).
# Candidate trials that a high-risk case must pass: always, and when the release is not blocked.
PROBES, SPARE_PROBES = 4, 5
# Trials a side after which an open case stays a suspect.
MOST_TRIALS: dict[Risk, int] = {"high": 40, "medium": 20, "low": 12}
# With one side recorded, more trials of the other soon add no evidence.
MOST_ONE_SIDED_TRIALS = 8
# Trials a side for a high-risk case whose score fell.
SCORE_TRIALS = 8
# Baseline failures that show a case to be lost since an earlier run. A case that is only flaky passes six
# trials there and then fails seven here at most once in 7,000 times.
LOST_CASE_TRIALS = 6
# Trials a side for a case where a metric applies to one side more often than to the other.
DECLINING_TRIALS = 3
# A high-risk failure this rare is settled, if at all, by seeing the baseline fail too.
RARE_FROM, RARE_SHARE, MOST_BASELINE_TRIALS = 12, 1 / 10, 80
# From this many trials on, several pairs go at once, so that one undecided case does not hold up the run.
STRIDE_FROM = 8


class RerunRequest(NamedTuple):
    """How many more trials a case needs on each side."""

    baseline: int
    candidate: int
    # Whether the verdict may depend on it. Other requests only get spare calls.
    essential: bool = True
    # Whether it looks for a failure that no trial has shown yet.
    is_probe: bool = False


@dataclass(frozen=True)
class RerunRules:
    live: Collection[Side]
    levels: dict[Risk, float]
    metrics: Iterable[Metric]
    must_fix: Collection[str]
    # Cases that the baseline passed in an earlier run.
    passed_before: Collection[str] = ()

    def next_request(self, evidence: Evidence, fixes_wanted: bool) -> RerunRequest | None:
        case, level = evidence.case, self.levels[evidence.case.tier]
        counts = worst_counts(evidence, level).counts
        status = regression_status(counts, case.tier, level)
        must_fix = case.id in self.must_fix
        if status == "worse":
            return None
        if status == "open":
            if case.tier == "high" and "baseline" in self.live and _is_rare_failure(counts):
                return _more_baseline_trials(counts)
            return self._more_pairs(counts, MOST_TRIALS[case.tier], essential=case.tier != "low" or must_fix)
        if (fixes_wanted or must_fix) and regression_status(counts.mirrored(), case.tier, level) == "open":
            return self._more_pairs(counts, MOST_TRIALS["medium"], essential=True)
        may_decline = any(_may_decline_by_chance(evidence, metric) for metric in self.metrics)
        if may_decline and (request := self._towards(DECLINING_TRIALS, evidence)):
            return request
        if (case.tier == "high" or must_fix) and (probe := self._probe(evidence, counts)):
            return probe._replace(is_probe=True)
        return None

    def _more_pairs(self, counts: PassCounts, most: int, essential: bool) -> RerunRequest | None:
        baseline, candidate = counts.baseline_trials, counts.candidate_trials
        if len(self.live) == 1:
            own, recorded = (baseline, candidate) if "baseline" in self.live else (candidate, baseline)
            # Against one recorded trial, more trials add nothing once the live side's have varied.
            if recorded == 1 and not (is_total_fall(counts) or is_total_fall(counts.mirrored())):
                return None
            enough = own >= min(most, max(MOST_ONE_SIDED_TRIALS, 3 * recorded))
            return None if enough else self._on_live_sides(1, 1, essential)
        if baseline != candidate:
            # The side that is behind catches up first: one baseline failure often settles the case.
            if min(baseline, candidate) >= most:
                return None
            return RerunRequest(1, 0, essential) if baseline < candidate else RerunRequest(0, 1, essential)
        pairs = min(baseline // 4 if baseline >= STRIDE_FROM else 1, most - baseline)
        return RerunRequest(pairs, pairs, essential) if pairs > 0 else None

    def _probe(self, evidence: Evidence, counts: PassCounts) -> RerunRequest | None:
        """Looks for a fall that the first trials may have missed by luck."""
        score_fell = any(is_in_doubt(evidence, metric) for metric in self.metrics)
        if score_fell and (request := self._towards(SCORE_TRIALS, evidence)):
            return request
        never_passed = counts.baseline_passes == counts.candidate_passes == 0
        enough = LOST_CASE_TRIALS if evidence.case.id in self.passed_before else 2
        if never_passed and counts.baseline_trials < enough and "baseline" in self.live:
            return RerunRequest(1, 0)
        passing = counts.baseline_passes > 0 and counts.candidate_passes == counts.candidate_trials
        if counts.candidate_trials < SPARE_PROBES and (passing or keeps_a_prohibition(evidence)):
            return self._on_live_sides(0, 1, essential=counts.candidate_trials < PROBES)
        return None

    def _towards(self, trials: int, evidence: Evidence) -> RerunRequest | None:
        """One more trial on each side that has fewer than this."""
        baseline, candidate = (1 if len(evidence.side(side)) < trials else 0 for side in SIDES)
        return self._on_live_sides(baseline, candidate)

    def _on_live_sides(self, baseline: int, candidate: int, essential: bool = True) -> RerunRequest | None:
        if "baseline" not in self.live:
            baseline = 0
        if "candidate" not in self.live:
            candidate = 0
        return RerunRequest(baseline, candidate, essential) if baseline or candidate else None


def _may_decline_by_chance(evidence: Evidence, metric: Metric) -> bool:
    matters = metric.gated or metric.threshold is not None
    return matters and evidence.does_not_apply(metric.name) and evidence.scored_less_often(metric.name) != 0


def _is_rare_failure(counts: PassCounts) -> bool:
    trials = counts.candidate_trials
    return trials >= RARE_FROM and trials - counts.candidate_passes <= RARE_SHARE * trials


def _more_baseline_trials(counts: PassCounts) -> RerunRequest | None:
    more = min(max(counts.baseline_trials // 4, 1), MOST_BASELINE_TRIALS - counts.baseline_trials)
    return RerunRequest(more, 0) if more > 0 else None
