"""Builds a run's manifest from its inputs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from evalkit.files.interop.results.model import CasesFromResults
from evalkit.files.store import RunFolder
from evalkit.records.manifest import FrozenCases, Manifest
from evalkit.records.outputs import SIDES
from evalkit.systems.base import System
from evalkit.systems.build import freeze_system
from evalkit.util import git
from evalkit.util.clock import now
from evalkit.util.encoding import digest
from evalkit.util.project import display_path, locate, project_folder
from evalkit.util.wording import listing
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.version import __version__
from evalkit.workflows.baseline.doubts import missing_files
from evalkit.workflows.baseline.earlier_runs import last_passing_score, lost_approval
from evalkit.workflows.baseline.recipe import recipe_of
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.setup_checks.same_sides import only_model_differs, same_sides, swapped_sides
from evalkit.workflows.runs.stored_noise import NoiseRun, read_noise_run


class Origin(TypedDict):
    """The manifest's fields that say when, and from which code, a run was made."""

    run_id: str
    created_at: str
    evalkit_version: str
    git_commit: str | None
    git_dirty: bool


def origin_of(run_id: str, earlier: Manifest | None) -> Origin:
    """A resumed run keeps the id and time of its `earlier` manifest."""
    commit = git.current_commit(project_folder())
    return Origin(
        run_id=earlier.run_id if earlier else run_id,
        created_at=earlier.created_at if earlier else now(),
        evalkit_version=__version__,
        git_commit=commit,
        git_dirty=bool(commit) and git.has_uncommitted_changes(project_folder()),
    )


def build_manifest(inputs: Inputs, earlier: Manifest | None, origin: Origin) -> tuple[Manifest, NoiseRun]:
    parameters, cases = inputs.parameters, inputs.cases
    baseline, candidate = (
        earlier.system(side) if earlier and not inputs.systems else freeze_system(side, inputs.systems[side])
        for side in SIDES
    )
    noise = NoiseRun(None, {}, [])
    if parameters.noise:
        noise = read_noise_run(RunFolder(locate(parameters.noise)), baseline, cases, inputs.evaluator.frozen)
    read_notes = (note for system in inputs.systems.values() for note in system.notes)
    manifest = Manifest(
        **origin,
        cases=freeze_cases(inputs),
        baseline=baseline,
        candidate=candidate,
        evaluator=inputs.evaluator.frozen,
        gates=freeze_gates(parameters, cases, noise.run_id),
        policy=inputs.policy,
        redaction=parameters.redact,
        notes=[*inputs.notes, *dict.fromkeys(read_notes), *noise.notes, *_note_on_new_judge(inputs)],
    )
    if system := inputs.systems.get("candidate"):
        manifest.recipe = recipe_of(system, parameters, inputs.parameter_file)
        manifest.same_sides = same_sides(inputs)
        manifest.only_model_differs = only_model_differs(inputs)
        manifest.baseline_doubts = list(missing_files(inputs.systems["baseline"], system))
        manifest.notes += _notes_on_git_baseline(inputs.systems["baseline"], manifest.baseline_doubts)
        if swapped := swapped_sides(inputs):
            manifest.set_up_doubts["sides_in_order"] = swapped
    elif earlier:
        manifest.set_up_doubts = dict(earlier.set_up_doubts)
        manifest.same_sides, manifest.only_model_differs = earlier.same_sides, earlier.only_model_differs
    if isinstance(parameters.cases, CasesFromResults):
        manifest.result_gaps = parameters.cases.gaps
    if inputs.approved:
        manifest.notes += inputs.approved.notes(manifest, cases)
        manifest.approved_score = inputs.approved.score(manifest, cases)
        if lost := lost_approval(inputs.project, inputs.approved.approval):
            manifest.set_up_doubts["approval_stands"] = lost
    else:
        manifest.approved_score = last_passing_score(inputs.project, manifest, cases)
    return manifest, noise


def freeze_cases(inputs: Inputs) -> FrozenCases:
    cases, given = inputs.cases, inputs.parameters.cases
    hashes, revisions = {}, {}
    for case in cases:
        hashes[case.id] = digest(case)
        revisions[case.id] = case.revision or hashes[case.id]
    source = display_path(locate(given)) if isinstance(given, str | Path) else "in memory"
    source = given.label if isinstance(given, CasesFromResults) else source
    return FrozenCases(digest(hashes), len(cases), source, revisions)


def _notes_on_git_baseline(baseline: System, doubts: list[str]) -> Iterator[str]:
    if doubts:
        yield f"The baseline from git is not complete. {' '.join(doubts)}"
    if (loan := baseline.source_tree.untracked) and loan.linked and not baseline.remote:
        yield f"The baseline shares the working tree's {listing(loan.linked)}, which is too much to copy."


def _note_on_new_judge(inputs: Inputs) -> Iterator[str]:
    """A note for a baseline taken from an earlier run, whose scores came from another judge."""
    source = inputs.systems["baseline"].spec.recorded if inputs.systems else None
    if isinstance(source, str | Path) and (earlier := RunFolder(locate(source))).holds_run:
        before, now = earlier.manifest().evaluator, inputs.evaluator.frozen
        if before.judge and (before.judge, before.embeddings) != (now.judge, now.embeddings):
            yield (
                f"A new judge resets the baseline: its outputs were graded anew, and the scores in {earlier} "
                "do not compare with these."
            )
