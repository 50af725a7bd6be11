"""Finds the baseline's answers to the tried cases in its recording or in earlier runs. It calls nothing.

The baseline is never called. If it is `recorded`, or earlier runs under `outputs/` hold its answers to the
same inputs, each case also shows the baseline's answer and how often it passed, and is marked `newly failing`
or `newly passing` where the two differ. A few trials prove neither; `evalkit gate` settles it.
`remember: false` leaves earlier runs unread.
"""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evalkit.files.readers.parameter_files import ParameterSource, read_parameters
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.files.store import RunFolder
from evalkit.records.manifest import Manifest
from evalkit.records.parameters import Parameters
from evalkit.systems.base import SourceTree, System
from evalkit.systems.build import build_system, freeze_system
from evalkit.systems.recorded import Recorded
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import scratch_folder
from evalkit.workflows.baseline.approved import resolve_approved
from evalkit.workflows.baseline.case_prompts import give_own_prompt
from evalkit.workflows.baseline.main_branch import baseline_from_main_branch
from evalkit.workflows.baseline.recipe import recipe_of
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.memory.recall import Recalled, earlier_runs, recall
from evalkit.workflows.runs.memory.sameness import Sameness, can_be_recognised, settings_hash
from evalkit.workflows.runs.used_files.watch import FileWatch


def earlier_baseline(
    source: ParameterSource, inputs: Inputs, manifest: Manifest, folder: RunFolder
) -> Recalled:
    """Also puts the baseline in the manifest. One that cannot be built gives a note, and stops no try."""
    problems = Problems()
    parameters, places = read_parameters(source, problems, Parameters, ("target", "noise"))
    spec = parameters.baseline
    if spec is None or not inputs.cases:
        return Recalled()
    may_be_remembered = parameters.remember and earlier_runs(inputs.project, folder.path)
    if spec.recorded is None and not spec.approved and not may_be_remembered:
        return Recalled()
    try:
        with scratch_folder() as scratch:
            system = _build(parameters, inputs.project, scratch, places)
            manifest.baseline = freeze_system("baseline", system)
            if isinstance(system, Recorded):
                return _from_recording(system, inputs)
            if not (may_be_remembered and can_be_recognised(system)):
                return Recalled()
            # A program's files are compared by a hash that leaves out those which the recipe names.
            recipe = (
                recipe_of(inputs.systems["candidate"], parameters, inputs.parameter_file)
                if spec.command
                else None
            )
            sameness = Sameness(
                system,
                manifest.baseline,
                replace(manifest, recipe=recipe),
                settings_hash(system),
                FileWatch(inputs, folder).is_setting,
            )
            return recall(inputs, manifest, folder.path, sameness)
    except InputError as error:
        manifest.notes.append(f"The baseline's answers are not shown: {error.problems[0]}")
        return Recalled()


def _build(parameters: Parameters, project: Path, scratch: Path, places: SourceLocations) -> System:
    baseline_from_main_branch(parameters, project, scratch)
    assert parameters.baseline
    spec = parameters.baseline
    if spec.approved:
        spec = resolve_approved(spec, SourceTree(project)).spec
    system = build_system("baseline", spec, project, scratch, places)
    give_own_prompt(system, parameters)
    return system


def _from_recording(system: Recorded, inputs: Inputs) -> Recalled:
    # This pairs the outputs with the cases. That it has outputs for other cases too is no fault here.
    with suppress(InputError):
        system.check_coverage(inputs.cases, len(inputs.cases))
    answered = (case for case in inputs.cases if not system.problem_with(case))
    trials = (trial for case in answered for trial in system.trials("baseline", case.id))
    return Recalled([trial for trial in trials if not trial.output.error])
