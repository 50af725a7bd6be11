"""One run's use of earlier runs' trials, and the record that lets later runs use its own."""

from collections.abc import Collection
from pathlib import Path

from evalkit.files.store import RunFolder
from evalkit.records.manifest import Manifest
from evalkit.records.memory import Dependencies, MemoryRecord
from evalkit.records.outputs import Side
from evalkit.records.trials import Trial
from evalkit.verdict.trials.drift import SMALLEST_SAMPLE
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.memory.recall import Recalled, earlier_runs, hides_as_much, recall
from evalkit.workflows.runs.memory.sameness import Sameness, can_be_recognised, repository_hash, settings_hash
from evalkit.workflows.runs.used_files.watch import FileWatch


def why_not_remembered(inputs: Inputs) -> str | None:
    if not inputs.parameters.remember:
        return "`remember` is false"
    if "baseline" not in inputs.live_systems:
        return "the baseline is recorded"
    if not can_be_recognised(inputs.systems["baseline"]):
        return "an `http` baseline is remembered only if `revisions` or `model` names what is deployed"
    if len(inputs.cases) <= SMALLEST_SAMPLE:
        return f"with {SMALLEST_SAMPLE} cases or fewer, checking the memory costs all that it saves"
    return None


class RunMemory:
    def __init__(self, inputs: Inputs, folder: RunFolder, manifest: Manifest, files: FileWatch) -> None:
        self._inputs, self._folder, self._manifest, self._files = inputs, folder, manifest, files
        self._record = folder.memory() or MemoryRecord(manifest.run_id)
        # Taken before any call, since a call may set environment variables.
        self._settings = {
            side: settings_hash(system)
            for side, system in inputs.live_systems.items()
            if can_be_recognised(system)
        }

    @property
    def drift(self) -> str | None:
        return self._record.drift

    def find(self) -> Recalled:
        """Reads earlier runs, and changes nothing."""
        if why_not_remembered(self._inputs) or self.drift or "baseline" not in self._settings:
            return Recalled()
        # Without re-runs, a failure could not be checked against a fresh trial of the baseline.
        gates = self._manifest.gates
        if self._manifest.kind == "release" and not (gates.confirm and gates.rerun_budget):
            return Recalled()
        return recall(self._inputs, self._manifest, self._folder.path, self._sameness())

    def store(self, recalled: Recalled) -> list[tuple[int, Trial]]:
        """Returns the trials as stored, each after its line number."""
        for used in recalled.dependencies:
            self._add("baseline", used)
        self._folder.write_memory(self._record)
        trials = list(self._folder.trials.store_each(recalled.trials))
        self._folder.grades.extend(recalled.grades)
        return trials

    def resume(self, earlier: Manifest) -> bool:
        """Continues the folder's record. Returns whether the remembered trials in it may still be used."""
        sides = self._record.sides
        if self._record.checksum not in (None, self._folder.checksum(earlier)):
            sides.clear()
        for side in self._inputs.live_systems:
            if side not in self._manifest.reused:
                sides.pop(side, None)
            elif side not in sides or sides[side].settings != self._settings.get(side):
                # It is not known what made the stored trials, so no later run may use them.
                sides.pop(side, None)
                self._settings.pop(side, None)
        if self.drift or not self._inputs.parameters.remember:
            return False
        used = sides.get("baseline") if "baseline" in self._settings else None
        if used and not self._sameness().has_same_files(used):
            return False
        return hides_as_much(self._manifest.redaction, earlier.redaction)

    def is_recording_of_candidate(self) -> bool:
        """Whether the baseline is a side of an earlier run, and that side was today's candidate."""
        if not self._inputs.parameters.remember or "candidate" not in self._settings:
            return False
        baseline = self._inputs.systems["baseline"]
        source, side = baseline.spec.recorded, baseline.spec.side
        if not (side and isinstance(source, str | Path)):
            return False
        if not (folder := RunFolder(baseline.source_tree.path(source))).holds_run:
            return False
        earlier = folder.manifest()
        # The copy of an approved run has only its outputs, so look for the run itself too.
        for run, record in (
            (folder, folder.memory()),
            *earlier_runs(self._inputs.project, self._folder.path),
        ):
            if record and record.run_id == earlier.run_id and side in record.sides:
                return self._sameness("candidate").holds_for(run, earlier, side, record.sides[side])
        return False

    def note_drift(self, drift: str) -> None:
        self._record.drift = drift
        self._folder.write_memory(self._record)

    def save(self, trials: Collection[Trial]) -> None:
        """Call it when the run has stopped writing."""
        for side in (s for s in self._settings if any(trial.calls and trial.side == s for trial in trials)):
            system, used = self._inputs.systems[side], self._files.dependencies(side)
            used.commit = system.components["git"].hash if system.spec.git else None
            if used.any_file_in is not None and (system.spec.git or side == "candidate"):
                used.repository = repository_hash(system, self._manifest)
            self._add(side, used)
        if self._record.sides:
            self._record.checksum = self._folder.checksum(self._manifest)
        if self._record.sides or self._folder.memory():
            self._folder.write_memory(self._record)

    def _add(self, side: Side, used: Dependencies) -> None:
        known = self._record.sides.setdefault(side, Dependencies(self._settings[side]))
        known.files |= used.files
        known.written = sorted({*known.written, *used.written})
        known.commit = used.commit
        if used.any_file_in is not None:
            known.any_file_in, known.repository = used.any_file_in, used.repository

    def _sameness(self, side: Side = "baseline") -> Sameness:
        system, settings = self._inputs.systems[side], self._settings[side]
        return Sameness(system, self._manifest.system(side), self._manifest, settings, self._files.is_setting)
