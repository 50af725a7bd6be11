"""Compares a finished run's candidate with the target. Nothing that happens here touches the verdict.

A target is any system, or `approved`. Once the verdict is written, it answers every case `repeats` times and
is graded like the two sides. The page and the summary show the candidate beside it. It gates nothing: if it
cannot be built or reached, the report says so and the verdict stands. Its outputs are in the run's `target/`
folder.
"""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.files.store.catalog import target_folder
from evalkit.privacy import redact_message
from evalkit.records.outputs import Side
from evalkit.records.parameters import SystemSpec
from evalkit.records.results import Verdict
from evalkit.systems.base import SourceTree, System
from evalkit.systems.build import build_system
from evalkit.systems.prompts import problem_asking
from evalkit.util.errors import InputError
from evalkit.util.project import scratch_folder
from evalkit.util.secrets import Secrets, from_environment
from evalkit.workflows.baseline.approved import resolve_approved
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.measurement import measure
from evalkit.workflows.runs.verdict_files import write_text_reports


def compare_with_target(inputs: Inputs, run: RunData) -> None:
    """Call it once the verdict is on disk, while the run's folder is still held."""
    folder, spec = target_folder(run.folder), inputs.parameters.target
    if spec is None and not folder.verdict():
        return
    folder.withdraw_verdict()
    if spec is not None:
        try:
            with scratch_folder() as scratch:
                target = _build_target(spec, inputs, scratch)
                specs = [target.spec, *(system.spec for system in inputs.systems.values())]
                variables = [name for spec in specs for name in spec.secret_variables]
                folder = target_folder(run.folder, Secrets(variables))
                measure(_against(target, inputs, run, folder.secrets), folder.path, [run.folder])
        # Whatever went wrong, the release keeps its verdict and its exit status.
        except Exception as error:
            message = redact_message(run.publishable(str(error)), run.manifest.redaction)
            with folder.writing():
                folder.write_verdict(Verdict.invalid("target", message), [])
    published = run.published()
    write_text_reports(run.folder, published.verdict, published)


def _build_target(spec: SystemSpec, inputs: Inputs, scratch: Path) -> System:
    approved = resolve_approved(spec, SourceTree(inputs.project)) if spec.approved else None
    spec = approved.spec if approved else replace(spec, name=spec.name or spec.model or "target")
    system = build_system("target", spec, inputs.project, scratch, SourceLocations())
    if approved:
        approved.check(system)
    for name in spec.variables:
        from_environment(name)
    for case in inputs.cases:
        if problem := problem_asking(system, case):
            raise InputError(f"{case.id}: {problem}")
    return system


def _against(target: System, inputs: Inputs, run: RunData, secrets: Secrets) -> Inputs:
    """The target takes the baseline's place, and the candidate's stored outputs are reused."""
    stored = SystemSpec(name=run.manifest.candidate.name, recorded=run.path, side="candidate")
    candidate = build_system("candidate", stored, inputs.project, run.path, SourceLocations())
    systems: dict[Side, System] = {"baseline": target, "candidate": candidate}
    parameters = replace(inputs.parameters, noise=None, pairwise=False)
    # A cluster is set up for the release's own two sides, so the target runs here.
    return dataclasses.replace(
        inputs,
        parameters=parameters,
        systems=systems,
        policy=None,
        approved=None,
        secrets=secrets,
        cluster=lambda: None,
    )
