"""A shadow or canary stage's run folder: the same files, statuses and reports as the offline gate's."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.manifest import Component, FrozenCases, FrozenEvaluator, FrozenSystem, Manifest
from evalkit.records.outputs import Side
from evalkit.records.results import Stage
from evalkit.records.stages import TrafficSummary
from evalkit.util.encoding import digest, encode
from evalkit.util.errors import InputError
from evalkit.util.project import locate, output_path
from evalkit.util.secrets import Secrets
from evalkit.util.wording import listing
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.verdict.stage_statuses import release_of
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.runs.linked_stages import report_stage, update_linked_verdicts
from evalkit.workflows.runs.opening import new_run_id, open_folder
from evalkit.workflows.runs.verdict_files import write_verdict


@dataclass
class OpenStage:
    """A stage whose settings are frozen, and whose folder is locked against other writers."""

    folder: RunFolder
    manifest: Manifest
    # The manifest that the folder had before, if any.
    earlier: Manifest | None
    release: RunFolder | None
    cases: Sequence[Case] = ()

    @property
    def manifests(self) -> list[Manifest]:
        """Its own, and its release's."""
        return [self.manifest, self.release.manifest()] if self.release else [self.manifest]

    def freeze(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        hashes = {case.id: digest(case) for case in cases}
        self.manifest.cases = FrozenCases(digest(hashes), len(cases), "live traffic", hashes)
        self.folder.withdraw_verdict()
        self.folder.freeze(self.manifest, list(cases))

    def conclude(self, measured: TrafficSummary) -> RunData:
        """Write the verdict and the reports that need no kernel. The cases' trials must be stored."""
        folder, manifest = self.folder, self.manifest
        # A waiver is tied to this hash, and so expires when the gates find something else.
        manifest.evaluator = replace(
            manifest.evaluator, hash=digest([manifest.evaluator.hash, measured.gates])
        )
        self.freeze(self.cases)
        folder.write_traffic_summary(measured)
        run = RunData.open(folder)
        run.verdict, run.case_results = reach_verdict(
            manifest, run.evidence, VerdictInputs.of(folder, manifest)
        )
        if self.release:
            report_stage(self.release, folder, manifest.stage, manifest.run_id, run.verdict.status)
        write_verdict(run)
        return run


@contextmanager
def open_stage(
    stage: Stage,
    parameters: RolloutParameters,
    settings: Any,
    out: str | Path | None,
    sources: Mapping[Side, str],
    secrets: Secrets | None = None,
) -> Iterator[OpenStage]:
    """`settings` are all that decides the stage. `sources` say where each side's traffic is from."""
    with open_folder(out, secrets) as (folder, earlier, origin):
        release = _release_for(folder, earlier, parameters)
        gates = freeze_gates(parameters, [])
        frozen = msgspec.json.decode(folder.secrets.hide(encode(settings).decode()))
        gates.hash = digest([gates.hash, frozen])
        manifest = Manifest(
            **origin,
            cases=FrozenCases(digest([]), 0, "live traffic", {}),
            baseline=_system("baseline", parameters, sources),
            candidate=_system("candidate", parameters, sources),
            evaluator=FrozenEvaluator(digest([]), [], {}),
            gates=gates,
            redaction=parameters.redaction,
            stage=stage,
            stage_settings=frozen,
            release=os.path.relpath(release.path.resolve(), folder.path.resolve()) if release else None,
        )
        if earlier:
            _require_same_rules(folder, earlier, manifest)
        yield OpenStage(folder, manifest, earlier, release)


@contextmanager
def failure_reported(stage: Stage, parameters: RolloutParameters, out: str | Path | None) -> Iterator[None]:
    """A run that fails before its verdict is still its stage's latest, so it replaces an earlier pass."""
    try:
        yield
    except InputError:
        with suppress(InputError, OSError):
            _report_failure(stage, parameters, out)
        raise


def _report_failure(stage: Stage, parameters: RolloutParameters, out: str | Path | None) -> None:
    if not parameters.release:
        return
    release, run_id = release_folder(parameters.release), new_run_id()
    folder = RunFolder(output_path(out or f"outputs/{run_id}"))
    if folder.holds_run:
        manifest, verdict = folder.manifest(), folder.verdict()
        is_known = any(report.run_id == manifest.run_id for report in release.stages)
        if is_known or manifest.stage != stage or (verdict and verdict.run_id):
            return
        run_id = manifest.run_id
    report_stage(release, folder, stage, run_id, "invalid")
    update_linked_verdicts(release)


def release_folder(given: str) -> RunFolder:
    """The offline gate's folder: the one that is named, or the one that a named stage follows."""
    named = RunFolder(locate(given))
    try:
        release = release_of(named)
    except InputError as error:
        raise InputError(f"release: {error}") from None
    if release is None or release.manifest().kind == "try":
        raise InputError(f"release: {named} follows no offline run; name the offline gate's run folder")
    return release


def _release_for(
    folder: RunFolder, earlier: Manifest | None, parameters: RolloutParameters
) -> RunFolder | None:
    """A folder stays with its release, whether or not the parameters name that again."""
    named = release_folder(parameters.release) if parameters.release else None
    linked = release_of(folder) if earlier and earlier.release else None
    if named and linked and not named.path.samefile(linked.path):
        raise InputError(f"{folder} follows the release {linked}; use a new folder for {named}")
    if earlier and earlier.release and not (named or linked):
        raise InputError(f"{folder} follows a release that has moved; name its folder with `release`")
    return named or linked


def _system(side: Side, parameters: RolloutParameters, sources: Mapping[Side, str]) -> FrozenSystem:
    spec = getattr(parameters, side)
    name = spec and (spec.name or spec.model)
    component = Component(digest(sources[side]), sources[side])
    return FrozenSystem(name or side, "recorded", component.hash, {"recorded": component})


def _require_same_rules(folder: RunFolder, earlier: Manifest, manifest: Manifest) -> None:
    if earlier.stage != manifest.stage:
        raise InputError(f"{folder} holds the {earlier.stage} stage; give each stage a folder of its own")
    # By value, since 900 and 900.0 have different hashes.
    before, after = (
        compared.stage_settings | {"gates or metrics": replace(compared.gates, hash="")}
        for compared in (earlier, manifest)
    )
    if not (changed := [name for name in before | after if before.get(name) != after.get(name)]):
        manifest.gates.hash = earlier.gates.hash
    # Until some traffic has been judged, a mistake in the settings can be fixed in place.
    elif folder.traffic_summary():
        raise InputError(
            f"{folder} has frozen its settings, and these differ: {listing(changed)}. "
            "Put them back, or start again in a new folder"
        )
