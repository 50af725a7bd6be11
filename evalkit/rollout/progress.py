"""Which of a release's stages have passed."""

from contextlib import suppress
from typing import NamedTuple, get_args

from evalkit.analysis.stored_run import StoredRun
from evalkit.errors import InputError
from evalkit.pipeline.release_link import release_of
from evalkit.project import locate
from evalkit.records.results import Stage, Status
from evalkit.records.stages import StageRun
from evalkit.store import RunFolder
from evalkit.views.markup import Block, tag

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


def release_with_page(run: StoredRun) -> RunFolder | None:
    """The stage's release, if that has a page, which is then out of date."""
    release = release_of(run.folder)
    return release if release and release.report("report.html").exists() else None


def standings(run: StoredRun) -> dict[Stage, Standing]:
    """For each stage that is known to have run, its latest verdict."""
    found: dict[Stage, Standing] = {}
    if release := release_of(run.folder):
        verdict = release.verdict()
        found["offline"] = Standing(
            verdict.status if verdict else "invalid",
            release.manifest().run_id,
            verdict.created_at if verdict else "",
        )
        latest = {one.stage: one for one in release.stages}
        found |= {stage: _standing(release, one) for stage, one in latest.items()}
    own = Standing(run.verdict.status, run.manifest.run_id, run.verdict.created_at)
    return found | {run.manifest.stage: own}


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
    """The three stages in a row, each with its status."""
    known, cards = standings(run), []
    for number, stage in enumerate(get_args(Stage), start=1):
        if one := known.get(stage):
            status = tag("span", one.status, css=f"ek-pill ek-{one.status}")
            about = f"Run {one.run_id}" + ("" if one.time else ", unfinished")
        else:
            status = tag("span", "not run", css="ek-muted")
            about = "None is linked to this run"
        title = tag("div", tag("b", f"{number}. {_NAMES[stage]}"), " ", status)
        cards.append(
            tag(
                "div",
                title,
                tag("div", about, css="ek-muted"),
                title=one.time if one else "",
                style="flex: 1 1 14em",
            )
        )
    return Block.of(
        tag("div", *cards, style="display: flex; flex-wrap: wrap; gap: 0.5em 2em; margin: 0.8em 0")
    )
