"""Outputs that exist already: in a file, in memory, or in an earlier run."""

from pathlib import Path

from evalkit.errors import InputError, Problems
from evalkit.records.cases import Case
from evalkit.records.encoding import digest
from evalkit.records.manifest import Component
from evalkit.records.outputs import Failure, Output, Side, read_outputs
from evalkit.records.parameters import SystemSpec
from evalkit.records.trials import Trial
from evalkit.store import RunFolder
from evalkit.systems.base import Home, System
from evalkit.wording import listing


class Recorded(System):
    def __init__(self, spec: SystemSpec, home: Home) -> None:
        super().__init__(spec, home)
        is_path = isinstance(spec.recorded, str | Path)
        self.label = str(spec.recorded) if is_path else "outputs in memory"
        source = home.path(spec.recorded) if is_path else spec.recorded
        self._outputs: dict[str, list[tuple[Output, bool]]] = {}
        # For an earlier run: the input that each output answered.
        self._inputs: dict[str, str] | None = None
        if is_path and source.is_dir():
            outputs = self._from_run(RunFolder(source))
        elif spec.side:
            raise InputError(f"side: only a run folder has sides, and {self.label} is not one")
        else:
            problems = Problems()
            outputs = [(output, False) for output in read_outputs(source, "recorded", problems)]
            problems.raise_if_any()
        outputs.sort(key=lambda pair: (pair[0].case_id, pair[1], pair[0].trial))
        for pair in outputs:
            self._outputs.setdefault(pair[0].case_id, []).append(pair)
        self.components["recorded"] = Component(digest(outputs), self.label)

    def _from_run(self, folder: RunFolder) -> list[tuple[Output, bool]]:
        manifest, side = folder.manifest(), self.spec.side
        if side is None:
            raise InputError(
                f"side: is missing; say whether to take the baseline or the candidate of {folder}"
            )
        self.label = f"the {side} of run {manifest.run_id}"
        self.components |= manifest.system(side).components
        self.prices = self.prices or manifest.system(side).prices
        self._inputs = {case.id: digest(case.input) for case in folder.cases(manifest)}
        return [
            (trial.output, trial.rerun) for trial in folder.current_trials().values() if trial.side == side
        ]

    def problem_with(self, case: Case) -> str | None:
        if self._inputs and case.id in self._inputs and self._inputs[case.id] != digest(case.input):
            return f"input: differs from the one that {self.label} answered; capture this side again"
        return None

    def check_coverage(self, cases: list[Case], most_missing: int) -> None:
        ids = {case.id for case in cases}
        missing = [case.id for case in cases if case.id not in self._outputs]
        # An earlier run may rightly hold more cases than this one asks about.
        unknown = [] if self._inputs else [case_id for case_id in self._outputs if case_id not in ids]
        if unknown or len(missing) > most_missing:
            faults = [("outputs for unknown cases", unknown), ("no output for", missing)]
            detail = ", and ".join(f"{what} {listing(found, 10)}" for what, found in faults if found)
            raise InputError(f"{self.label} does not match the case set: it has {detail}")

    def outputs(self, case: Case) -> list[Output]:
        return [output for output, _ in self._outputs.get(case.id, ())]

    def trials(self, side: Side, case: Case) -> list[Trial]:
        absent = Output(case.id, error=Failure("missing", f"{self.label} has no output for this case"))
        return [Trial(side, output, rerun) for output, rerun in self._outputs.get(case.id, [(absent, False)])]
