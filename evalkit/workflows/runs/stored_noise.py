"""Takes run-to-run noise from an earlier run of the same baseline, cases and evaluator."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenEvaluator, FrozenSystem
from evalkit.util.encoding import digest
from evalkit.verdict.evidence.system_changes import ignoring_own_state, known_differences

# With fewer repeated trials than this, a noisy system too often looks steady by luck. It is a rule of thumb.
FEWEST_REPEATED_TRIALS = 50


class NoiseRun(NamedTuple):
    run_id: str | None
    values: dict[str, list[list[float]]]
    notes: list[str]


def read_noise_run(
    folder: RunFolder, baseline: FrozenSystem, cases: Sequence[Case], evaluator: FrozenEvaluator
) -> NoiseRun:
    run = RunData.open(folder)
    trials = run.baseline_trials()
    baseline = ignoring_own_state(run.manifest.baseline, folder.code_state().get("baseline", {}), baseline)
    if found := known_differences(run.manifest.baseline, baseline):
        mismatch = f"its baseline is another ({found[0]})"
    elif _graded_content([known.case for known in run.evidence.values()]) != _graded_content(cases):
        mismatch = "its cases differ"
    elif run.manifest.evaluator.hash != evaluator.hash:
        mismatch = "its evaluator differs"
    elif sum(len(case[1:]) for case in trials.values()) < FEWEST_REPEATED_TRIALS:
        mismatch = f"it has fewer than {FEWEST_REPEATED_TRIALS} repeated trials"
    else:
        rows = [[graded.values() for graded in case] for case in trials.values()]
        names = sorted({name for case in rows for trial in case for name in trial})
        series = {name: [[trial[name] for trial in case if name in trial] for case in rows] for name in names}
        repeated = {name: [case for case in found if len(case) > 1] for name, found in series.items()}
        return NoiseRun(run.manifest.run_id, repeated, [])
    return NoiseRun(None, {}, [f"The noise run in {folder} was not used, because {mismatch}."])


def _graded_content(cases: Sequence[Case]) -> dict[str, str]:
    return {case.id: digest([case.input, case.expectations]) for case in cases}
