"""Comparisons that gate nothing, made with the ordinary stages: with a target, and across a bridge."""

from collections.abc import Iterable

from evalkit.analysis.stored_run import StoredRun
from evalkit.files.store import RunFolder
from evalkit.records.results import GateResult
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.manifest import freeze, new_run_id
from evalkit.workflows.runs.session import RunSession

NO_RELEASE = "no_release"


def open_session(inputs: Inputs, folder: RunFolder) -> RunSession:
    """The caller holds the folder."""
    trials = folder.current_trials()
    return RunSession(inputs, folder, freeze(inputs, folder, trials, new_run_id(), reuse=True), trials)


def measure(inputs: Inputs, folder: RunFolder, paid_for: Iterable[RunFolder]) -> StoredRun:
    """First trials and their grades. The judge is not asked again what it was asked in `paid_for`."""
    with folder.writing():
        session = open_session(inputs, folder)
        known = {judgment.key for judgment in folder.judgments}
        folder.judgments.extend(one for run in paid_for for one in run.judgments if one.key not in known)
        stopped = session.capture()
        session.grade_all()
        verdict, results = reach_verdict(session.manifest, evidence := session.evidence(), VerdictInputs())
        fault = stopped or next(filter(None, (one.fault() for one in evidence.values())), None)
        # So that no CI takes the folder for a release.
        verdict.status, verdict.notes = "invalid", [fault] if fault else []
        verdict.gates = [GateResult(NO_RELEASE, "invalid", "this comparison judges no release")]
        run = StoredRun(folder, session.manifest, verdict, results, evidence)
        shown = run.published()
        folder.write_verdict(shown.verdict, shown.case_results)
        return run
