"""What each stage does with inputs that are sound."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evalkit import privacy
from evalkit.analysis.stored_run import StoredRun
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.records.results import CaseResult, Verdict
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.verdict.trials.rerun_scheduler import Settled, confirmations
from evalkit.workflows.release.target import compare_with_target
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.linked_stages import changing_verdict
from evalkit.workflows.runs.manifest import freeze, new_run_id
from evalkit.workflows.runs.session import RunSession
from evalkit.workflows.runs.verdict_files import write_verdict


class Captured(NamedTuple):
    folder: RunFolder
    outputs: int
    failures: list[str]
    stopped: str | None


def capture(
    source: ParameterSource, out: str | Path | None, reuse: bool = False, gates_from: str | None = None
) -> Captured:
    with read_inputs(source, gates_from=gates_from) as inputs, _opened(inputs, out, reuse) as session:
        stopped = session.capture()
        failures = [str(trial.output.error) for trial in session.trials.values() if trial.output.error]
        return Captured(session.folder, len(session.trials) - len(failures), failures, stopped)


def score(source: ParameterSource, out: str | Path, gates_from: str | None = None) -> int:
    """Returns how many outputs needed grading."""
    with read_inputs(source, gates_from=gates_from, with_systems=False) as inputs:
        if not RunFolder(output_path(out)).holds_run:
            raise InputError(
                f"{out} holds no outputs to grade; run `evalkit capture` with the same --out first"
            )
        with _opened(inputs, out, reuse=True) as session:
            graded = session.grade_all()
    for client in inputs.evaluator.panel.clients.values():
        if client.given_up:
            cause = privacy.redact_message(inputs.secrets.hide(client.given_up), inputs.parameters.redact)
            raise InputError(f"grading stopped early: {cause}")
    return graded


def gate(
    source: ParameterSource, out: str | Path | None, reuse: bool = False, gates_from: str | None = None
) -> StoredRun:
    with (
        read_inputs(source, gates_from=gates_from, with_keys=not reuse) as inputs,
        _opened(inputs, out, reuse) as session,
    ):
        folder, manifest = session.folder, session.manifest
        stopped = session.capture()
        session.grade_all()
        verdict, results = reach_verdict(
            manifest, evidence := session.evidence(), VerdictInputs.of(folder, manifest)
        )
        if manifest.gates.confirm and inputs.live_systems and not stopped and verdict.status != "invalid":
            stored, stopped = (
                len(session.trials),
                _confirm(session, evidence, verdict, results, any(folder.decisions)),
            )
            if len(session.trials) > stored:
                verdict, results = reach_verdict(
                    manifest, evidence := session.evidence(), VerdictInputs.of(folder, manifest)
                )
        if verdict.status != "invalid" and session.look_for_rewordings(results, evidence):
            verdict, results = reach_verdict(
                manifest, evidence := session.evidence(), VerdictInputs.of(folder, manifest)
            )
        if stopped:
            verdict.notes.insert(0, f"Calls were stopped early: {stopped}")
        run = StoredRun(folder, manifest, verdict, results, evidence)
        write_verdict(run)
        compare_with_target(inputs, run)
        return run


@contextmanager
def _opened(inputs: Inputs, out: str | Path | None, reuse: bool) -> Iterator[RunSession]:
    run_id = new_run_id()
    folder = RunFolder(output_path(out or f"outputs/{run_id}"), inputs.secrets)
    with changing_verdict(folder):
        trials = folder.current_trials()
        yield RunSession(inputs, folder, freeze(inputs, folder, trials, run_id, reuse), trials)


def _confirm(
    session: RunSession,
    evidence: dict[str, Evidence],
    verdict: Verdict,
    results: list[CaseResult],
    has_decisions: bool,
) -> str | None:
    settled = Settled.by(verdict, results, has_decisions)
    live = session.inputs.live_systems
    plans = confirmations(
        session.manifest, evidence, live, session.add_and_grade, settled, session.settle_grades
    )
    return next(filter(None, map(session.follow, plans)), None)
