"""Writes the manifest, and refuses to mix a folder's outputs with those of other cases or systems."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from evalkit.files.interop.results.found import FoundCases
from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenCases, Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.trials import Slot, Trial
from evalkit.systems.base import System
from evalkit.systems.build import freeze_system
from evalkit.util import git
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError
from evalkit.util.project import display_path, locate
from evalkit.util.secrets.marks import without_keys
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.system_changes import changes, state_aside
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.verdict.gates.loosening import loosened_gates, lowered_demands, lowered_shared_checks
from evalkit.verdict.reach_verdict import now
from evalkit.version import __version__
from evalkit.workflows.baseline.doubts import missing_files
from evalkit.workflows.baseline.earlier_runs import last_passing_score, lost_approval
from evalkit.workflows.baseline.recipe import recipe_of, resumed
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.setup_checks.answer_cache import CACHE_GATE
from evalkit.workflows.runs.setup_checks.same_sides import only_model_differs, same_sides, swapped_sides
from evalkit.workflows.runs.stored_noise import NoiseRun, read_noise_run
from evalkit.workflows.runs.used_files.watch import FileWatch


def new_run_id() -> str:
    """Ids sort by time, also within a second."""
    moment = datetime.now(UTC)
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03x}{os.urandom(3).hex()}"


def freeze(
    inputs: Inputs, folder: RunFolder, trials: Mapping[Slot, Trial], run_id: str, reuse: bool
) -> Manifest:
    """Changes nothing in the folder unless the run may go on in it."""
    earlier = folder.manifest() if folder.holds_run else None
    if earlier and earlier.stage != "offline":
        raise InputError(f"{folder} holds a {earlier.stage} stage; use a new folder for the offline gate")
    if earlier:
        inputs.evaluator.panel.resume(earlier.evaluator, folder.code_state())
    manifest, noise = _describe(inputs, earlier, run_id)
    manifest.reused = dict(Counter(trial.side for trial in trials.values() if not trial.output.error))
    if earlier and trials:
        state = folder.code_state()
        for side in manifest.reused:
            setattr(
                manifest, side, state_aside(earlier.system(side), state.get(side, {}), manifest.system(side))
            )
        advice = "Its outputs cannot stand for this run; use a new folder"
        if found := [
            *_differences(inputs, folder, earlier, manifest),
            *_edited_files(inputs, folder, manifest),
        ]:
            problems = (f"{folder} holds a run whose {difference}. {advice}" for difference in found)
            raise InputError(*map(inputs.secrets.hide, problems))
    verdict = folder.verdict()
    if verdict and verdict.status != "invalid" and inputs.live_systems and not reuse:
        raise InputError(
            f"{folder} already has a verdict ({verdict.status}), and a model can change behind its name. "
            "Use a new folder for new outputs, or --reuse (reuse=True) to judge the stored ones again"
        )
    if earlier and manifest.reused:
        # The rules that count are those in force when the first output was stored.
        versions = list(folder.manifests) or [earlier]
        first = max((n for n, version in enumerate(versions) if not version.reused), default=-1)
        manifest.recipe = resumed(versions[first].recipe, inputs.parameters)
        _note_changes_since(versions[first:], manifest, inputs.cases, folder)
    if earlier and "baseline" in manifest.reused:
        manifest.baseline_doubts = list(dict.fromkeys(earlier.baseline_doubts + manifest.baseline_doubts))
    if earlier and "candidate" in manifest.reused and CACHE_GATE in earlier.set_up_doubts:
        manifest.set_up_doubts[CACHE_GATE] = earlier.set_up_doubts[CACHE_GATE]
    if inputs.systems or not earlier or _rules(earlier) != _rules(manifest):
        folder.withdraw_verdict()
        if noise.run_id:
            folder.write_noise(noise.values)
        folder.freeze(manifest, inputs.cases)
    return manifest


def _rules(manifest: Manifest) -> tuple[str, ...]:
    return manifest.cases.hash, manifest.evaluator.hash, manifest.gates.hash, digest(manifest.redaction)


def _describe(inputs: Inputs, earlier: Manifest | None, run_id: str) -> tuple[Manifest, NoiseRun]:
    parameters, cases = inputs.parameters, inputs.cases
    baseline, candidate = (
        earlier.system(side) if earlier and not inputs.systems else freeze_system(side, inputs.systems[side])
        for side in SIDES
    )
    noise = NoiseRun(None, {}, [])
    if parameters.noise:
        noise = read_noise_run(RunFolder(locate(parameters.noise)), baseline, cases, inputs.evaluator.frozen)
    hashes = {case.id: digest(case) for case in cases}
    given = parameters.cases
    source = display_path(locate(given)) if isinstance(given, str | Path) else "in memory"
    source = given.label if isinstance(given, FoundCases) else source
    revisions = {case.id: case.revision or hashes[case.id] for case in cases}
    commit = git.current_commit(inputs.project)
    read_notes = (note for system in inputs.systems.values() for note in system.notes)
    manifest = Manifest(
        run_id=earlier.run_id if earlier else run_id,
        created_at=earlier.created_at if earlier else now(),
        evalkit_version=__version__,
        git_commit=commit,
        git_dirty=bool(commit) and git.has_uncommitted_changes(inputs.project),
        cases=FrozenCases(digest(hashes), len(cases), source, revisions),
        baseline=baseline,
        candidate=candidate,
        evaluator=inputs.evaluator.frozen,
        gates=freeze_gates(parameters, cases, noise.run_id),
        policy=inputs.policy,
        redaction=parameters.redact,
        notes=[*inputs.notes, *dict.fromkeys(read_notes), *noise.notes, *_new_judge(inputs)],
    )
    if system := inputs.systems.get("candidate"):
        manifest.recipe = recipe_of(system, parameters, inputs.parameter_file)
        manifest.same_sides = same_sides(inputs)
        manifest.only_model_differs = only_model_differs(inputs)
        manifest.baseline_doubts = list(missing_files(inputs.systems["baseline"], system))
        manifest.notes += _borrowed_files(inputs.systems["baseline"], manifest.baseline_doubts)
        if swapped := swapped_sides(inputs):
            manifest.set_up_doubts["sides_in_order"] = swapped
    elif earlier:
        manifest.set_up_doubts = dict(earlier.set_up_doubts)
        manifest.same_sides, manifest.only_model_differs = earlier.same_sides, earlier.only_model_differs
    if isinstance(given, FoundCases):
        manifest.result_gaps = given.gaps
    if inputs.approved:
        manifest.notes += inputs.approved.notes(manifest, cases)
        manifest.approved_score = inputs.approved.score(manifest, cases)
        if lost := lost_approval(inputs.project, inputs.approved.approval):
            manifest.set_up_doubts["approval_stands"] = lost
    else:
        manifest.approved_score = last_passing_score(inputs.project, manifest, cases)
    return manifest, noise


def _borrowed_files(baseline: System, doubts: list[str]) -> Iterator[str]:
    if doubts:
        yield f"The baseline from git is not complete. {' '.join(doubts)}"
    if (loan := baseline.home.loan) and loan.linked and not baseline.remote:
        yield f"The baseline shares the working tree's {listing(loan.linked)}, which is too much to copy."


def _new_judge(inputs: Inputs) -> Iterator[str]:
    """Where the baseline is an earlier run's, whose scores people may remember."""
    source = inputs.systems["baseline"].spec.recorded if inputs.systems else None
    if isinstance(source, str | Path) and (earlier := RunFolder(locate(source))).holds_run:
        before, now = earlier.manifest().evaluator, inputs.evaluator.frozen
        if before.judge and (before.judge, before.embeddings) != (now.judge, now.embeddings):
            yield (
                f"A new judge resets the baseline: its outputs were graded anew, and the scores in {earlier} "
                "do not compare with these."
            )


def _differences(inputs: Inputs, folder: RunFolder, earlier: Manifest, manifest: Manifest) -> Iterator[str]:
    # A side that never answered has nothing to mix up, so a mistyped address can be mended in place.
    for side in manifest.reused:
        before, after = earlier.system(side), manifest.system(side)
        if before.hash != after.hash:
            found = [f"it was a {before.kind} system"] * (before.kind != after.kind) or changes(before, after)
            yield f"{side} differs: {listing(map(str, found))}"
    if earlier.cases.hash != manifest.cases.hash:
        stored = {case.id: digest(without_keys(case.input)) for case in folder.cases(earlier)}
        # Stored inputs have had their secrets hidden.
        given = {case.id: digest(without_keys(case.input, inputs.secrets.hide)) for case in inputs.cases}
        kinds = {
            "new cases": [case_id for case_id in given if case_id not in stored],
            "cases now missing": [case_id for case_id in stored if case_id not in given],
            "another input for": [
                case_id for case_id in given if stored.get(case_id, given[case_id]) != given[case_id]
            ],
        }
        if any(kinds.values()):
            yield "cases differ: " + "; ".join(f"{kind} {listing(ids)}" for kind, ids in kinds.items() if ids)


def _edited_files(inputs: Inputs, folder: RunFolder, manifest: Manifest) -> Iterator[str]:
    watch = FileWatch(inputs, folder)
    for side in manifest.reused:
        if side in inputs.live_systems and (edited := watch.edited(side)):
            yield f"{side} was called before {listing(edited)} changed"


def _note_changes_since(
    versions: list[Manifest], manifest: Manifest, cases: list[Case], folder: RunFolder
) -> None:
    """`versions` are the folder's manifests, from the one under which its first output was stored."""
    origin = versions[0]
    # The stored cases have had their keys hidden, which is no change to them.
    cases = [without_keys(case, folder.secrets.hide) for case in cases]
    manifest.git_commit, manifest.git_dirty = origin.git_commit, origin.git_dirty
    manifest.loosened = list(loosened_gates(origin.gates, manifest.gates))
    if origin.policy and not manifest.policy:
        manifest.loosened.append(f"they no longer come from {origin.policy.revision}")
    for side in SIDES:
        if origin.system(side).prices not in (None, manifest.system(side).prices):
            manifest.loosened.append(f"the {side}'s prices changed")
    # Going back to the first rules is no loosening. Any others must be as strict as all that were tried.
    if (origin.cases.hash, origin.evaluator.hash) != (manifest.cases.hash, manifest.evaluator.hash):
        manifest.loosened += dict.fromkeys(_eased_grading(versions, manifest, cases, folder))
    if origin.evaluator.hash != manifest.evaluator.hash:
        is_new_judge = origin.evaluator.judge != manifest.evaluator.judge
        manifest.regraded.append("there is a new judge" if is_new_judge else "the evaluator changed")
    if origin.cases.hash != manifest.cases.hash:
        before = {case.id: case for case in folder.cases(origin)}
        corrected = [
            case.id for case in cases if digest(case.expectations) != digest(before[case.id].expectations)
        ]
        if corrected:
            manifest.regraded.append(
                f"{counted(len(corrected), 'case')} got other expectations ({listing(corrected)})"
            )


def _eased_grading(
    versions: list[Manifest], manifest: Manifest, cases: list[Case], folder: RunFolder
) -> Iterator[str]:
    for version in {version.cases.hash: version for version in versions}.values():
        if version.cases.hash != manifest.cases.hash:
            before = {case.id: case for case in folder.cases(version)}
            yield from (change for case in cases for change in lowered_demands(before[case.id], case))
    code = manifest.evaluator.code
    checks = [without_keys(check, folder.secrets.hide) for check in manifest.evaluator.checks]
    for version in versions:
        yield from lowered_shared_checks(version.evaluator.checks, checks)
        # Nobody can tell which way code has changed, but only a check that failed can have been eased.
        edited = [
            name for name, earlier in version.evaluator.code.items() if code.get(name, earlier) != earlier
        ]
        if edited and _candidate_failed_python_check(folder):
            yield f"the code of a Python check changed ({listing(edited)})"


def _candidate_failed_python_check(folder: RunFolder) -> bool:
    checks = (check for grade in folder.grades if grade.slot.side == "candidate" for check in grade.checks)
    return any(check.passed is False and check.kind.endswith("python") for check in checks)
