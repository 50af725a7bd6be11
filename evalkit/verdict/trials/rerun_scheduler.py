"""The plan for re-runs: each case goes on by itself until it is settled, or the verdict is."""

import heapq
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Collection, Iterator
from itertools import zip_longest
from typing import NamedTuple

from evalkit.records.cases import RISKS, Case
from evalkit.records.manifest import FrozenGates, Manifest
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult, Verdict
from evalkit.records.trials import Slot, Trial
from evalkit.verdict.evidence.case_evidence import Evidence, cross_check_all
from evalkit.verdict.evidence.cross_checks import CrossChecks
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.movement.classify import classify, graded_metrics
from evalkit.verdict.movement.regression_test import confirmation_levels
from evalkit.verdict.trials.rerun_rules import MOST_TRIALS, RerunRequest, RerunRules

# Re-runs that only label a low-risk case stop once all re-runs reach this share of the first trials.
SPARE_SHARE, LEAST_SPARE = 0.42, 100
CALLS_TO_SETTLE_ONE = 2 * MOST_TRIALS["high"]
# Gates on first trials alone, which no re-run can change.
_FIXED_GATES = ("pass_rate", "metric:", "health:", "failing_cases", "cost", "latency")


# Stores a re-run's trial, and grades it.
Recorder = Callable[[Trial], Awaitable[GradedTrial]]
# Revises a case's grades in place, once its new trials are all there.
Reviser = Callable[[Evidence], Awaitable[None]]


class BeforeReruns(NamedTuple):
    """What is settled before any re-run."""

    # By a gate on first trials alone, which no re-run can change.
    blocked: bool = False
    # Cases that people have ruled on. More trials would make their decisions lapse.
    ruled: Collection[str] = ()
    has_decisions: bool = False

    @classmethod
    def of(cls, verdict: Verdict, results: list[CaseResult], has_decisions: bool) -> "BeforeReruns":
        blocked = any(gate.status == "block" and gate.name.startswith(_FIXED_GATES) for gate in verdict.gates)
        # Reading a case does not settle it, so it is run again if the verdict hangs on it.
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
    settled: BeforeReruns,
    revise: Reviser | None = None,
) -> Iterator["RerunScheduler"]:
    """What the verdict hangs on, and then what spare calls allow. Follow each to its end before the next."""
    gates = manifest.gates
    unruled = {case_id: one for case_id, one in evidence.items() if case_id not in settled.ruled}
    levels = confirmation_levels(one.case for one in evidence.values())
    metrics = graded_metrics(list(evidence.values()), gates.metrics).values()
    passed_before = manifest.approved_score.must_still_pass if manifest.approved_score else []
    rules = RerunRules(live, levels, metrics, set(gates.limits.must_fix), set(passed_before))
    spare = max(LEAST_SPARE, SPARE_SHARE * len(live) * len(evidence))
    # Once people have signed, only what the verdict hangs on is worth new calls.
    # The last round takes up cases that have opened since: what counts as a rare fault depends on all trials.
    rounds = [0.0] if settled.has_decisions else [0.0, spare, 0.0]
    for spare_calls in [gates.rerun_budget] if gates.confirm == "all" else rounds:
        cross_checks = cross_check_all(manifest, evidence.values())
        spent = sum(
            graded.trial.rerun for one in evidence.values() for side in live for graded in one.side(side)
        )
        if (
            plan := RerunScheduler(
                gates, rules, cross_checks, unruled, record, revise, spent, spare_calls, settled.blocked
            )
        ).has_work:
            yield plan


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
        self._settled = Counter[str]()
        self._queue: list[tuple[tuple[bool, bool, int, bool, int], str, RerunRequest]] = []
        self._ready = deque[Slot]()
        self._in_flight = Counter[str]()
        for one in self._evidence.values():
            self._consider(one)

    @property
    def has_work(self) -> bool:
        while (
            not self._ready
            and self._queue
            and self._settled["incomparable"] <= self._gates.limits.invalid_pairs
        ):
            _, case_id, need = heapq.heappop(self._queue)
            # Probes go on under a block: a person may waive it, and must not waive what nobody looked for.
            if not self._is_blocked or (need.is_probe and need.essential):
                self._start(case_id, need)
        return bool(self._ready)

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self.has_work:
            return None
        slot = self._ready.popleft()
        return self._evidence[slot.case_id].case, slot

    async def arrived(self, trial: Trial) -> None:
        one, graded = self._evidence[trial.output.case_id], await self._record(trial)
        one.side(trial.side).append(graded)
        self._in_flight[one.case.id] -= 1
        if not self._in_flight[one.case.id]:
            if self._revise:
                await self._revise(one)
            self._cross_checks.apply(one.case, one.baseline, one.candidate)
            self._consider(one)

    @property
    def _is_blocked(self) -> bool:
        limits, settled = self._gates.limits, self._settled
        over = (
            settled["high"] > limits.high_risk_regressions
            or settled["medium"] > limits.medium_risk_regressions
        )
        return (self._blocked or over) and not self._settle_all

    def _consider(self, one: Evidence) -> None:
        if one.fault():
            self._settled["incomparable"] += 1
            return
        tier = one.case.tier
        if need := self._need(one):
            # Breadth first: every open case gets a second look before any gets a tenth.
            depth = max(len(one.baseline), len(one.candidate))
            only_labels = not (need.essential or need.is_probe)
            # While calls are plentiful, an open case's long chain of pairs runs beside the probes, not after.
            can_wait = need.is_probe or 2 * self._spent > self._gates.rerun_budget
            priority = only_labels, can_wait, depth, need.is_probe, RISKS.index(tier)
            heapq.heappush(self._queue, (priority, one.case.id, need))
            return
        movement, confirmed, _ = classify(one, self._rules.levels[tier])
        if movement == "regressed" or (movement == "fixed" and confirmed):
            self._settled[tier if movement == "regressed" else "fixed"] += 1

    def _need(self, one: Evidence) -> RerunRequest | None:
        return self._rules.need(
            one, self._settle_all or self._settled["fixed"] < self._gates.limits.min_fixed
        )

    def _start(self, case_id: str, need: RerunRequest) -> None:
        budget = self._gates.rerun_budget
        # Looking for trouble may not use up the calls that settling it needs.
        limit = budget - min(budget / 2, CALLS_TO_SETTLE_ONE) if need.is_probe else budget
        if not need.essential and not (need.is_probe and self._spare):
            limit = min(limit, self._spare)
        if self._spent + need.baseline + need.candidate > limit:
            return
        one = self._evidence[case_id]
        sides = [self._new_slots(one, side, count) for side, count in zip(SIDES, need[:2], strict=True)]
        slots = [
            slot
            for pair in zip_longest(*sides[:: -1 if len(one.baseline) % 2 else 1])
            for slot in pair
            if slot
        ]
        self._ready.extend(slots)
        self._in_flight[case_id] = len(slots)
        self._spent += len(slots)

    def _new_slots(self, one: Evidence, side: Side, count: int) -> list[Slot]:
        first = 1 + max((graded.output.trial for graded in one.side(side) if graded.trial.rerun), default=-1)
        return [Slot(side, one.case.id, True, number) for number in range(first, first + count)]
