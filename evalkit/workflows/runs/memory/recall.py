"""Finds the baseline's trials of today's cases in earlier runs.

The trials come from earlier runs under `outputs/` and beside `--out`: releases, noise runs, sweeps and
`evalkit remember`. An earlier candidate counts once it is the baseline, as after a merge or
`evalkit promote`. A case gets about 12 trials at most, the newest first, and today's evaluator grades them.
The candidate is always called afresh. `remember: false` turns this off.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.manifest import Manifest
from evalkit.records.memory import MEMORY_FILE, Dependencies, MemoryRecord
from evalkit.records.outputs import Side
from evalkit.records.redaction import Redaction
from evalkit.records.trials import Grade, Trial
from evalkit.util import git
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError
from evalkit.util.secrets.marks import KEY_MARK
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.memory.sameness import Sameness
from evalkit.workflows.runs.setup_checks.answer_cache import CACHE_GATE

# More trials of a case add little to what is known about it, and slow every run.
MOST_TRIALS = 12
# A run that remembered holds what older runs had, so only new or rarely used cases lead this far back.
MOST_RUNS = 20
_RUN_FOLDERS = ("*", "*/*", "sweeps/*/candidates/*")


class Remembered(NamedTuple):
    trial: Trial
    # None if today's evaluator must grade it.
    grade: Grade | None


class Source(NamedTuple):
    """An earlier run, and those of its sides that were today's baseline."""

    folder: RunFolder
    manifest: Manifest
    sides: dict[Side, Dependencies]


@dataclass
class Recalled:
    """Trials and grades as the new run stores them."""

    trials: list[Trial] = field(default_factory=list)
    grades: list[Grade] = field(default_factory=list)
    dependencies: list[Dependencies] = field(default_factory=list)


def recall(inputs: Inputs, manifest: Manifest, out: Path, sameness: Sameness) -> Recalled:
    recalled, wanted = Recalled(), {case.id: case for case in inputs.cases}
    found: dict[str, list[Remembered]] = defaultdict(list)
    served = set[str]()
    for _, source in zip(range(MOST_RUNS), _sources(inputs.project, manifest, out, sameness), strict=False):
        try:
            held = _read(source, wanted, inputs)
        except (InputError, OSError):
            continue
        models = {name for trials in held.values() for trial, _ in trials if (name := trial.output.model)}
        if served and models and served.isdisjoint(models):
            break
        served |= models
        recalled.dependencies += source.sides.values() if held else ()
        for case_id, trials in held.items():
            # The start time tells a copy, in a copied folder or a sweep, from another trial.
            known = {trial.started for trial, _ in found[case_id]}
            found[case_id] += (one for one in trials if one.trial.started not in known)
            has_older = any(trial.remembered_from != source.manifest.run_id for trial, _ in trials)
            if has_older or sum(not trial.rerun for trial, _ in found[case_id]) >= MOST_TRIALS:
                del wanted[case_id]
        if not wanted:
            break
    repeats, is_judged = manifest.gates.repeats, bool(inputs.evaluator.judge_models.models)
    for trials in found.values():
        _add(recalled, _chosen(trials, repeats, is_judged), repeats)
    return recalled


def hides_as_much(now: Redaction | None, earlier: Redaction | None) -> bool:
    if not earlier or (now and now.everything):
        return True
    if not now or earlier.everything:
        return False
    return all({*getattr(earlier, kind)} <= {*getattr(now, kind)} for kind in ("patterns", "fields", "cases"))


def _sources(project: Path, manifest: Manifest, out: Path, sameness: Sameness) -> Iterator[Source]:
    """The newest first, back to the run that last found the baseline changed."""
    for folder, record in earlier_runs(project, out):
        # The gates take their noise from that run, and must not count its trials a second time.
        if record.run_id == manifest.gates.noise_run:
            continue
        try:
            if not any(used.settings == sameness.settings for used in record.sides.values()):
                continue
            earlier = folder.manifest()
            sides = {
                side: used
                for side, used in record.sides.items()
                if _can_be_trusted(earlier, side) and sameness.holds_for(folder, earlier, side, used)
            }
            if (
                sides
                and hides_as_much(manifest.redaction, earlier.redaction)
                and record.checksum == folder.checksum(earlier)
                # A pull request could commit a run in which the baseline fails what the change breaks.
                and not git.is_tracked(folder.path.resolve() / MEMORY_FILE)
            ):
                yield Source(folder, earlier, sides)
            if record.drift and sameness.has_components_of(folder, earlier, "baseline"):
                return
        except (InputError, OSError, ValueError):
            continue


def earlier_runs(project: Path, out: Path) -> list[tuple[RunFolder, MemoryRecord]]:
    patterns = [*((project / "outputs", pattern) for pattern in _RUN_FOLDERS), (out.parent, "*")]
    paths = set[Path]()
    for parent, pattern in patterns:
        with suppress(OSError):
            paths.update(parent.glob(f"{pattern}/{MEMORY_FILE}"))
    found = []
    for path in sorted(paths - {out / MEMORY_FILE}):
        with suppress(InputError, OSError):
            # The folder beside `out` may be a shared one, such as /tmp.
            is_own = path.is_file() and path.stat().st_uid == os.getuid()
            if is_own and (record := (folder := RunFolder(path.parent)).memory()):
                found.append((folder, record))
    return sorted(found, key=lambda run: run[1].run_id, reverse=True)


def _can_be_trusted(earlier: Manifest, side: Side) -> bool:
    if side == "baseline":
        return not earlier.baseline_doubts
    # A candidate with its baseline's hash may have differed from it in a way that evalkit cannot see.
    is_told_apart = earlier.kind == "noise" or earlier.candidate.hash != earlier.baseline.hash
    return is_told_apart and CACHE_GATE not in earlier.set_up_doubts


def _read(source: Source, wanted: dict[str, Case], inputs: Inputs) -> dict[str, list[Remembered]]:
    """By case id, the usable trials. Each names the run that made it."""
    folder, earlier, evaluator = source.folder, source.manifest, inputs.evaluator
    graders = {
        case.id: evaluator.grader_hash(wanted[case.id])
        for case in folder.cases(earlier)
        if case.id in wanted and _is_same_case(case, wanted[case.id], earlier.redaction)
    }
    if not graders:
        return {}
    # A Python check may read a file that has changed. Running it again costs no call.
    reuses_grades = evaluator.judge_models.models or not evaluator.runs_user_code
    grades, held = folder.current_grades(), defaultdict[str, list[Remembered]](list)
    for slot, trial in folder.current_trials().items():
        if slot.side not in source.sides or slot.case_id not in graders or trial.output.error:
            continue
        grade = grades.get(slot)
        if grade and grade.outcome == "ungraded":
            continue
        if not (reuses_grades and grade and grade.grader == graders[slot.case_id]):
            grade = None
        # A masked key cannot be graded as it was.
        if grade or not any(
            KEY_MARK in (answer.text or "") for answer in (trial.output, *trial.output.transcript)
        ):
            trial.remembered_from = trial.remembered_from or earlier.run_id
            held[slot.case_id].append(Remembered(trial, grade))
    return held


def _is_same_case(earlier: Case, now: Case, rules: Redaction | None) -> bool:
    """It must also still have the tags by which the earlier run's rules hid it."""
    hiding = {name.strip().casefold() for name in rules.cases} if rules else set()
    lost = {tag.casefold() for tag in earlier.tags} - {tag.casefold() for tag in now.tags}
    return (
        digest(earlier.input.without_expectations()) == digest(now.input.without_expectations())
        and not hiding & lost
    )


def _chosen(found: list[Remembered], repeats: int, is_judged: bool) -> list[Remembered]:
    """The newest first trials. A run's re-runs are taken all or none, since they stopped on an outcome."""
    found.sort(key=lambda one: one.trial.remembered_from or "", reverse=True)
    first = [one for one in found if not one.trial.rerun][: max(MOST_TRIALS, repeats)]
    if is_judged:
        # No more are judged again than a run without memory would have judged.
        first = [one for number, one in enumerate(first) if one.grade or number < repeats]
    reruns: list[Remembered] = []
    for _, run in groupby((one for one in found if one.trial.rerun), lambda one: one.trial.remembered_from):
        trials = list(run)
        if len(first) + len(reruns) < MOST_TRIALS and (not is_judged or all(one.grade for one in trials)):
            reruns += trials
    return first + reruns if first else []


def _add(recalled: Recalled, chosen: list[Remembered], repeats: int) -> None:
    # The lowest numbers stay free, so that a case's first trial is a fresh one if it has any.
    numbers = {False: repeats, True: 0}
    for trial, grade in chosen:
        trial.side, trial.calls, trial.output.trial = "baseline", 0, numbers[trial.rerun]
        numbers[trial.rerun] += 1
        recalled.trials.append(trial)
        if grade:
            recalled.grades.append(replace(grade, slot=trial.slot, reworded=False))
