"""Which of a release's stages have passed."""

from contextlib import suppress
from typing import NamedTuple, get_args

from evalkit.analysis.stored_run import StoredRun
from evalkit.errors import InputError
from evalkit.pipeline.release_link import release_of
from evalkit.project import locate
from evalkit.records.results import GateResult, Stage, Status
from evalkit.records.stages import StageRun
from evalkit.store import RunFolder
from evalkit.views.markup import Block, tag

_STAGES: tuple[Stage, ...] = get_args(Stage)
_NAMES: dict[Stage, str] = {"offline": "Offline gate", "shadow": "Shadow", "canary": "Canary"}


class Standing(NamedTuple):
    status: Status
    run_id: str
    time: str


def release_folder(given: str) -> RunFolder:
    """The offline gate's folder: the one that is named, or the one that a named stage follows."""
    named = RunFolder(locate(given))
    try:
        release = release_of(named)
    except InputError as error:
        raise InputError(f"release: {error}") from None
    if release is None:
        raise InputError(f"release: {named} follows no offline run; name the offline gate's run folder")
    return release


def release_to_render(run: StoredRun) -> RunFolder | None:
    """A stage's release, whose page shows the stage's status."""
    release = release_of(run.folder) if run.manifest.stage != "offline" else None
    return release if release and release.verdict() else None


def standings(folder: RunFolder) -> dict[Stage, Standing]:
    """The latest verdict of each stage that the folder's release knows of."""
    if not (release := release_of(folder)):
        return {}
    verdict = release.verdict()
    status, time = (verdict.status, verdict.created_at) if verdict else ("invalid", "")
    latest = {one.stage: one for one in release.stages}
    offline: dict[Stage, Standing] = {"offline": Standing(status, release.manifest().run_id, time)}
    return offline | {stage: _standing(release, one) for stage, one in latest.items()}


def earlier_stages(folder: RunFolder, stage: Stage) -> list[GateResult]:
    """Healthy traffic does not clear a release that an earlier stage has stopped."""
    known = standings(folder)
    stopped = [
        f"the {_NAMES[name].lower()} gave {one.status} (run {one.run_id})"
        for name in _STAGES[: _STAGES.index(stage)]
        if (one := known.get(name)) and one.status != "pass"
    ]
    detail = f"{' and '.join(stopped)}. Settle that, and run this stage again"
    return [GateResult("earlier_stages", "review", detail)] if stopped else []


def _standing(release: RunFolder, reported: StageRun) -> Standing:
    """From the stage's own folder if that is still there, since a decision may have changed it."""
    folder = RunFolder(release.path / reported.path)
    with suppress(InputError, OSError):
        if folder.manifest().run_id == reported.run_id:
            verdict = folder.verdict()
            status, time = (verdict.status, verdict.created_at) if verdict else ("invalid", "")
            return Standing(status, reported.run_id, time)
    return Standing(reported.status, reported.run_id, reported.time)


def stages(run: StoredRun) -> Block:
    """The three stages in one line, each with its status."""
    own = Standing(run.verdict.status, run.manifest.run_id, run.verdict.created_at)
    known, steps = standings(run.folder) | {run.manifest.stage: own}, []
    for number, stage in enumerate(_STAGES, start=1):
        if one := known.get(stage):
            status = tag("span", one.status, css=f"ek-pill ek-{one.status}")
            about = f"Run {one.run_id}, {one.time or 'unfinished'}"
        else:
            status = tag("span", "not run", css="ek-muted")
            about = "None is linked to this run"
        steps.append(tag("div", tag("b", f"{number}. {_NAMES[stage]}"), " ", status, title=about))
    return Block.of(tag("div", *steps, css="ek-stages"))
