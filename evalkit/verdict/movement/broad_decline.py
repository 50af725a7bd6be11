"""The test for a broad decline. It takes up to three looks, and a later one only if the last left doubt.

Each look reads a set of trials by a rule that does not favour either side, so its sign-flip test stays valid
although the re-runs depend on outcomes. The model only weights the cases.

Each case gets a score: the log of how much likelier its counts are if all rates fell a little than if they
rose. A failure on a steady case weighs much more than one on a flaky case. A sign-flip test then compares the
sum with zero, over cases or their groups. Both sides are treated alike, or else the score is centred by
permutation. So the false alarm rate does not depend on *G*, and the test needs at least six cases or groups
that fell.

| Look | Reads | Blocks at | Goes on at |
|---|---|---|---|
| 1 | the first trials | *p* ≤ α/20 | *p* ≤ 0.3 |
| 2 | also, for each flip, the side that passed, until it fails (up to 9) | *p* ≤ α/5 | *p* ≤ 0.05 |
| 3 | twice the first trials of every case, and flips as in look 2 | *p* ≤ α/2 | |

α is `false_alarm_rate`. Where the next look cannot be taken, or confirmed regressions alone explain the fall,
the last one decides at α. If the candidate seems to slip more often on high-risk cases, they get the same
test at five trials a side and 0.15α. Where the baseline has over twice the candidate's trials, look 3 follows
at *p* ≤ 0.15 and decides at α. A decline that remembered trials show blocks only if fresh ones alone show it
at α, and otherwise gives `review`.

The smallest drop that would be caught is a normal approximation to the power of the last look, with rates
from *G*.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from operator import attrgetter
from statistics import median_low
from typing import NamedTuple

from evalkit import stats
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult
from evalkit.stats.decline_power import DeclinePower
from evalkit.stats.rate_model import PassCounts, RateModel
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import group_label

# For each case, how many more trials it needs on each side.
Missing = dict[str, dict[Side, int]]
# All that the test reads of a trial.
_Outcome = tuple[bool, bool, bool]
_OUTCOME = attrgetter("passed_checks", "rerun", "is_remembered")


class Look(NamedTuple):
    # Trials a side, as a multiple of `repeats`.
    passes: int
    # Whether the side that is ahead on a case is read on until it fails, to see if the case is steady.
    follows_flips: bool
    # The share of the false alarm rate at which it finds a decline, and the p-value that calls for the next.
    share: float
    goes_on_at: float = 0.0


# benchmarks/verdict.py measures the error rates and calls that these give.
_LOOKS = (Look(1, False, 0.05, 0.3), Look(1, True, 0.2, 0.05), Look(2, True, 0.5))
_STEADY_TRIALS = 9
# Where the baseline has trials to spare, as remembered ones, the last look takes half of the calls, and the
# test is on the safe side, since a failure of the candidate's weighs more than one of the baseline's.
_LOOKS_WITH_SPARE_TRIALS = (Look(1, False, 0.05, 0.3), Look(1, True, 0.2, 0.15), Look(2, True, 1))
# Re-runs of single cases come first, and spend some of the budget. benchmarks/planner.py checks this share.
_BUDGET_LEFT_FOR_LAST_LOOK = 0.75
# The same test on the high-risk cases alone, once the baseline has as many trials there as the candidate.
HIGH_RISK_TRIALS = 5
_HIGH_RISK_SHARE, _HIGH_RISK_DOUBT = 0.15, 0.02


@dataclass
class Reading:
    """What one look found."""

    cases: int = 0
    # The sums of the cases' pass rates.
    baseline: float = 0.0
    candidate: float = 0.0
    p: float = 1.0
    # The same without the confirmed regressions, about which more trials would tell nothing.
    p_of_unconfirmed: float = 1.0
    missing: Missing = field(default_factory=dict)


class Decline(NamedTuple):
    reading: Reading
    is_found: bool = False
    # Whether it is found only with the help of remembered trials.
    rests_on_memory: bool = False
    among_high_risk: bool = False
    # The trials that the next look needs.
    missing: Missing | None = None


@dataclass(frozen=True)
class DeclineTest:
    model: RateModel
    results: Sequence[CaseResult]
    evidence: Mapping[str, Evidence]
    # For each copy of a case, the id of the case that it counts as.
    copies: Mapping[str, str]
    false_alarm_rate: float
    repeats: int = 1

    @cached_property
    def first_reading(self) -> Reading:
        """Of the first trials alone."""
        return self._read(self.results, (1, 1))

    @property
    def usual_trials(self) -> tuple[int, int]:
        """Each side's first trials in the typical case. A sample is enough to find them."""
        cases = [self.evidence[result.case_id] for result in self.results[:: 1 + len(self.results) // 200]]
        baseline, candidate = (median_low([len(case.first(side)) for case in cases] or [1]) for side in SIDES)
        return baseline, candidate

    def run(self) -> Decline:
        decline = self._look_at_all()
        if decline.is_found or decline.missing:
            return decline
        # The candidate has several trials of each high-risk case, which may show it slipping more often.
        high = [result for result in self.results if result.tier == "high" and not result.confirmed]
        if self._read(high, (1, HIGH_RISK_TRIALS)).p > _HIGH_RISK_DOUBT:
            return decline
        reading = self._read(high, (HIGH_RISK_TRIALS, HIGH_RISK_TRIALS))
        if reading.missing:
            return decline._replace(missing=reading.missing)
        found = self._decide(reading, _HIGH_RISK_SHARE * self.false_alarm_rate, high, HIGH_RISK_TRIALS)
        return found._replace(among_high_risk=True)

    def _look_at_all(self) -> Decline:
        reading = self.first_reading
        for look in _looks(self.usual_trials):
            if look.follows_flips:
                trials = look.passes * self.repeats
                last, reading = reading, self._read(self.results, (trials, trials), follows_flips=True)
                if reading.missing:
                    # If those trials are never made, the last look stands, at the whole false alarm rate.
                    return self._decide(last, self.false_alarm_rate)._replace(missing=reading.missing)
            decline = self._decide(reading, look.share * self.false_alarm_rate)
            if decline.is_found or reading.p > look.goes_on_at:
                break
            if look.follows_flips and reading.p_of_unconfirmed > look.goes_on_at:
                return self._decide(reading, self.false_alarm_rate)
        return decline

    def _decide(
        self, reading: Reading, level: float, results: Sequence[CaseResult] | None = None, trials: int = 1
    ) -> Decline:
        if reading.p > level or reading.candidate >= reading.baseline:
            return Decline(reading)
        results = results or self.results
        if not any(graded.is_remembered for r in results for graded in self.evidence[r.case_id].baseline):
            return Decline(reading, is_found=True)
        fresh = self._read(results, (trials, trials), only_fresh=True)
        rests_on_memory = bool(fresh.missing) or fresh.p > self.false_alarm_rate
        return Decline(reading, True, rests_on_memory, missing=fresh.missing)

    def _read(
        self,
        results: Sequence[CaseResult],
        trials: tuple[int, int],
        follows_flips: bool = False,
        only_fresh: bool = False,
    ) -> Reading:
        reading = Reading(len(results))
        scores, unconfirmed = defaultdict[str, float](float), defaultdict[str, float](float)
        # Most cases have the same few outcomes.
        read_case = cache(partial(_ReadCase, self.model, trials, follows_flips, only_fresh))
        for result in results:
            case = self.evidence[result.case_id]
            read = read_case(tuple(map(_OUTCOME, case.baseline)), tuple(map(_OUTCOME, case.candidate)))
            if read.rates and not _passes_by_declining(result):
                reading.baseline += read.rates[0]
                reading.candidate += read.rates[1]
                if read.score:
                    unit = group_label(self.copies.get(result.case_id, result.case_id), result.group)
                    scores[unit] += read.score
                    unconfirmed[unit] += 0.0 if result.confirmed else read.score
            # More trials would make a person's decision on the case expire.
            if read.missing and not result.decision:
                reading.missing[result.case_id] = read.missing
        reading.p, reading.p_of_unconfirmed = _p_value(scores.values()), _p_value(unconfirmed.values())
        return reading


class _ReadCase:
    """The trials of one case that a look reads: all first trials, and re-runs up to a number a side."""

    def __init__(
        self,
        model: RateModel,
        least: tuple[int, int],
        follows_flips: bool,
        only_fresh: bool,
        baseline: Sequence[_Outcome],
        candidate: Sequence[_Outcome],
    ) -> None:
        self._passes: dict[Side, list[bool]] = {}
        self.missing: dict[Side, int] = {}
        self.was_followed = False
        counts: list[int] = []
        for side, outcomes, wanted in zip(SIDES, (baseline, candidate), least, strict=True):
            trials = [(passed, rerun) for passed, rerun, is_old in outcomes if not (only_fresh and is_old)]
            self._passes[side] = [passed for passed, _ in trials]
            read = [passed for index, (passed, rerun) in enumerate(trials) if index < wanted or not rerun]
            counts += sum(read), len(read)
            if len(read) < wanted:
                self.missing[side] = wanted - len(read)
        self.counts = PassCounts(*counts)
        # Each side's pass rate, before any flip is followed.
        self.rates = (counts[0] / counts[1], counts[2] / counts[3]) if counts[1] else None
        if self.rates and follows_flips:
            self._follow_flip()
        self.score = model.decline_score(self.counts, self.was_followed) if self.rates else 0.0

    def _follow_flip(self) -> None:
        """If one side passed all its trials and the other did not, reads that side on until it fails."""
        counts = self.counts if self.counts.fell else self.counts.mirrored()
        side: Side = "baseline" if self.counts.fell else "candidate"
        passes = trials = counts.baseline_trials
        if self.missing or not counts.fell or not counts.baseline_passes == counts.candidate_trials == trials:
            return
        while passes == trials < _STEADY_TRIALS:
            if trials == len(self._passes[side]):
                self.missing[side] = 1
                break
            passes += self._passes[side][trials]
            trials += 1
        counts = counts._replace(baseline_passes=passes, baseline_trials=trials)
        self.counts, self.was_followed = counts if side == "baseline" else counts.mirrored(), True


def power_of_test(
    model: RateModel, cases: int, trials: tuple[int, int], false_alarm_rate: float, reruns_a_case: float
) -> DeclinePower:
    """For each "would be missed" figure and the planner.

    `trials` are each side's first trials, and `reruns_a_case` is the re-run budget over the number of cases.
    """
    last = _looks(trials)[-1]
    # A look that the budget cannot pay for is left out, but the one before it re-runs the cases that moved.
    # That is worth the trials a side that the budget would buy, and at most two (benchmarks/planner.py).
    read = last.passes * trials[1]
    while sum(max(read - made, 0) for made in trials) > _BUDGET_LEFT_FOR_LAST_LOOK * reruns_a_case:
        read = min(read - 1, trials[1] + 2)
    if read <= trials[1]:
        return DeclinePower(model, cases, trials, false_alarm_rate)
    return DeclinePower(model, cases, (max(trials[0], read), read), last.share * false_alarm_rate)


def _looks(trials: tuple[int, int]) -> tuple[Look, ...]:
    baseline, candidate = trials
    return _LOOKS_WITH_SPARE_TRIALS if baseline > 2 * candidate else _LOOKS


def _passes_by_declining(result: CaseResult) -> bool:
    """Such a case is no gain: it passes only because a metric no longer applies."""
    return result.movement == "still_failing" and result.candidate_passes > 0


def _p_value(scores: Collection[float]) -> float:
    return stats.paired_test(list(scores), [0.0] * len(scores)) if scores else 1.0
