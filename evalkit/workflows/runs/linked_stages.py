"""Keeps the stored verdicts of a release and of its shadow and canary stages in step.

`release` links a stage to the offline gate's folder. From then on, no verdict of the release passes unless
every stage that has run does. For example, once the canary is rolled back, the offline run says `block` too:
on its page, in `verdict.json`, in the history, and to `evalkit promote`.

Gate:
    earlier_stages: Gives `review` while a stage before this one has not passed.
    later_stages: Blocks if a later stage, or another run of this one, is blocked. It gives `review` if that
        is undecided or invalid.

- Neither gate can be waived. Decide in the folder that it names, and the other verdicts follow.
- The run that began last counts for its stage, unless an older one has been blocked since.
- A rollback stands, whatever is run afterwards, until a person waives its gates in that canary's folder. Gate
  a fixed candidate in a new folder.

`stages` in `verdict.json` has each stage's status. When one changes, the commands render all of the release's
pages again. From Python those pages are removed, and `evalkit report` renders one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.results import Stage, Status
from evalkit.records.stages import StageRun
from evalkit.util.clock import now
from evalkit.util.errors import InputError
from evalkit.verdict.stage_statuses import (
    release_of,
    release_status_of,
    release_with_stages,
    with_release_status,
)
from evalkit.workflows.runs.verdict_files import write_verdict

# As long as a page may take to render.
SECONDS_TO_WAIT_FOR_OTHERS = 60


@contextmanager
def changing_verdict(folder: RunFolder, wait: float = 0) -> Iterator[None]:
    """Lock a run's folder. Afterwards, update its release's other verdicts, even if this run failed."""
    was_locked = False
    try:
        with folder.writing(wait):
            was_locked = True
            yield
    finally:
        # Outside the lock, or two commands could each wait for the other's folder.
        if was_locked:
            update_linked_verdicts(folder)


def report_stage(release: RunFolder, folder: RunFolder, stage: Stage, run_id: str, status: Status) -> None:
    """Store a stage's status in its release's folder, so that the status survives if either is moved."""
    path = os.path.relpath(folder.path.resolve(), release.path.resolve())
    last = {report.run_id: (report.status, report.path) for report in release.stages}
    if last.get(run_id) != (status, path):
        with release.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS):
            release.stages.append(StageRun(stage, run_id, path, status, now()))


def update_linked_verdicts(folder: RunFolder) -> None:
    """Rewrites each verdict of the folder's release that is out of date, and removes its page."""
    release = release_with_stages(folder)
    if release is None:
        return
    for run in release_status_of(release).runs[1:]:
        if run.folder:
            report_stage(release, run.folder, run.stage, run.run_id, run.status)
    for linked in linked_folders(folder):
        # If another command holds the folder, it will include the release's status in its own verdict.
        with suppress(InputError):
            _update_verdict(linked)


def linked_folders(folder: RunFolder) -> list[RunFolder]:
    """The folders of the release and its stages that hold a verdict, this one among them."""
    release = release_with_stages(folder)
    if release is None:
        return []
    found = []
    for run in release_status_of(release).runs:
        # A release's folder may be untrusted, so the stage must link back to it.
        named = release_of(run.folder) if run.folder else None
        if run.folder and named and named.path.samefile(release.path):
            verdict = run.folder.verdict()
            if verdict and verdict.run_id:
                found.append(run.folder)
    return found


def _update_verdict(folder: RunFolder) -> None:
    if not _is_out_of_date(folder):
        return
    with folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS):
        if _is_out_of_date(folder):
            run = RunData.open(folder)
            run.verdict.created_at = now()
            for name in ("report.html", "release.ipynb"):
                folder.report(name).unlink(missing_ok=True)
            write_verdict(run)


def _is_out_of_date(folder: RunFolder) -> bool:
    stored = folder.verdict()
    return stored is not None and with_release_status(stored, folder) != stored
