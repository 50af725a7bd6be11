"""What the project's earlier runs say about this run's baseline.

Both sides can break together, as when a bad change is committed to `main`, or an ignored index changes. So
the baseline is compared with the latest passing run of the same parameter file directly under `outputs/`, if
that had the same checks and judge. The gate `baseline_works` gives `review` if a high-risk case passed every
trial there and now fails on both sides, or if far fewer cases pass. Changed cases and accepted failures do
not count. Once a person accepts the gate and the run passes, later runs are compared with that one. In CI,
keep `outputs/` between jobs to get this check.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evalkit.files.store import RunFolder
from evalkit.records.approval import Approval, comparability_hash
from evalkit.records.cases import Case
from evalkit.records.manifest import ApprovedScore, Manifest
from evalkit.records.results import STATUSES, Verdict
from evalkit.util import git
from evalkit.util.errors import InputError
from evalkit.workflows.baseline.approved import score_on


def finished_runs(project: Path, *other_folders: Path) -> list[tuple[RunFolder, Verdict]]:
    """The readable offline runs under outputs/ and in the other folders, the newest first."""
    found = []
    for path in (*project.glob("outputs/*/"), *other_folders):
        with suppress(InputError, OSError, ValueError):
            folder = RunFolder(path)
            if (verdict := folder.verdict()) and verdict.stage == "offline":
                found.append((folder, verdict))
    return sorted(found, key=lambda run: run[1].run_id, reverse=True)


def last_passing_score(project: Path, manifest: Manifest, cases: Sequence[Case]) -> ApprovedScore | None:
    """A commit to main or a new index can break both sides. Only an earlier run's score shows that."""
    file = manifest.recipe and manifest.recipe.parameter_file
    if not file or "git" not in manifest.baseline.components:
        return None
    for folder, verdict in finished_runs(project):
        if verdict.status != "pass" or verdict.run_id >= manifest.run_id:
            continue
        with suppress(InputError, OSError, ValueError):
            earlier = folder.manifest()
            if not earlier.recipe or earlier.recipe.parameter_file != file:
                continue
            # A stricter check or another judge fails both sides although neither has changed.
            if _grading(earlier) != _grading(manifest):
                return None
            rates = dict(_pass_rates(folder, verdict, earlier, _may_be_merged(project, earlier, manifest)))
            if score := score_on(cases, rates):
                score.run = str(folder)
                return score
    return None


def _grading(manifest: Manifest) -> tuple[object, ...]:
    evaluator = manifest.evaluator
    thresholds = {m.name: m.threshold for m in manifest.gates.metrics if m.threshold is not None}
    return evaluator.checks, evaluator.judge, evaluator.embeddings, evaluator.code, thresholds


def _may_be_merged(project: Path, earlier: Manifest, manifest: Manifest) -> bool:
    """Whether the baseline has moved on from the commit that the earlier candidate was made on."""
    then, now = earlier.baseline.components.get("git"), manifest.baseline.components["git"].hash
    if not earlier.git_commit or (then and then.hash == now):
        return False
    return git.is_ancestor(project, earlier.git_commit, now)


def _pass_rates(
    folder: RunFolder, verdict: Verdict, earlier: Manifest, is_merged: bool
) -> Iterator[tuple[str, float]]:
    cases = {case.id: case for case in folder.cases(earlier)}
    for result in folder.results(verdict):
        if result.decision not in (None, "read") or result.movement == "incomparable":
            continue
        if result.case_id in cases and "pass_rate" in result.candidate:
            rate = result.candidate_passes / result.candidate_trials
            # The baseline need not pass a case that only an unmerged branch fixed.
            if not (is_merged and result.movement == "fixed"):
                rate = min(rate, result.baseline_passes / result.baseline_trials)
            yield comparability_hash(cases[result.case_id]), rate


def lost_approval(project: Path, approval: Approval) -> str | None:
    """A warning if the approved run's folder is here, and its status is worse than at promotion."""
    named = [project / approval.run_folder] if approval.run_folder else []
    for folder, verdict in finished_runs(project, *named):
        if verdict.run_id == approval.run_id and verdict.reasons:
            better = STATUSES[STATUSES.index(verdict.status) + 1 :]
            if approval.status in better:
                reason = verdict.reasons[0]
                return (
                    f"the approved run ({folder}) has changed from {approval.status} to {verdict.status} "
                    f"since it was promoted ({reason.name}: {reason.detail}). "
                    "Resolve that run's gates, or promote one that passes"
                )
    return None
