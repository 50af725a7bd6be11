"""A shadow or canary stage's run folder: the same files, statuses and reports as the offline gate's."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit import git
from evalkit.comparison.circumstances import Circumstances
from evalkit.errors import InputError
from evalkit.gates.verdict import now, reach_verdict
from evalkit.pipeline.freeze import new_run_id
from evalkit.pipeline.frozen_gates import freeze_gates
from evalkit.pipeline.release_link import report_to_release
from evalkit.pipeline.reports import write_verdict
from evalkit.project import output_path, project_folder
from evalkit.records.cases import Case
from evalkit.records.encoding import digest, encode
from evalkit.records.manifest import Component, FrozenCases, FrozenEvaluator, FrozenSystem, Manifest
from evalkit.records.outputs import Side
from evalkit.records.results import Stage
from evalkit.records.stages import Measured
from evalkit.rollout import progress
from evalkit.rollout.settings import RolloutParameters
from evalkit.run import Run
from evalkit.secrets import Secrets
from evalkit.store import RunFolder
from evalkit.version import __version__
from evalkit.wording import listing


@dataclass
class OpenStage:
    """A stage whose settings are frozen, and whose folder is held against other writers."""

    folder: RunFolder
    manifest: Manifest
    # The manifest that the folder had before, if any.
    earlier: Manifest | None
    release: RunFolder | None

    def freeze(self, cases: Sequence[Case]) -> None:
        hashes = {case.id: digest(case) for case in cases}
        self.manifest.cases = FrozenCases(digest(hashes), len(cases), "live traffic", hashes)
        self.folder.withdraw_verdict()
        self.folder.freeze(self.manifest, list(cases))

    def conclude(self, measured: Measured, cases: Sequence[Case] = ()) -> Run:
        """Write the verdict and the reports that need no kernel. The cases' trials must be stored."""
        folder, manifest = self.folder, self.manifest
        stopped = progress.earlier_stages(self.release, manifest.stage) if self.release else []
        measured = replace(measured, gates=[*measured.gates, *stopped])
        # A waiver is tied to this hash, and so lapses when the gates find something else.
        manifest.evaluator = replace(
            manifest.evaluator, hash=digest([manifest.evaluator.hash, measured.gates])
        )
        self.freeze(cases)
        folder.write_measured(measured)
        run = Run.open(folder)
        run.verdict, run.case_results = reach_verdict(
            manifest, run.evidence, Circumstances.of(folder, manifest)
        )
        write_verdict(run)
        report_to_release(run)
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
    run_id = new_run_id()
    folder = RunFolder(output_path(out or f"outputs/{run_id}"), secrets)
    release = progress.release_folder(parameters.release) if parameters.release else None
    with folder.writing():
        earlier = folder.manifest() if folder.holds_run else None
        commit, gates = git.current_commit(project_folder()), freeze_gates(parameters, [])
        frozen = msgspec.json.decode(folder.secrets.hide(encode(settings).decode()))
        gates.hash = digest([gates.hash, frozen])
        manifest = Manifest(
            run_id=earlier.run_id if earlier else run_id,
            created_at=earlier.created_at if earlier else now(),
            evalkit_version=__version__,
            git_commit=commit,
            git_dirty=bool(commit) and git.has_uncommitted_changes(project_folder()),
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
        one.stage_settings | {"gates or metrics": replace(one.gates, hash="")} for one in (earlier, manifest)
    )
    if not (changed := [name for name in before | after if before.get(name) != after.get(name)]):
        manifest.gates.hash = earlier.gates.hash
    # Until some traffic has been judged, a mistake in the settings can be mended in place.
    elif folder.measured():
        raise InputError(
            f"{folder} has frozen its settings, and these differ: {listing(changed)}. "
            "Put them back, or start again in a new folder"
        )
