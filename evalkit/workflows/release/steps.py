"""The steps of the offline gate: `evalkit capture`, `score` and `gate`."""

from pathlib import Path

from evalkit import privacy
from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.workflows.release.fail_fast import find_first_block
from evalkit.workflows.release.target import compare_with_target
from evalkit.workflows.runs import first_calls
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
        return session, first_calls.capture(session)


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
        run, stopped = _call_and_judge(session)
        if run.verdict.status != "invalid" and session.look_for_rewordings(run.case_results, run.evidence):
            run = session.reach_verdict()
        if stopped:
            run.verdict.notes.insert(0, f"Calls were stopped early: {stopped}")
        write_verdict(run)
        compare_with_target(inputs, run)
        return run


def _call_and_judge(session: RunSession) -> tuple[RunData, str | None]:
    """Make the first trials and the re-runs. Also returns why the calls stopped early, if they did."""
    stopped = None
    if session.inputs.parameters.fail_fast and "candidate" in session.inputs.live_systems:
        stopped = find_first_block(session)
    if session.manifest.stopped_at_block:
        return session.reach_verdict(), None
    stopped = stopped or first_calls.capture(session)
    session.grade_all()
    run = session.reach_verdict()
    if not stopped and first_calls.forget_if_relied_on(session, run.verdict):
        return _call_and_judge(session)
    while (
        session.manifest.gates.confirm
        and session.inputs.live_systems
        and not stopped
        and run.verdict.status != "invalid"
    ):
        trials = len(session.trials)
        stopped = session.follow_all(session.rerun_rounds(run))
        if len(session.trials) == trials:
            break
        run = session.reach_verdict()
        if not stopped and first_calls.forget_if_drifted(session, run.evidence):
            return _call_and_judge(session)
    return run, stopped
