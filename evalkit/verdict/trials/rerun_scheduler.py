"""Makes one round of re-runs. Each case is run until it is settled, or until the verdict is."""

import heapq
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from evalkit.records.cases import RISKS, Case, Risk
from evalkit.records.manifest import FrozenGates
from evalkit.records.outputs import Side
from evalkit.records.trials import Slot, Trial
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.cross_checks import CrossChecks
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.gates.regressions import is_over_limit
from evalkit.verdict.gates.validity import too_many_incomparable
from evalkit.verdict.movement.regression_test import Finding
from evalkit.verdict.trials.rerun_rules import RerunRequest, RerunRules

# Stores a re-run's trial, and grades it.
Recorder = Callable[[Trial], Awaitable[GradedTrial]]
# Revises a case's grades in place, once its new trials are all there.
Reviser = Callable[[Evidence], Awaitable[None]]

# What the re-runs are for: the whole report, only the verdict, or only to find a block quickly.
Scope = Literal["report", "verdict", "first block"]

# Probes leave this many calls of the budget, or half of it, to settle a failure that they find.
_CALLS_TO_SETTLE_ONE = 80


@dataclass
class Rerunning:
    """What the rounds of one run share."""

    gates: FrozenGates
    # The cases that may be run again.
    evidence: Mapping[str, Evidence]
    record: Recorder
    revise: Reviser | None
    scope: Scope
    # Re-run calls so far, and how many there may be before spare probes stop.
    spent: int
    spare: float
    # Whether no re-run can lift the block.
    is_blocked: bool
    # Cases that count as regressed already, because the run shows too little noise to explain them.
    regressed: Collection[str]
    # Cases that count as one with another.
    copies: Collection[str]


class Reruns:
    """Makes the trials that it is asked for."""

    label = "Confirming"
    size: int | None = None

    def __init__(self, shared: Rerunning, cross_checks: CrossChecks) -> None:
        self._shared, self._cross_checks = shared, cross_checks
        self._ready = deque[Slot]()
        self._in_flight = Counter[str]()

    @property
    def has_work(self) -> bool:
        return bool(self._ready)

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self.has_work:
            return None
        slot = self._ready.popleft()
        return self._shared.evidence[slot.case_id].case, slot

    async def arrived(self, trial: Trial) -> None:
        evidence, graded = self._shared.evidence[trial.output.case_id], await self._shared.record(trial)
        evidence.side(trial.side).append(graded)
        self._in_flight[evidence.id] -= 1
        if not self._in_flight[evidence.id]:
            # In the order in which they were asked for, so that a slow answer is not always read last.
            for trials in (evidence.baseline, evidence.candidate):
                trials.sort(key=lambda graded: (graded.rerun, graded.output.trial))
            if self._shared.revise:
                await self._shared.revise(evidence)
            self._cross_checks.apply(evidence.case, evidence.baseline, evidence.candidate)
            self._consider(evidence)

    def start(self, case_id: str, request: RerunRequest) -> None:
        evidence = self._shared.evidence[case_id]
        sides = [
            new_slots(evidence, "baseline", request.baseline),
            new_slots(evidence, "candidate", request.candidate),
        ]
        # The sides take turns at going first.
        if (len(evidence.baseline) + len(self._in_flight)) % 2:
            sides.reverse()
        slots = [slot for pair in zip_longest(*sides) for slot in pair if slot]
        self._ready.extend(slots)
        self._in_flight[case_id] = len(slots)
        self._shared.spent += len(slots)

    def _consider(self, evidence: Evidence) -> None:
        """Called once all the trials that a case was waiting for have arrived."""


class RerunScheduler(Reruns):
    """Asks for each case's trials as the rules call for them, the most urgent first."""

    def __init__(self, shared: Rerunning, cross_checks: CrossChecks, rules: RerunRules) -> None:
        super().__init__(shared, cross_checks)
        self._rules, self._limits = rules, shared.gates.limits
        self._settle_all = shared.gates.confirm == "all"
        self._confirmed = Counter[Risk]()
        self._fixed = self._incomparable = 0
        self._searching: set[str] = set()
        self._queue: list[tuple[tuple[int, int, float], str, RerunRequest, Finding]] = []
        for case in shared.evidence.values():
            self._consider(case)

    @property
    def has_work(self) -> bool:
        while self._queue and not self._ready and not too_many_incomparable(self._limits, self._incomparable):
            _, case_id, request, finding = heapq.heappop(self._queue)
            evidence = self._shared.evidence[case_id]
            # The baseline may have slipped on another case since this was asked for.
            if finding.needs_baseline_failure and self._rules.test.of_case(evidence) != finding:
                self._consider(evidence)
            elif self._shared.spent + request.baseline + request.candidate <= self._limit(evidence, request):
                self.start(case_id, request)
        return bool(self._ready)

    def _limit(self, case: Evidence, request: RerunRequest) -> float:
        """The most re-runs that the run may have after this request."""
        shared, budget = self._shared, self._shared.gates.rerun_budget
        if shared.scope == "first block":
            may_block = request.purpose == "settle" and case.tier != "low"
            return budget if may_block and not shared.is_blocked else 0
        if request.purpose == "probe":
            # Probes continue after a block, since a person may waive it and must then know of every failure.
            return budget - min(budget / 2, _CALLS_TO_SETTLE_ONE)
        if request.purpose == "spare probe":
            return 0 if shared.is_blocked or shared.scope == "verdict" else min(budget / 2, shared.spare)
        if self._settle_all or not shared.is_blocked:
            return budget
        # After a block, re-runs only tell the regressions from the noise, for those who read the report.
        return 0 if shared.scope == "verdict" or case.id in shared.regressed else budget / 2

    def _consider(self, evidence: Evidence) -> None:
        if evidence.fault():
            self._incomparable += 1
            return
        test = self._rules.test
        test.note(evidence)
        finding = test.of_case(evidence)
        if finding.needs_baseline_failure:
            self._searching.add(evidence.id)
        fixes_wanted = self._settle_all or self._fixed < self._limits.min_fixed
        if request := self._rules.next_request(evidence, finding, fixes_wanted, len(self._searching)):
            heapq.heappush(
                self._queue, (_priority(evidence, request, finding), evidence.id, request, finding)
            )
        elif finding.status == "worse" and evidence.id not in self._shared.copies:
            self._confirmed[evidence.tier] += 1
            self._shared.is_blocked |= is_over_limit(
                self._limits, evidence.tier, self._confirmed[evidence.tier]
            )
        elif fixes_wanted:
            self._fixed += test.of_fix(evidence.counts(), evidence.tier).status == "worse"


def _priority(case: Evidence, request: RerunRequest, finding: Finding) -> tuple[int, int, float]:
    """The lowest goes first."""
    if finding.needs_baseline_failure:
        # After the probes, and evenly over the cases, since a slip on any of them may end the search.
        return 2, finding.tested.fresh.baseline_trials, 0
    # The likeliest regression goes first, since once it is confirmed the others can wait.
    return (
        {"settle": 0, "probe": 1, "spare probe": 3}[request.purpose],
        RISKS.index(case.tier),
        -finding.factor,
    )


def new_slots(evidence: Evidence, side: Side, count: int) -> list[Slot]:
    first = 1 + max((graded.output.trial for graded in evidence.side(side) if graded.rerun), default=-1)
    return [Slot(side, evidence.id, True, number) for number in range(first, first + count)]
