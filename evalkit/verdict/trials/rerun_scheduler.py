"""Schedules re-runs. Each case is re-run independently until it is settled, or until the verdict is."""

import heapq
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Collection, Iterator
from itertools import zip_longest
from typing import NamedTuple

from evalkit.records.cases import RISKS, Case, Risk
from evalkit.records.manifest import FrozenGates, Manifest
from evalkit.records.outputs import Side
from evalkit.records.results import CaseResult, Verdict
from evalkit.records.trials import Slot, Trial
from evalkit.verdict.evidence.case_evidence import Evidence, cross_check_all
from evalkit.verdict.evidence.cross_checks import CrossChecks
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.gates.regressions import is_over_limit
from evalkit.verdict.gates.rerun_effect import rerun_can_change
from evalkit.verdict.gates.validity import too_many_incomparable
from evalkit.verdict.movement.classify import classify, graded_metrics
from evalkit.verdict.movement.regression_test import confirmation_levels
from evalkit.verdict.trials.rerun_rules import MOST_TRIALS, RerunRequest, RerunRules

# Re-runs that only label a low-risk case stop once all re-runs reach this share of the first trials.
# It keeps a release under 1.5 times the calls of one trial a side (benchmarks/verdict.py).
SPARE_SHARE, LEAST_SPARE = 0.42, 100
CALLS_TO_SETTLE_ONE = 2 * MOST_TRIALS["high"]


# Stores a re-run's trial, and grades it.
Recorder = Callable[[Trial], Awaitable[GradedTrial]]
# Revises a case's grades in place, once its new trials are all there.
Reviser = Callable[[Evidence], Awaitable[None]]


class BeforeReruns(NamedTuple):
    """What the verdict so far means for the re-runs."""

    # By a gate that no re-run can change.
    blocked: bool = False
    # Cases that people have ruled on. More trials would make their decisions expire.
    ruled: Collection[str] = ()
    has_decisions: bool = False

    @classmethod
    def of(cls, verdict: Verdict, results: list[CaseResult], has_decisions: bool) -> "BeforeReruns":
        blocked = any(gate.status == "block" and not rerun_can_change(gate) for gate in verdict.gates)
        # Reading a case does not settle it, so it is run again if the verdict depends on it.
        named = {case_id for gate in verdict.reasons for case_id in gate.cases}
        ruled = {
            r.case_id for r in results if r.decision and not (r.decision == "read" and r.case_id in named)
        }
        ruled.update(case_id for gate in verdict.gates if gate.waived for case_id in gate.cases)
        return cls(blocked, ruled, has_decisions)


def rerun_rounds(
    manifest: Manifest,
    evidence: dict[str, Evidence],
    live: Collection[Side],
    record: Recorder,
    before: BeforeReruns,
    revise: Reviser | None = None,
) -> Iterator["RerunScheduler"]:
    """First the re-runs that the verdict depends on, then spare ones. Finish each round before the next."""
    gates = manifest.gates
    unruled = {case_id: case for case_id, case in evidence.items() if case_id not in before.ruled}
    levels = confirmation_levels(case.case for case in evidence.values())
    metrics = graded_metrics(list(evidence.values()), gates.metrics).values()
    passed_before = manifest.approved_score.must_still_pass if manifest.approved_score else []
    rules = RerunRules(live, levels, metrics, set(gates.limits.must_fix), set(passed_before))
    spare = max(LEAST_SPARE, SPARE_SHARE * len(live) * len(evidence))
    if gates.confirm == "all":
        rounds: list[float] = [gates.rerun_budget]
    elif before.has_decisions:
        # Once people have decided, only what the verdict depends on is worth new calls.
        rounds = [0]
    else:
        # The last round is for cases that have reopened: what counts as a rare fault depends on all trials.
        rounds = [0, spare, 0]
    for spare_calls in rounds:
        cross_checks = cross_check_all(manifest, evidence.values())
        spent = sum(
            graded.trial.rerun for case in evidence.values() for side in live for graded in case.side(side)
        )
        scheduler = RerunScheduler(
            gates, rules, cross_checks, unruled, record, revise, spent, spare_calls, before.blocked
        )
        if scheduler.has_work:
            yield scheduler


class RerunScheduler:
    label = "Confirming"
    size: int | None = None

    def __init__(
        self,
        gates: FrozenGates,
        rules: RerunRules,
        cross_checks: CrossChecks,
        evidence: dict[str, Evidence],
        record: Recorder,
        revise: Reviser | None,
        spent: int,
        spare: float,
        blocked: bool,
    ) -> None:
        self._gates, self._rules, self._evidence, self._record = gates, rules, evidence, record
        self._cross_checks, self._revise = cross_checks, revise
        self._spent, self._spare, self._blocked = spent, spare, blocked
        self._settle_all = gates.confirm == "all"
        self._regressed = Counter[Risk]()
        self._fixed = self._incomparable = 0
        self._queue: list[tuple[tuple[bool, bool, int, bool, int], str, RerunRequest]] = []
        self._ready = deque[Slot]()
        self._in_flight = Counter[str]()
        for case in evidence.values():
            self._consider(case)

    @property
    def has_work(self) -> bool:
        while (
            self._queue
            and not self._ready
            and not too_many_incomparable(self._gates.limits, self._incomparable)
        ):
            _, case_id, request = heapq.heappop(self._queue)
            # Probes continue after a block, since a person may waive it and must then know of every failure.
            if not self._is_blocked or (request.is_probe and request.essential):
                self._start(case_id, request)
        return bool(self._ready)

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self.has_work:
            return None
        slot = self._ready.popleft()
        return self._evidence[slot.case_id].case, slot

    async def arrived(self, trial: Trial) -> None:
        evidence, graded = self._evidence[trial.output.case_id], await self._record(trial)
        evidence.side(trial.side).append(graded)
        self._in_flight[evidence.case.id] -= 1
        if not self._in_flight[evidence.case.id]:
            if self._revise:
                await self._revise(evidence)
            self._cross_checks.apply(evidence.case, evidence.baseline, evidence.candidate)
            self._consider(evidence)

    @property
    def _is_blocked(self) -> bool:
        if self._settle_all:
            return False
        limits = self._gates.limits
        return self._blocked or any(
            is_over_limit(limits, tier, count) for tier, count in self._regressed.items()
        )

    def _consider(self, evidence: Evidence) -> None:
        if evidence.fault():
            self._incomparable += 1
            return
        tier = evidence.case.tier
        fixes_wanted = self._settle_all or self._fixed < self._gates.limits.min_fixed
        if request := self._rules.next_request(evidence, fixes_wanted):
            # Breadth first: every open case gets a second look before any gets a tenth.
            depth = max(len(evidence.baseline), len(evidence.candidate))
            only_labels = not (request.essential or request.is_probe)
            # While calls are plentiful, an open case's long chain of pairs runs beside the probes, not after.
            can_wait = request.is_probe or 2 * self._spent > self._gates.rerun_budget
            priority = only_labels, can_wait, depth, request.is_probe, RISKS.index(tier)
            heapq.heappush(self._queue, (priority, evidence.case.id, request))
            return
        movement, confirmed, _ = classify(evidence, self._rules.levels[tier])
        if movement == "regressed":
            self._regressed[tier] += 1
        elif movement == "fixed" and confirmed:
            self._fixed += 1

    def _start(self, case_id: str, request: RerunRequest) -> None:
        budget = self._gates.rerun_budget
        # Probes must leave enough calls to settle a failure that they find.
        limit = budget - min(budget / 2, CALLS_TO_SETTLE_ONE) if request.is_probe else budget
        if not request.essential and not (request.is_probe and self._spare):
            limit = min(limit, self._spare)
        if self._spent + request.baseline + request.candidate > limit:
            return
        evidence = self._evidence[case_id]
        sides = [
            _new_slots(evidence, "baseline", request.baseline),
            _new_slots(evidence, "candidate", request.candidate),
        ]
        # The sides take turns at going first.
        if len(evidence.baseline) % 2:
            sides.reverse()
        slots = [slot for pair in zip_longest(*sides) for slot in pair if slot]
        self._ready.extend(slots)
        self._in_flight[case_id] = len(slots)
        self._spent += len(slots)


def _new_slots(evidence: Evidence, side: Side, count: int) -> list[Slot]:
    first = 1 + max((graded.output.trial for graded in evidence.side(side) if graded.trial.rerun), default=-1)
    return [Slot(side, evidence.case.id, True, number) for number in range(first, first + count)]
