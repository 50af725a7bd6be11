"""Which trials a case needs next, given the evidence so far.

The next call goes to the side on which an unchanged and a regressed case would differ most. Three rules
override the model:

1. A high-risk case that passes gets five candidate trials, and a sixth from spare calls. One that now fails
   half the time slips through once in 32 or 64 releases.
2. A high-risk failure is noise only if the baseline has slipped too, on any high-risk case that it also
   passes. A broken prohibition, a leak and any failure of a `mustPass` case need the same failure on the same
   case. The baseline gets up to 150 trials to show it.
3. Remembered trials never count towards confirming a case. They help to clear a high-risk case only once a
   fresh baseline trial has failed it.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evalkit.records.cases import Risk
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Metric
from evalkit.stats.rate_model import PassCounts
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.movement.broad_decline import HIGH_RISK_TRIALS
from evalkit.verdict.movement.check_counts import keeps_a_prohibition
from evalkit.verdict.movement.regression_test import Finding, RegressionTest
from evalkit.verdict.movement.score_falls import is_in_doubt

# A high-risk case that now fails half the time passes HIGH_RISK_TRIALS trials once in 32. Spare calls
# add a trial, which makes that once in 64.
MOST_PROBES = HIGH_RISK_TRIALS + 1
# Fresh trials, of both sides together, after which an open case stays a suspect.
MOST_TRIALS: dict[Risk, int] = {"high": 200, "medium": 60, "low": 24}
# Baseline trials in which to look for the same failure: for one case, and for all such cases together.
_SEARCH_OF_ONE, _SEARCH_OF_ALL = 150, 300
# With one side recorded, more trials of the other soon add no evidence.
_MOST_ONE_SIDED_TRIALS = 8
# Trials a side for a high-risk case whose score fell.
_SCORE_TRIALS = 8
# Baseline failures that show a case to be lost since an earlier run. A case that is only flaky passes six
# trials there and then fails seven here at most once in 7,000 times.
LOST_CASE_TRIALS = 6
# Trials a side for a case where a metric applies to one side more often than to the other.
_DECLINING_TRIALS = 3
# A side with this many trials gets several more at once, so that one case does not hold up the run.
_STRIDE_FROM = 8

# `settle` decides a case that moved. A `probe` looks for a failure that no trial has shown yet, and a
# `spare probe` does so with calls that are left over.
Purpose = Literal["settle", "probe", "spare probe"]


class RerunRequest(NamedTuple):
    """How many more trials a case needs on each side."""

    baseline: int
    candidate: int
    purpose: Purpose = "settle"


@dataclass(frozen=True)
class RerunRules:
    live: Collection[Side]
    test: RegressionTest
    metrics: Iterable[Metric]
    must_fix: Collection[str]
    # Cases that the baseline passed in an earlier run.
    passed_before: Collection[str] = ()

    def next_request(
        self, evidence: Evidence, finding: Finding, fixes_wanted: bool, searches: int
    ) -> RerunRequest | None:
        """`searches` is how many cases are waiting to see the baseline fail too."""
        must_fix = evidence.id in self.must_fix
        if finding.status == "worse":
            return None
        if finding.needs_baseline_failure:
            most = min(_SEARCH_OF_ONE, max(MOST_PROBES, _SEARCH_OF_ALL // searches))
            tried = finding.tested.fresh.baseline_trials
            return self._on_live_sides(min(_stride(tried), max(most - tried, 0)), 0)
        if request := self._settle(finding.next_side, finding.tested.fresh, self.test.tier_of(evidence)):
            return request
        if fixes_wanted or must_fix:
            fix = self.test.of_fix(evidence.counts(), evidence.tier)
            if request := self._settle(fix.next_side, evidence.counts(), "medium"):
                return request
        may_decline = any(_may_decline_by_chance(evidence, metric) for metric in self.metrics)
        if may_decline and (request := self._towards(_DECLINING_TRIALS, evidence)):
            return request
        return self._probe(evidence) if evidence.tier == "high" or must_fix else None

    def _settle(self, side: Side | None, counts: PassCounts, tier: Risk) -> RerunRequest | None:
        if side is None:
            return None
        trials = {"baseline": counts.baseline_trials, "candidate": counts.candidate_trials}
        room = MOST_TRIALS[tier] - sum(trials.values())
        if len(self.live) == 1:
            (side,) = self.live
            recorded = sum(trials.values()) - trials[side]
            # Against one recorded trial, more trials add nothing once the live side's have varied.
            if recorded == 1 and (counts.baseline_varies or counts.mirrored().baseline_varies):
                return None
            room = min(MOST_TRIALS[tier], max(_MOST_ONE_SIDED_TRIALS, 3 * recorded)) - trials[side]
        more = min(_stride(trials[side]), max(room, 0))
        return self._on_live_sides(more, 0) if side == "baseline" else self._on_live_sides(0, more)

    def _probe(self, evidence: Evidence) -> RerunRequest | None:
        """Looks for a fall that the first trials may have missed by luck."""
        # A score that is as low as the remembered ones may be a fall from what the baseline scores today.
        is_scored = any(metric.gated and evidence.scores("baseline", metric.name) for metric in self.metrics)
        if is_scored and evidence.only_metrics and not evidence.without_memory().baseline:
            return self._on_live_sides(1, 0, "probe")
        score_fell = any(is_in_doubt(evidence, metric) for metric in self.metrics)
        if score_fell and (request := self._towards(_SCORE_TRIALS, evidence, "probe")):
            return request
        counts = evidence.counts()
        never_passed = counts.baseline_passes == counts.candidate_passes == 0
        enough = LOST_CASE_TRIALS if evidence.id in self.passed_before else 2
        if never_passed and counts.baseline_trials < enough and "baseline" in self.live:
            return RerunRequest(1, 0, "probe")
        if counts.candidate_trials >= MOST_PROBES:
            return None
        is_passing = counts.candidate_passes == counts.candidate_trials
        worked = counts.baseline_passes == counts.baseline_trials or self.test.could_have_halved(counts)
        if not (is_passing and worked) and not keeps_a_prohibition(evidence):
            return None
        if counts.candidate_trials < HIGH_RISK_TRIALS:
            return self._on_live_sides(0, HIGH_RISK_TRIALS - counts.candidate_trials, "probe")
        return self._on_live_sides(0, 1, "spare probe")

    def _towards(self, trials: int, evidence: Evidence, purpose: Purpose = "settle") -> RerunRequest | None:
        """One more trial on each side that has fewer fresh ones than this."""
        baseline, candidate = (
            1 if len(evidence.without_memory().side(side)) < trials else 0 for side in SIDES
        )
        return self._on_live_sides(baseline, candidate, purpose)

    def _on_live_sides(
        self, baseline: int, candidate: int, purpose: Purpose = "settle"
    ) -> RerunRequest | None:
        if "baseline" not in self.live:
            baseline = 0
        if "candidate" not in self.live:
            candidate = 0
        return RerunRequest(baseline, candidate, purpose) if baseline or candidate else None


def _stride(trials: int) -> int:
    return trials // 4 if trials >= _STRIDE_FROM else 1


def _may_decline_by_chance(evidence: Evidence, metric: Metric) -> bool:
    matters = metric.gated or metric.threshold is not None
    return matters and evidence.does_not_apply(metric.name) and evidence.scored_less_often(metric.name) != 0
