"""Simulated releases of an unchanged system, put through the real re-runs and gates.

Each simulated release draws a pass rate for every case, draws trials at that rate, and goes through the code
that plans a real release's re-runs and judges it. Scores, latency and cost are resampled from the case's own
trials. Both sides are taken to be live, no call fails, and `must_fix` and `min_fixed` are left out. A noise
run's releases have no `noise` of their own.

The rates are not the observed shares, since six passes in six do not show that a case never fails. The
verdict's own model is fitted to the trials, and each case's rate is drawn from that, given its trials. The
planner uses the same fit.

By default 45,000 ÷ (cases × repeats) releases are simulated, at least 4 and at most 400. The time grows with
cases × releases.

- The interval beside a false-alarm rate is the simulation's own. It leaves out the doubt about the rates,
  which is largest where high-risk cases fail about one time in fifty. The notebook says how many alarms came
  from cases that look steady.
- Above about 2,000 cases the default number of releases gives a rough figure only. Raise `releases`.
- Resampled scores vary a little less than fresh ones, so alarms from a fixed limit on latency or cost are
  understated.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

import numpy as np
from msgspec.structs import replace

from evalkit import stats
from evalkit.analysis.noise.repeated import Repeated
from evalkit.analysis.noise.true_rates import TrueRates
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES, Output
from evalkit.records.results import Status, Verdict
from evalkit.records.trials import Grade, Slot, Trial
from evalkit.util.event_loop import run_sync
from evalkit.util.garbage_collection import infrequent_gc
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.evidence.means import StoredNoise
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.verdict.trials.rerun_rounds import RerunRounds

# The default number of releases is what this many first trials a side allow, within these limits.
TRIALS_TO_SIMULATE, FEWEST_RELEASES, MOST_RELEASES = 45_000, 4, 400

# A case's stored trials without their texts: those that failed, and those that passed.
_Pool = tuple[list[tuple[Output, Grade]], list[tuple[Output, Grade]]]


@dataclass
class FalseAlarms:
    """Counts of simulated releases, all of an unchanged system."""

    releases: int
    # The calls that one trial a side takes.
    one_trial_calls: int
    statuses: Counter[Status] = field(default_factory=Counter)
    # How often each gate, and through it each case, held the release.
    gates: Counter[tuple[str, Status]] = field(default_factory=Counter)
    cases: Counter[str] = field(default_factory=Counter)
    # Releases held up only by cases that no stored trial shows to be flaky. More trials would settle those.
    presumed: int = 0
    calls: list[int] = field(default_factory=list)
    # By one trial a side, with every pass that became a failure counted against the same limits.
    textbook_blocks: int = 0

    def share(self, *statuses: Status) -> float:
        return sum(self.statuses[status] for status in statuses) / self.releases

    def interval(self, count: int) -> tuple[float, float]:
        """Wilson's 95% interval for the share that `count` releases stand for."""
        return stats.share_interval(count, self.releases)[1:]


class SimulatedRelease:
    """One simulated release, whose trials are drawn from the stored ones."""

    def __init__(
        self,
        manifest: Manifest,
        cases: Sequence[Repeated],
        pools: dict[str, _Pool],
        rates: Sequence[float],
        random: Random,
    ) -> None:
        self.manifest, self._pools, self._random = manifest, pools, random
        self.cases = {repeated.case.id: repeated.case for repeated in cases}
        self._rates = dict(zip(self.cases, rates, strict=True))
        # The grade that was drawn with each trial.
        self.trials: dict[Slot, Grade] = {}
        self._evidence = {case.id: Evidence(case) for case in self.cases.values()}
        for case_id, evidence in self._evidence.items():
            for side in SIDES:
                for number in range(manifest.gates.repeats):
                    trial = self.trial(slot := Slot(side, case_id, False, number))
                    evidence.side(side).append(GradedTrial(trial, self.trials[slot]))

    def trial(self, slot: Slot) -> Trial:
        failed, passed = self._pools[slot.case_id]
        pool = passed if self._random.random() < self._rates[slot.case_id] else failed
        output, self.trials[slot] = self._random.choice(pool)
        return Trial(slot.side, replace(output, trial=slot.number), slot.rerun, calls=1)

    def evidence(self) -> dict[str, Evidence]:
        return self._evidence

    async def reach_verdict(self, noise: StoredNoise) -> Verdict:
        """After the re-runs that a real release would get."""
        while True:
            trials = len(self.trials)
            verdict, results = reach_verdict(self.manifest, self._evidence, VerdictInputs(noise))
            if self.manifest.gates.confirm:
                for plan in RerunRounds(self.manifest, verdict, results, self._evidence, SIDES, self._graded):
                    while job := plan.next_trial():
                        await plan.arrived(self.trial(job[1]))
            if len(self.trials) == trials:
                return verdict

    async def _graded(self, trial: Trial) -> GradedTrial:
        return GradedTrial(trial, self.trials[trial.slot])


@infrequent_gc()
def simulate_releases(
    manifest: Manifest,
    cases: Sequence[Repeated],
    rates: TrueRates,
    noise: StoredNoise,
    releases: int | None,
) -> FalseAlarms:
    manifest = _unchanged(manifest)
    affordable = TRIALS_TO_SIMULATE // (len(cases) * manifest.gates.repeats)
    alarms = FalseAlarms(releases or min(max(affordable, FEWEST_RELEASES), MOST_RELEASES), 2 * len(cases))
    pools = {repeated.case.id: _pool(repeated) for repeated in cases}
    flaky = {repeated.case.id for repeated in cases if repeated.is_flaky}
    for_rates, for_trials = np.random.default_rng(manifest.gates.seed), Random(manifest.gates.seed)
    for _ in range(alarms.releases):
        release = SimulatedRelease(manifest, cases, pools, rates.draw(for_rates).tolist(), for_trials)
        alarms.textbook_blocks += _textbook_blocks(release)
        verdict = run_sync(release.reach_verdict(noise))
        alarms.statuses[verdict.status] += 1
        alarms.calls.append(len(release.trials))
        alarms.gates.update((gate.name, gate.status) for gate in verdict.reasons)
        named = {case_id for gate in verdict.reasons for case_id in gate.cases}
        alarms.cases.update(sorted(named))
        alarms.presumed += bool(named) and named.isdisjoint(flaky) and all(g.cases for g in verdict.reasons)
    return alarms


def _unchanged(manifest: Manifest) -> Manifest:
    """Both sides can be called, and no improvement is required, as an unchanged system has none."""
    system = replace(manifest.baseline, kind="python")
    gates = replace(manifest.gates, limits=replace(manifest.gates.limits, must_fix=[], min_fixed=0))
    return replace(
        manifest,
        baseline=system,
        candidate=system,
        gates=gates,
        policy=None,
        loosened=[],
        regraded=[],
        same_sides=None,
        only_model_differs=False,
        baseline_doubts=[],
        approved_score=None,
        set_up_doubts={},
    )


def _pool(repeated: Repeated) -> _Pool:
    seen = [(_without_texts(graded.output), graded.grade) for graded in repeated.trials if graded.grade]
    failed, passed = (
        [(output, grade) for output, grade in seen if grade.outcome == outcome]
        # An outcome that the case has not shown yet borrows the other's measurements.
        or [(output, replace(grade, outcome=outcome)) for output, grade in seen]
        for outcome in ("fail", "pass")
    )
    return failed, passed


def _without_texts(output: Output) -> Output:
    """Hashing them would take most of the time. The verdict must still see that tool calls are reported."""
    reports_tools = bool(output.tool_calls) or output.called_no_tool
    return replace(output, text=None, contexts=[], tool_calls=[], transcript=[], called_no_tool=reports_tools)


def _textbook_blocks(release: SimulatedRelease) -> bool:
    cases, limits = release.evidence().values(), release.manifest.gates.limits
    fell = Counter(e.case.tier for e in cases if e.baseline[0].passed and not e.candidate[0].passed)
    return fell["high"] > limits.high_risk_regressions or fell["medium"] > limits.medium_risk_regressions
