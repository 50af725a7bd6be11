"""The status of a whole release, from its offline gate, its shadow and its canary.

Each stage has a status of its own, from its own gates. No stage's verdict passes unless all of those do.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.files.store import RunFolder
from evalkit.records.results import EARLIER_STAGES, LATER_STAGES, STATUSES, GateResult, Stage, Status, Verdict
from evalkit.records.stages import STAGE_NAMES, STAGES, StageRun
from evalkit.util.errors import InputError

_ADVICE: dict[Status, str] = {
    "block": "Fix the change and gate it in a new folder, or have a person waive the gate in that run",
    "review": "Settle that run, and this verdict follows",
    "invalid": "Run that stage again, and this verdict follows",
}


class StageState(NamedTuple):
    stage: Stage
    run_id: str
    folder_name: str
    # From the run's own gates.
    status: Status
    # None if the folder has been moved, deleted or used for another run.
    folder: RunFolder | None
    waivers: str | None = None


@dataclass(frozen=True)
class ReleaseStatus:
    # Every run of the release, and for each stage that has run, the one that decides its status.
    runs: list[StageState]
    current: dict[Stage, StageState]

    @property
    def statuses(self) -> dict[Stage, Status]:
        """A stage has not passed while one before it has not."""
        statuses: dict[Stage, Status] = {}
        for stage, state in self.current.items():
            is_held = state.status == "pass" and any(status != "pass" for status in statuses.values())
            statuses[stage] = "review" if is_held else state.status
        return statuses


def release_of(folder: RunFolder) -> RunFolder | None:
    """The offline gate's folder, which may be this one."""
    manifest = folder.manifest()
    if manifest.stage == "offline":
        return folder
    release = RunFolder((folder.path / manifest.release).resolve()) if manifest.release else None
    return release if release and release.holds_run and release.manifest().stage == "offline" else None


def release_with_stages(folder: RunFolder) -> RunFolder | None:
    """The folder's release, if a shadow or a canary is linked to that."""
    if not folder.holds_run:
        return None
    # Most runs have no stages, and their manifests are long.
    if not folder.stages.path.exists() and folder.traffic_summary() is None:
        return None
    release = release_of(folder)
    return release if release and release.stages.path.exists() else None


def release_status_of(release: RunFolder, fresh: Verdict | None = None) -> ReleaseStatus:
    """`fresh` is a verdict of one of the release's runs, which counts in place of the stored one."""
    offline_id, reports = release.manifest().run_id, list(release.stages)
    verdict = fresh if fresh and fresh.run_id == offline_id else release.verdict()
    status, waivers = (verdict.own_status, verdict.waivers) if verdict else ("invalid", None)
    offline = StageState("offline", offline_id, release.path.resolve().name, status, release, waivers)
    # In the order in which the runs began.
    latest = {report.run_id: report for report in reports}
    runs = [_state(release, report, fresh) for report in latest.values()]
    current: dict[Stage, StageState] = {"offline": offline}
    for stage in STAGES[1:]:
        if of_stage := [run for run in runs if run.stage == stage]:
            current[stage] = _deciding_run(of_stage, reports)
    return ReleaseStatus([offline, *runs], current)


def with_release_status(verdict: Verdict, folder: RunFolder) -> Verdict:
    """Adds gates for the release's other stages that have not passed. Without a release, nothing changes."""
    release = release_with_stages(folder) if verdict.run_id else None
    if release is None:
        return verdict
    whole_release = release_status_of(release, verdict)
    # An older canary's waiver counts too: it may be all that lifts a rollback.
    waived = [run for run in whole_release.runs if run.waivers and run.run_id != verdict.run_id]
    waivers = "; ".join(f"in the {STAGE_NAMES[run.stage]}, {run.waivers}" for run in waived)
    return replace(
        held_by(verdict, _other_stage_gates(whole_release, verdict)),
        stages=whole_release.statuses,
        other_waivers=waivers,
    )


def held_by(verdict: Verdict, holds: Iterable[GateResult]) -> Verdict:
    gates = [*verdict.own_gates, *holds]
    return replace(verdict, status=min((gate.status for gate in gates), key=STATUSES.index), gates=gates)


def _state(release: RunFolder, report: StageRun, fresh: Verdict | None) -> StageState:
    """From the stage's own folder if that is still there, since it may have changed without a report."""
    folder, status = RunFolder((release.path / report.path).resolve()), report.status
    with suppress(InputError, OSError):
        if folder.manifest().run_id == report.run_id:
            verdict = fresh if fresh and fresh.run_id == report.run_id else folder.verdict()
            if verdict and verdict.run_id:
                status = verdict.own_status
            elif status != "block":
                status = "invalid"
            waivers = verdict.waivers if verdict else None
            return StageState(report.stage, report.run_id, folder.path.name, status, folder, waivers)
    return StageState(report.stage, report.run_id, folder.path.name, status, None)


def _deciding_run(runs: list[StageState], reports: list[StageRun]) -> StageState:
    """The run that began last, unless another was rolled back, or has been blocked since that one began."""
    newest = runs[-1]
    began = next(place for place, report in enumerate(reports) if report.run_id == newest.run_id)
    before = {report.run_id: report.status for report in reports[:began]}
    for run in reversed(runs):
        if run.status == "block" and (run.stage == "canary" or before.get(run.run_id) != "block"):
            return run
    return newest


def _other_stage_gates(whole_release: ReleaseStatus, verdict: Verdict) -> Iterator[GateResult]:
    others = [
        run for run in whole_release.current.values() if run.run_id != verdict.run_id and run.status != "pass"
    ]
    earlier = [run for run in others if STAGES.index(run.stage) < STAGES.index(verdict.stage)]
    later = [run for run in others if run not in earlier]
    # A canary's `block` calls for a rollback, which takes evidence from its own traffic.
    if earlier:
        yield GateResult(EARLIER_STAGES, "review", _detail(earlier))
    if later:
        is_blocked = any(run.status == "block" for run in later)
        yield GateResult(LATER_STAGES, "block" if is_blocked else "review", _detail(later))


def _detail(runs: list[StageState]) -> str:
    found = []
    for run in runs:
        outcome = (
            "was rolled back" if (run.stage, run.status) == ("canary", "block") else f"gave {run.status}"
        )
        found.append(f"the {STAGE_NAMES[run.stage]} {outcome} (run {run.run_id}, in {run.folder_name})")
    worst = min((run.status for run in runs), key=STATUSES.index)
    return f"{' and '.join(found)}. {_ADVICE[worst]}"
