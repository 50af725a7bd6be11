"""Calls mixed systems within a budget, and stores whether each trial passed, so that none is paid twice.

The default budget is 300 calls, plus 20 for each regressed case and 3 for each fixed one, up to 10,000. It is
multiplied by the turns of a conversation. Retries can exceed it by one mix's calls, and a judge's calls do
not count. `max_spend` applies to the gate and the experiment together. Run the command again to go on after
an interrupt, or with a larger budget.

A mix that cannot be built, gives errors, or loses a placeholder that both prompts have is skipped, and never
counts as a failure. Changes that cannot run apart are named together.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from evalkit.analysis.run_data import RunData
from evalkit.files.store.journal import Journal
from evalkit.records.blame import MixTrial
from evalkit.records.cases import Case
from evalkit.records.judgments import Judgment
from evalkit.records.outputs import SIDES, Output
from evalkit.records.trials import Slot, Trial
from evalkit.stats.culprit_search import Mix
from evalkit.systems.calls.dispatch import dispatch
from evalkit.systems.limits.budget import cost_of
from evalkit.systems.prompts import problem_asking
from evalkit.util.encoding import digest, to_json
from evalkit.util.errors import InputError
from evalkit.util.project import scratch_folder
from evalkit.verdict.evidence.cross_checks import CrossChecks
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.workflows.blame.difference import Difference
from evalkit.workflows.blame.symptoms import Symptom
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.system_prompts import system_prompts

# After this many mixes in a row gave no answer, the candidate is called, to see whether anything still works.
_FAILURES_BEFORE_DOUBT = 4


class Experiment:
    def __init__(
        self, inputs: Inputs, run: RunData, difference: Difference, symptoms: Mapping[str, Symptom], key: str
    ) -> None:
        """`key` is a hash of all that the trials depend on."""
        self._inputs, self._run, self._difference = inputs, run, difference
        self._symptoms, self._key = symptoms, key
        self._cases = {case.id: case for case in inputs.cases}
        self._prompts = system_prompts(inputs, run.manifest)
        gate = ([g for case in run.evidence.values() for g in case.side(side)] for side in SIDES)
        self._cross_checks = CrossChecks.of(run.manifest, *gate)
        # Apart from the run's own journals, whose counts are part of the verdict.
        self.journal = Journal(run.path / "blame-trials.jsonl", MixTrial, inputs.secrets)
        self.judgments = Journal(run.path / "blame-judgments.jsonl", Judgment, inputs.secrets)
        # The search is seeded, so a resumed one asks for the same trials, and gets these before any call.
        self._stored = defaultdict[tuple[str, str], deque[bool]](deque)
        self.calls = 0
        for trial in (trial for trial in self.journal if trial.experiment == key):
            self.calls += trial.calls
            if trial.passed is not None:
                self._stored[trial.mix, trial.case_id].append(trial.passed)
        self.budget = 0
        self.trials: list[tuple[Mix, str, bool]] = []
        self.skipped: set[Mix] = set()
        # Why no more calls are made, and why the latest call or mix failed.
        self.stopped: str | None = None
        self.last_error = ""
        self._failures_in_a_row = 0

    @contextmanager
    def open(self, budget: int) -> Iterator[None]:
        self.budget = budget
        try:
            with self._inputs.evaluator.judge_models.open(self.judgments, self._inputs.limits):
                yield
        finally:
            self.journal.close()
            self.judgments.close()

    def try_mix(self, mix: Mix, case_ids: list[str]) -> dict[str, bool] | None:
        """One trial of each case. Leaves out those that failed to run. None once calls have been stopped."""
        if self._failures_in_a_row >= _FAILURES_BEFORE_DOUBT:
            self._failures_in_a_row = 0
            if self.try_mix(Mix(range(len(self._difference.changes))), case_ids[:1]) == {}:
                self.stopped = f"the candidate itself gives no answer that can be graded: {self.last_error}"
        mix_id = digest(sorted(mix))
        passed = {case: stored.popleft() for case in case_ids if (stored := self._stored[mix_id, case])}
        if due := [self._cases[case] for case in case_ids if case not in passed]:
            if not self.stopped and self.calls + sum(case.input.most_turns for case in due) > self.budget:
                self.stopped = f"it reached its budget of {self.budget:,} calls. Raise --budget to go on"
            if not self.stopped:
                passed |= self._call(mix, mix_id, due)
            if self.stopped:
                return None
        self.trials += ((mix, case, outcome) for case, outcome in passed.items())
        self._failures_in_a_row = 0 if passed else self._failures_in_a_row + 1
        if not passed:
            self.skipped.add(mix)
        return passed

    def _call(self, mix: Mix, mix_id: str, cases: list[Case]) -> dict[str, bool]:
        inputs, passed = self._inputs, dict[str, bool]()

        async def arrived(trial: Trial) -> None:
            case_id, cost = trial.output.case_id, cost_of(trial.output, system.prices)
            outcome = None
            try:
                outcome = await self._outcome(trial)
            finally:
                self.calls += trial.calls
                self.journal.append(MixTrial(self._key, mix_id, case_id, outcome, trial.calls, cost))
            if outcome is not None:
                passed[case_id] = outcome

        with scratch_folder() as scratch:
            try:
                system = self._difference.build(mix, scratch)
            except (InputError, OSError) as error:
                self.last_error = str(error)
                return {}
            plan = _OneTrialEach([case for case in cases if not problem_asking(system, case)], arrived)
            dispatch(
                plan, {"candidate": system}, min(inputs.parameters.concurrency, len(cases)), 0, inputs.limits
            )
        self.stopped = inputs.limits.budget.stopped if inputs.limits.budget else None
        return passed

    async def _outcome(self, trial: Trial) -> bool | None:
        """Grades the answer as the gate would grade one of the candidate's."""
        if trial.output.error:
            self.last_error = str(trial.output.error)
            return None
        evaluator, case = self._inputs.evaluator, self._cases[trial.output.case_id]
        trial.output = msgspec.json.decode(
            self._inputs.secrets.hide_known(to_json(trial.output)), type=Output
        )
        findings = await evaluator.get_findings(case, trial.output)
        grade = await asyncio.to_thread(evaluator.grade, case, trial, "", self._prompts, findings)
        graded = [GradedTrial(trial, grade)]
        self._cross_checks.apply(case, list(self._run.evidence[case.id].baseline), graded)
        if graded[0].passed is None:
            self.last_error = graded[0].reason
        return self._symptoms[case.id].is_absent_from(graded[0])


class _OneTrialEach:
    label = "Trying a mix"

    def __init__(self, cases: list[Case], arrived: Callable[[Trial], Awaitable[None]]) -> None:
        self.size: int | None = len(cases)
        self._waiting, self._arrived = iter(cases), arrived

    def next_trial(self) -> tuple[Case, Slot] | None:
        case = next(self._waiting, None)
        return (case, Slot("candidate", case.id, True, 0)) if case else None

    async def arrived(self, trial: Trial) -> None:
        await self._arrived(trial)
