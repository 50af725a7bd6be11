"""Opens a run: locks its folder, freezes its manifest and starts its session."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from evalkit.files.store import RunFolder
from evalkit.files.store.on_disk import is_large
from evalkit.records.manifest import Manifest, RunKind
from evalkit.util.encoding import digest
from evalkit.util.project import output_path
from evalkit.util.secrets import Secrets
from evalkit.verdict.evidence.case_evidence import priced_trials
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.linked_stages import changing_verdict
from evalkit.workflows.runs.manifest import Origin, build_manifest, origin_of
from evalkit.workflows.runs.resuming import refuse_finished, refuse_other_kind, resume
from evalkit.workflows.runs.session import RunSession


def new_run_id() -> str:
    """Ids sort by time, also within a second."""
    moment = datetime.now(UTC)
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03x}{os.urandom(3).hex()}"


@contextmanager
def open_folder(
    out: str | Path | None, secrets: Secrets | None, parent: str = "outputs", run_id: str | None = None
) -> Iterator[tuple[RunFolder, Manifest | None, Origin]]:
    """Lock `out`, or a new folder in `parent`. Yields it, its manifest so far, and the next one's origin."""
    run_id = run_id or new_run_id()
    folder = RunFolder(output_path(out or f"{parent}/{run_id}"), secrets)
    with changing_verdict(folder):
        earlier = folder.manifest() if folder.holds_run else None
        yield folder, earlier, origin_of(run_id, earlier)


@contextmanager
def open_run(
    inputs: Inputs, out: str | Path | None, kind: RunKind, reuse: bool, run_id: str | None = None
) -> Iterator[RunSession]:
    """Start or resume a run. A folder that is refused is left unchanged."""
    parent = "outputs/noise" if kind == "noise" else "outputs"
    with open_folder(out, inputs.secrets, parent, run_id) as (folder, earlier, origin):
        if earlier:
            refuse_other_kind(folder, earlier, kind)
            inputs.evaluator.judge_models.resume(earlier.evaluator, folder.code_state())
        manifest, noise = build_manifest(inputs, earlier, origin)
        trials = priced_trials(folder, manifest, on_disk=is_large(len(inputs.cases)))
        # `evalkit score` has no systems, and grades a run of any kind.
        manifest.kind = earlier.kind if earlier and not inputs.systems else kind
        manifest.reused = dict(Counter(trial.side for trial in trials.values() if not trial.output.error))
        if earlier and trials:
            resume(inputs, folder, earlier, manifest)
        if inputs.live_systems and not reuse:
            refuse_finished(folder, is_noise_run=earlier is not None and kind == "noise")
        if inputs.systems or not earlier or _rules(earlier) != _rules(manifest):
            folder.withdraw_verdict()
            if noise.run_id:
                folder.write_noise(noise.values)
            folder.freeze(manifest, inputs.cases)
        session = RunSession(inputs, folder, manifest, trials)
        if earlier and not session.memory.resume(earlier):
            first_calls.forget(session)
        try:
            yield session
        finally:
            # Without it, later runs only lose some calls. It must not hide the error of a full disk.
            with suppress(OSError):
                session.memory.save(session.trials.values())


def _rules(manifest: Manifest) -> tuple[str, ...]:
    return manifest.cases.hash, manifest.evaluator.hash, manifest.gates.hash, digest(manifest.redaction)
