"""Decides whether a run may continue in a folder with outputs, and notes what has changed since.

- An unfinished or `invalid` folder resumes. Failed calls are tried again, and nothing stored is paid for
  twice.
- A folder with any other verdict and a live side is refused without `--reuse`, because a model can change
  behind its name. Reports say what was reused.
- It is refused if it was captured with another system, other case ids or other inputs. A side that has no
  output yet may be changed.
- With other expectations, checks or judge, or an evalkit that grades differently, both sides are graded
  again. The earlier grades are kept.
- If it was captured under stricter gates, expectations, checks or risks, the verdict is at best `review`.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

from evalkit.files.interop.cases.editing import with_wording
from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.manifest import Manifest, RunKind, metric_code_key
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Metric
from evalkit.systems.base import System
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError
from evalkit.util.secrets.marks import without_keys
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.system_changes import changes, ignoring_own_state
from evalkit.verdict.gates.loosening import loosened_gates, lowered_demands, lowered_shared_checks, regrouped
from evalkit.verdict.people.decisions import not_withdrawn
from evalkit.workflows.baseline.recipe import resumed
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.setup_checks.answer_cache import CACHE_GATE
from evalkit.workflows.runs.used_files.watch import FileWatch


def resume(inputs: Inputs, folder: RunFolder, earlier: Manifest, manifest: Manifest) -> None:
    """Refuse to mix the stored outputs with those of other cases or systems. Carry over what was known."""
    ignore_changes_made_by_calls(folder, earlier, manifest, manifest.reused)
    changed = [*_differences(inputs, folder, earlier, manifest), *_edited_files(inputs, folder, manifest)]
    if changed:
        advice = "Its outputs cannot be used for this run; use a new folder"
        problems = (f"{folder} holds a run whose {difference}. {advice}" for difference in changed)
        raise InputError(*map(inputs.secrets.hide, problems))
    if not manifest.reused:
        return
    # The rules that count are those in force when the first output was stored.
    versions = list(folder.manifests) or [earlier]
    first = max((n for n, version in enumerate(versions) if not version.reused), default=-1)
    manifest.recipe = resumed(versions[first].recipe, inputs.parameters)
    _note_changes_since(versions[first:], manifest, inputs.cases, folder)
    if "baseline" in manifest.reused:
        manifest.baseline_doubts = list(dict.fromkeys(earlier.baseline_doubts + manifest.baseline_doubts))
    if "candidate" in manifest.reused and CACHE_GATE in earlier.set_up_doubts:
        manifest.set_up_doubts[CACHE_GATE] = earlier.set_up_doubts[CACHE_GATE]


def note_code_state(folder: RunFolder, systems: Iterable[tuple[str, System]]) -> None:
    """So that a notebook can resume although the calls have filled a function's caches and counters."""
    state = {key: {name: now() for name, now in system.fingerprints.items()} for key, system in systems}
    if any(state.values()):
        folder.write_code_state(state)


def ignore_changes_made_by_calls(
    folder: RunFolder, earlier: Manifest, manifest: Manifest, sides: Iterable[Side]
) -> None:
    """A function whose caches or counters were filled by the earlier calls is still the same system."""
    state = folder.code_state()
    for side in sides:
        setattr(
            manifest,
            side,
            ignoring_own_state(earlier.system(side), state.get(side, {}), manifest.system(side)),
        )


def refuse_other_kind(folder: RunFolder, earlier: Manifest, kind: RunKind) -> None:
    if earlier.stage != "offline":
        raise InputError(f"{folder} holds a {earlier.stage} stage; use a new folder for the offline gate")
    if earlier.kind == "try":
        raise InputError(f"{folder} holds a try, whose answers no other run continues; use a new folder")
    if kind not in ("release", earlier.kind) and folder.verdict():
        raise InputError(f"{folder} holds a {earlier.kind} run; use a new folder for a {kind} run")


def refuse_finished(folder: RunFolder, is_noise_run: bool = False) -> None:
    """For live systems. Without --reuse, an old result would look like a new one."""
    verdict = folder.verdict()
    if verdict is None:
        return
    if verdict.status != "invalid":
        finished = f"already has a verdict ({verdict.status})"
    elif is_noise_run and not any(t.output.error for t in folder.current_trials().values()):
        finished = "already holds a noise run"
    else:
        return
    raise InputError(
        f"{folder} {finished}, and a model can change behind its name. "
        "Use a new folder for new outputs, or --reuse (reuse=True) to judge the stored ones again"
    )


def _differences(inputs: Inputs, folder: RunFolder, earlier: Manifest, manifest: Manifest) -> Iterator[str]:
    # A side that never answered may change, so that a mistyped address can be fixed in the same folder.
    for side in manifest.reused:
        before, after = earlier.system(side), manifest.system(side)
        if before.hash != after.hash:
            found = (
                changes(before, after) if before.kind == after.kind else [f"it was a {before.kind} system"]
            )
            yield f"{side} differs: {listing(map(str, found))}"
    if earlier.cases.hash != manifest.cases.hash:
        stored = {
            case.id: digest(without_keys(case.input.without_expectations())) for case in folder.cases(earlier)
        }
        # Stored inputs have had their secrets hidden.
        given = {
            case.id: digest(without_keys(case.input.without_expectations(), inputs.secrets.hide))
            for case in inputs.cases
        }
        kinds = {
            "new cases": [case_id for case_id in given if case_id not in stored],
            "cases now missing": [case_id for case_id in stored if case_id not in given],
            "another input or simulated user for"
            if any(c.input.simulated_user for c in inputs.cases)
            else "another input for": [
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
    versions: list[Manifest], manifest: Manifest, cases: Sequence[Case], folder: RunFolder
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
    # Returning to the first rules loosens nothing. Other rules must be as strict as every earlier version.
    if (origin.cases.hash, origin.evaluator.hash) != (manifest.cases.hash, manifest.evaluator.hash):
        manifest.loosened += dict.fromkeys(_loosened_grading(versions, manifest, cases, folder))
    if origin.evaluator.hash != manifest.evaluator.hash:
        is_new_judge = origin.evaluator.judge != manifest.evaluator.judge
        manifest.regraded.append("there is a new judge" if is_new_judge else "the evaluator changed")
    if origin.cases.hash != manifest.cases.hash:
        before = {case.id: case for case in folder.cases(origin)}
        corrected = [
            case.id
            for case in cases
            if digest(case.all_expectations) != digest(before[case.id].all_expectations)
        ]
        if corrected:
            manifest.regraded.append(
                f"{counted(len(corrected), 'case')} got other expectations ({listing(corrected)})"
            )


def _loosened_grading(
    versions: list[Manifest], manifest: Manifest, cases: Sequence[Case], folder: RunFolder
) -> Iterator[str]:
    for version in {version.cases.hash: version for version in versions}.values():
        if version.cases.hash != manifest.cases.hash:
            before = {case.id: case for case in folder.cases(version)}
            # A wording that a person added with a decision on this run is approved already.
            for ruling in not_withdrawn(list(folder.decisions)):
                if ruling.fact and ruling.wording and (old := before.get(ruling.case_id or "")):
                    before[old.id] = with_wording(old, ruling.fact, ruling.wording) or old
            for case in cases:
                yield from lowered_demands(before[case.id], case)
                yield from regrouped(version.gates.limits, before[case.id], case)
    code = manifest.evaluator.code
    checks = [without_keys(check, folder.secrets.hide) for check in manifest.evaluator.checks]
    for version in versions:
        yield from lowered_shared_checks(version.evaluator.checks, checks)
        # Edited code may be stricter or looser. It matters only if a check failed before the edit.
        edited = [
            name for name, earlier in version.evaluator.code.items() if code.get(name, earlier) != earlier
        ]
        metrics = [metric for metric in version.gates.metrics if metric_code_key(metric.name) in edited]
        for metric in metrics:
            edited.remove(metric_code_key(metric.name))
            if _counted_against_candidate(metric, folder):
                yield f"the code of the Python metric {metric.name} changed"
        if edited and _candidate_failed_python_check(folder):
            yield f"the code of a Python check changed ({listing(edited)})"


def _counted_against_candidate(metric: Metric, folder: RunFolder) -> bool:
    """Whether the candidate ever missed the threshold, or did worse than the baseline on a gated score."""
    # By side, then by grader and case. Higher is better, and a metric that did not apply scored lowest.
    scores: dict[str, dict[tuple[str, str], list[float]]] = {"baseline": {}, "candidate": {}}
    for grade in folder.grades:
        if metric.name in grade.metrics or metric.name in grade.inapplicable:
            score = grade.metrics.get(metric.name, -math.inf * metric.sign) * metric.sign
            scores[grade.slot.side].setdefault((grade.grader, grade.slot.case_id), []).append(score)
    for key, candidate in scores["candidate"].items():
        if metric.threshold is not None and any(
            -math.inf < s < metric.threshold * metric.sign for s in candidate
        ):
            return True
        if metric.gated and min(candidate) < max(scores["baseline"].get(key, [-math.inf])):
            return True
    return False


def _candidate_failed_python_check(folder: RunFolder) -> bool:
    checks = (check for grade in folder.grades if grade.slot.side == "candidate" for check in grade.checks)
    return any(check.passed is False and check.kind.endswith("python") for check in checks)
