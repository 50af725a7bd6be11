"""The steps of the offline gate: `evalkit capture`, `score` and `gate`."""

from pathlib import Path

from evalkit import privacy
from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.verdict.trials.rerun_scheduler import BeforeReruns, rerun_rounds
from evalkit.workflows.release.target import compare_with_target
from evalkit.workflows.runs.inputs import read_inputs
from evalkit.workflows.runs.opening import open_run
from evalkit.workflows.runs.session import RunSession
from evalkit.workflows.runs.verdict_files import write_verdict


def capture(
    source: ParameterSource, out: str | Path | None, reuse: bool = False, gates_from: str | None = None
) -> tuple[RunSession, str | None]:
    """Returns the finished session, and why the calls stopped early, if they did."""
    with (
        read_inputs(source, gates_from=gates_from) as inputs,
        open_run(inputs, out, "release", reuse) as session,
    ):
        return session, session.capture()


def score(source: ParameterSource, out: str | Path, gates_from: str | None = None) -> int:
    """Returns how many outputs needed grading."""
    with read_inputs(source, gates_from=gates_from, with_systems=False) as inputs:
        if not RunFolder(output_path(out)).holds_run:
            raise InputError(
                f"{out} holds no outputs to grade; run `evalkit capture` with the same --out first"
            )
        with open_run(inputs, out, "release", reuse=True) as session:
            graded = session.grade_all()
    for client in inputs.evaluator.judge_models.clients.values():
        if client.given_up:
            cause = privacy.redact_message(inputs.secrets.hide(client.given_up), inputs.parameters.redact)
            raise InputError(f"grading stopped early: {cause}")
    return graded


def gate(
    source: ParameterSource, out: str | Path | None, reuse: bool = False, gates_from: str | None = None
) -> RunData:
    with (
        read_inputs(source, gates_from=gates_from, with_keys=not reuse) as inputs,
        open_run(inputs, out, "release", reuse) as session,
    ):
        stopped = session.capture()
        session.grade_all()
        run = session.reach_verdict()
        may_rerun = session.manifest.gates.confirm and inputs.live_systems and not stopped
        if may_rerun and run.verdict.status != "invalid":
            first_trials = len(session.trials)
            stopped = _rerun(session, run)
            if len(session.trials) > first_trials:
                run = session.reach_verdict()
        if run.verdict.status != "invalid" and session.look_for_rewordings(run.case_results, run.evidence):
            run = session.reach_verdict()
        if stopped:
            run.verdict.notes.insert(0, f"Calls were stopped early: {stopped}")
        write_verdict(run)
        compare_with_target(inputs, run)
        return run


def _rerun(session: RunSession, run: RunData) -> str | None:
    """Make the re-runs that the verdict so far calls for. Returns why they stopped early, if they did."""
    settled = BeforeReruns.of(run.verdict, run.case_results, any(run.folder.decisions))
    live = session.inputs.live_systems
    plans = rerun_rounds(
        session.manifest, run.evidence, live, session.add_and_grade, settled, session.settle_grades
    )
    for plan in plans:
        if stopped := session.follow(plan):
            return stopped
    return None
