"""The link between a shadow or canary stage and the release that it follows."""

import os

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.stages import StageRun
from evalkit.store import RunFolder

# As long as the release's page may take to render.
_SECONDS_TO_WAIT = 60


def release_of(folder: RunFolder) -> RunFolder | None:
    """The offline gate's folder, which may be this one."""
    manifest = folder.manifest()
    if manifest.stage == "offline":
        return folder
    release = RunFolder((folder.path / manifest.release).resolve()) if manifest.release else None
    return release if release and release.holds_run and release.manifest().stage == "offline" else None


def report_to_release(run: StoredRun, is_renewal: bool = False) -> None:
    """Leave a stage's status in its release's folder, which then knows it wherever it is moved."""
    verdict = run.verdict
    if verdict.stage == "offline" or not (release := release_of(run.folder)):
        return
    # A decision on an older run, or on a stranger's, does not make it the release's latest.
    if is_renewal and {one.stage: one.run_id for one in release.stages}.get(verdict.stage) != verdict.run_id:
        return
    path = os.path.relpath(run.path.resolve(), release.path.resolve())
    with release.writing(wait=_SECONDS_TO_WAIT):
        if {one.stage: one.status for one in release.stages}.get(verdict.stage) != verdict.status:
            # They show the stage's earlier status.
            for name in ("report.html", "release.ipynb"):
                release.report(name).unlink(missing_ok=True)
        release.stages.append(
            StageRun(verdict.stage, verdict.run_id, path, verdict.status, verdict.created_at)
        )
