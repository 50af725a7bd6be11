"""Collects and grades a run's trials, and stores each as it arrives."""

import asyncio
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import groupby, tee
from operator import attrgetter

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.files.store.folder import keep_stored_trial
from evalkit.files.store.on_disk import StoredDict
from evalkit.grading.evaluator import ToGrade
from evalkit.grading.judge.replies import JudgeError
from evalkit.records.cases import Case
from evalkit.records.judgments import Findings
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult
from evalkit.records.trials import Grade, Slot, Trial
from evalkit.systems.calls.dispatch import Plan, dispatch, for_each
from evalkit.systems.recorded import Recorded
from evalkit.util.forking import in_processes
from evalkit.util.garbage_collection import usual_gc
from evalkit.verdict.comparison import compare_sides
from evalkit.verdict.evidence.case_evidence import Evidence, gather, price, priced_trials
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.evidence.spend import judge_charges, trial_charges
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.movement.rewording import MissingFacts, missing_facts
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.verdict.trials.first_trials import FirstTrials
from evalkit.verdict.trials.rerun_rounds import RerunRounds
from evalkit.verdict.trials.rerun_scheduler import Scope
from evalkit.workflows.baseline.doubts import files_of_the_change, stale_branch
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.judging.pairs import judge_pairs, with_rulings
from evalkit.workflows.runs.judging.rewordings import with_judges_view
from evalkit.workflows.runs.judging.second_opinions import SecondOpinions
from evalkit.workflows.runs.memory.run_memory import RunMemory
from evalkit.workflows.runs.resuming import note_code_state
from evalkit.workflows.runs.setup_checks.answer_cache import CACHE_GATE, replayed_answers
from evalkit.workflows.runs.system_prompts import system_prompts
from evalkit.workflows.runs.unmasked_answers import UnmaskedAnswers
from evalkit.workflows.runs.used_files.watch import FileWatch

# Trials in one cluster task. A round number that bounds the size of a message.
LARGEST_BATCH = 500
# Trials for one process. Fewer are graded in about the time that it takes to start one.
SMALLEST_SHARE = 1000


class RunSession:
    def __init__(
        self, inputs: Inputs, folder: RunFolder, manifest: Manifest, trials: StoredDict[Slot, Trial]
    ) -> None:
        """Takes `priced_trials`. If they stay on disk, so do the grades and the cases."""
        self.inputs, self.folder, self.manifest = inputs, folder, manifest
        self._on_disk = trials.read is not None
        self._start_from(trials)
        self.cases = StoredDict[str, Case](inputs.cases.__getitem__ if self._on_disk else None)
        for number, case in enumerate(inputs.cases):
            self.cases.put(sys.intern(str(case.id)), case, number)
        self._files = FileWatch(inputs, folder)
        for side in inputs.live_systems.keys() - manifest.reused.keys():
            self._files.forget(side)
        self.memory = RunMemory(inputs, folder, manifest, self._files)
        self._prompts = system_prompts(inputs, manifest)
        self._unmasked = UnmaskedAnswers(folder.secrets)
        if budget := inputs.limits.budget:
            budget.add_earlier([*trial_charges(self.trials.values()), *judge_charges(folder.judgments)])

    def _start_from(self, trials: StoredDict[Slot, Trial]) -> None:
        self.trials, self.grades = trials, StoredDict[Slot, Grade]()
        # Kept apart, so that no trial has to be read to find them.
        self.remembered: set[Slot] = set()
        self._failed: set[Slot] = set()
        for trial in trials.values():
            self._note(trial)

    def add(self, trial: Trial) -> Trial:
        self._files.after_call()
        stored = self.keep(self.folder.trials.append(trial), self.folder.trials.line_count - 1)
        # Grade a masked answer now: only this process has the original, and it may end before grading.
        if self._unmasked.keep(trial, stored) and not self.inputs.evaluator.judge_models.models:
            case = self.cases[trial.output.case_id]
            grade = self._grade_here(case, stored, self.inputs.evaluator.grader_hash(case))
            self.folder.grades.append(grade)
        return stored

    def add_recorded(self) -> None:
        for side, system in self.inputs.systems.items():
            if isinstance(system, Recorded):
                originals, to_store = tee(self._new_recorded_trials(side, system))
                for (line, stored), trial in zip(
                    self.folder.trials.store_each(to_store), originals, strict=True
                ):
                    self._unmasked.keep(trial, self.keep(stored, line))

    def _new_recorded_trials(self, side: Side, system: Recorded) -> Iterator[Trial]:
        for case_id in self.cases:
            for trial in system.trials(side, case_id):
                stored = self.trials.get(trial.slot)
                if stored is None or (stored.output.error is not None and stored.output != trial.output):
                    yield trial
                else:
                    self._unmasked.keep(trial, stored)

    def grade_all(self) -> int:
        """Grade each output that lacks a valid grade from the present evaluator. Returns how many."""
        graded = self.grade_due()
        self._get_second_opinions()
        self._compare_pairs()
        return graded

    def grade_due(self) -> int:
        evaluator, self.grades = self.inputs.evaluator, self.folder.current_grades(self._on_disk)
        grader_of = cache(lambda case_id: evaluator.grader_hash(self.cases[case_id]))

        def is_due(slot: Slot) -> bool:
            grade = self.grades.get(slot)
            return grade is None or grade.grader != grader_of(slot.case_id) or grade.outcome == "ungraded"

        due = [slot for slot in self.trials if slot not in self._failed and is_due(slot)]
        if due:
            self.folder.withdraw_verdict()
            with usual_gc(evaluator.runs_user_code):
                self._grade_each(due)
        return len(due)

    def _grade_each(self, due: list[Slot]) -> None:
        evaluator = self.inputs.evaluator
        if evaluator.judge_models.models:
            with self._judging():
                for_each(due, lambda slot: self._grade(self.trials[slot]), self._judging_workers, "Judging")
        elif cluster := self.inputs.cluster():
            size = min(LARGEST_BATCH, 1 + len(due) // (4 * cluster.threads))
            batches = [due[start : start + size] for start in range(0, len(due), size)]
            for_each(batches, self._grade_on_cluster, 2 * cluster.threads, "Grading")
        else:
            # Case by case, so that what is found in one answer is still cached when an equal one comes.
            due.sort(key=attrgetter("case_id"))
            if evaluator.runs_user_code:
                # It may keep state, which a copy of the process would lose.
                grades = self._grades_of(due)
            else:
                grades = in_processes(self._grades_of, due, Grade, SMALLEST_SHARE)
            for (line, grade), slot in zip(self.folder.grades.store_each(grades), due, strict=True):
                self.grades.put(slot, grade, line)

    def _grades_of(self, slots: Iterable[Slot]) -> Iterator[Grade]:
        for case_id, of_case in groupby(slots, attrgetter("case_id")):
            case = self.cases[case_id]
            grader = self.inputs.evaluator.grader_hash(case)
            yield from (self._grade_here(case, self.trials[slot], grader) for slot in of_case)

    async def settle_grades(self, evidence: Evidence) -> None:
        """Has the judge confirm the verdicts that decide the case, and brings `evidence` up to date."""
        if not self.inputs.parameters.has_llm_judge:
            return
        opinions = self._second_opinions(evidence)
        while unsettled := opinions.next_unsettled(evidence):
            found = await opinions.settle(unsettled)
            revised = {g.trial.slot: await self._regrade(g.trial, found) for g in unsettled.answer.trials}
            for trials in (evidence.baseline, evidence.candidate):
                trials[:] = [g.with_grade(new) if (new := revised.get(g.trial.slot)) else g for g in trials]

    def look_for_rewordings(self, results: Iterable[CaseResult], evidence: Mapping[str, Evidence]) -> bool:
        """Asks about each case that regressed only on required phrases. Returns whether there was any."""
        if not self.inputs.parameters.has_llm_judge:
            return False
        found = (missing_facts(result, evidence[result.case_id]) for result in results)
        due = [missing for missing in found if missing and not missing.grade.reworded]

        async def ask(missing: MissingFacts) -> None:
            stored = self.grades[missing.grade.slot]
            case = self.cases[stored.slot.case_id]
            if grade := await with_judges_view(self.inputs.evaluator.judge_models, case, missing, stored):
                self.folder.withdraw_verdict()
                self._keep_grade(grade)

        if due:
            with self._judging():
                for_each(due, ask, self._judging_workers, "Looking for rewordings")
        return bool(due)

    async def add_and_grade(self, trial: Trial) -> GradedTrial:
        trial = self.add(trial)
        return GradedTrial(trial, None if trial.output.error else await self._grade(trial))

    def remove_trials(self, slots: Collection[Slot]) -> None:
        self.folder.remove_trials(slots)
        self._start_from(priced_trials(self.folder, self.manifest, self._on_disk))

    def add_note(self, note: str) -> None:
        self.manifest.notes.append(note)
        self.folder.freeze(self.manifest, self.inputs.cases)

    @property
    def is_release(self) -> bool:
        return (self.manifest.kind, self.manifest.stage) == ("release", "offline")

    def make_first_trials(
        self, sides: Collection[Side] = SIDES, widened: bool = False, only: Collection[str] | None = None
    ) -> str | None:
        """`only` names the cases to call, if not all."""
        live = [side for side in self.inputs.live_systems if side in sides]
        cases = self.cases if only is None else {i: self.cases[i] for i in self.cases if i in only}
        plan = FirstTrials(cases, live, self.manifest.gates, self.trials, self.add, widened) if live else None
        if not (plan and plan.size):
            return None
        began = time.time()
        stopped = self.follow(plan)
        read = self._files.read_by("candidate")
        if doubt := replayed_answers(self.inputs, self.manifest, self.trials, read, began):
            self.manifest.set_up_doubts[CACHE_GATE] = doubt
            self.folder.freeze(self.manifest, self.inputs.cases)
        return stopped

    def rerun_rounds(self, run: RunData, scope: Scope = "report") -> RerunRounds:
        live = self.inputs.live_systems if self.manifest.gates.confirm else {}
        return RerunRounds(
            run.manifest,
            run.verdict,
            run.case_results,
            run.evidence,
            live,
            self.add_and_grade,
            self.settle_grades,
            scope,
        )

    def follow_all(self, plans: Iterable[Plan]) -> str | None:
        for plan in plans:
            if stopped := self.follow(plan):
                return stopped
        return None

    def follow(self, plan: Plan) -> str | None:
        parameters, systems = self.inputs.parameters, self.inputs.live_systems
        try:
            with self._judging(), self._files.watching():
                stopped = dispatch(
                    plan, systems, parameters.concurrency, parameters.gates.invalid_pairs, self.inputs.limits
                )
        finally:
            self.folder.trials.sync()
            note_code_state(self.folder, systems.items())
            self._note_baseline_doubts()
        return stopped and self.inputs.secrets.hide(stopped)

    def evidence(self) -> dict[str, Evidence]:
        return gather(self.manifest, self.inputs.cases, self.trials, self.grades, self.folder.preferences())

    def reach_verdict(self, known: VerdictInputs | None = None) -> RunData:
        """The run so far, with its verdict, which is not stored. `known` defaults to the folder's."""
        evidence = self.evidence()
        may_cache = self._on_disk and self.is_release and not (known or self.manifest.stopped_at_block)
        known = known or VerdictInputs.of(self.folder, self.manifest)
        comparison = compare_sides(self.manifest, evidence, known.noise)
        verdict, results = reach_verdict(self.manifest, evidence, known, comparison)
        run = RunData(self.folder, self.manifest, verdict, results, evidence)
        if may_cache and not self.folder.has_hidden_secrets_in_cases(self.manifest):
            run.keep_comparison(comparison)
        return run

    def _grade_here(self, case: Case, trial: Trial, grader: str) -> Grade:
        grade = self.inputs.evaluator.grade(case, self._unmasked.to_grade(case, trial), grader, self._prompts)
        return self._unmasked.to_store(grade, self.grades.get(grade.slot))

    async def _grade(self, trial: Trial, found: Findings | JudgeError | None = None) -> Grade:
        evaluator, task = self.inputs.evaluator, await self._grading_task(trial, found)
        if evaluator.runs_user_code and (cluster := self.inputs.cluster()):
            return self._keep_grade((await cluster.grade([task]))[0])
        # The user's check may be slow, and would hold up every call in flight.
        if evaluator.runs_user_code:
            return self._keep_grade(await asyncio.to_thread(evaluator.grade, *task))
        return self._keep_grade(evaluator.grade(*task))

    async def _grade_on_cluster(self, slots: list[Slot]) -> list[Grade]:
        cluster = self.inputs.cluster()
        assert cluster
        tasks = [await self._grading_task(self.trials[slot]) for slot in slots]
        return [self._keep_grade(grade) for grade in await cluster.grade(tasks)]

    async def _grading_task(self, trial: Trial, found: Findings | JudgeError | None = None) -> ToGrade:
        case, evaluator = self.cases[trial.output.case_id], self.inputs.evaluator
        return (
            case,
            self._unmasked.to_grade(case, trial),
            evaluator.grader_hash(case),
            self._prompts,
            found or await evaluator.get_findings(case, trial.output),
        )

    def _keep_grade(self, grade: Grade) -> Grade:
        grade = self._unmasked.to_store(grade, self.grades.get(grade.slot))
        grade = self.folder.grades.append(grade)
        self.grades.put(grade.slot, grade, self.folder.grades.line_count - 1)
        return grade

    def _second_opinions(self, evidence: Evidence) -> SecondOpinions:
        return SecondOpinions(evidence.case, self.inputs.evaluator, self.manifest.gates)

    def _get_second_opinions(self) -> None:
        if not self.inputs.parameters.has_llm_judge:
            return
        if due := [
            case for case in self.evidence().values() if self._second_opinions(case).next_unsettled(case)
        ]:
            self.folder.withdraw_verdict()
            with self._judging():
                for_each(due, self.settle_grades, self._judging_workers, "Asking again")

    async def _regrade(self, trial: Trial, found: Findings | JudgeError) -> Grade:
        grade = self.grades[trial.slot]
        # Where only the count of opinions has changed, the user's checks need not run again.
        if isinstance(found, Findings) and grade.findings and found.says_the_same_as(grade.findings):
            return self._keep_grade(replace(grade, findings=found))
        return await self._grade(trial, found)

    def _compare_pairs(self) -> None:
        found = {}
        if which := self.manifest.gates.pairwise:
            with self._judging():
                judge = self.inputs.evaluator.judge_models.clients["judge"]
                found = judge_pairs(judge, self.evidence().values(), which, self._judging_workers)
        if self.inputs.rulings:
            found = with_rulings(found, self.evidence().values(), self.inputs.rulings)
        if found != self.folder.preferences():
            self.folder.withdraw_verdict()
            self.folder.write_preferences(found)

    @property
    def _judging_workers(self) -> int:
        # Twice the concurrency, since some workers only wait for a reply that another has requested.
        return 2 * max(
            model.spec.concurrency or 1 for model in self.inputs.evaluator.judge_models.models.values()
        )

    @contextmanager
    def _judging(self) -> Iterator[None]:
        panel = self.inputs.evaluator.judge_models
        # Connect to the cluster, if there is one, before any call is sent to it.
        self.inputs.cluster()
        try:
            with panel.open(self.folder.judgments, self.inputs.limits):
                yield
        finally:
            note_code_state(self.folder, panel.models.items())
            if (budget := self.inputs.limits.budget) and budget.stopped != self.manifest.out_of_money:
                self.manifest.out_of_money = budget.stopped
                self.folder.freeze(self.manifest, self.inputs.cases)

    def _note_baseline_doubts(self) -> None:
        if "baseline" not in self.inputs.systems:
            return  # A replay calls the candidate alone.
        baseline = self.inputs.systems["baseline"]
        found = [
            *files_of_the_change(baseline, self._files.strayed.get("baseline", ())),
            *stale_branch(baseline),
        ]
        if new := [doubt for doubt in found if doubt not in self.manifest.baseline_doubts]:
            self.manifest.baseline_doubts += new
            self.folder.freeze(self.manifest, self.inputs.cases)

    def keep(self, trial: Trial, line: int) -> Trial:
        """Takes in a trial that is stored on that line of the journal."""
        keep_stored_trial(self.trials, price(trial, self.manifest), line)
        self._note(trial)
        return trial

    def _note(self, trial: Trial) -> None:
        if trial.remembered_from:
            self.remembered.add(trial.slot)
        if trial.output.error:
            self._failed.add(trial.slot)
        elif self._failed:
            self._failed.discard(trial.slot)
