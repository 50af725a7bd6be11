"""Compares two systems without gating a release: against a target, or across a bridge."""

from collections.abc import Iterable
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.results import GateResult
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.opening import open_run


def measure(inputs: Inputs, path: Path, judged_in: Iterable[RunFolder]) -> RunData:
    """Make and grade the first trials. The judge's replies in the folders `judged_in` are reused."""
    with open_run(inputs, path, "measurement", reuse=True) as session:
        folder = session.folder
        known = {judgment.key for judgment in folder.judgments}
        for other in judged_in:
            folder.judgments.extend(judgment for judgment in other.judgments if judgment.key not in known)
        stopped = first_calls.capture(session)
        session.grade_all()
        run = session.reach_verdict(VerdictInputs())
        fault = stopped or next(filter(None, (evidence.fault() for evidence in run.evidence.values())), None)
        # So that CI cannot take the folder for a release that passed.
        run.verdict.status, run.verdict.notes = "invalid", [fault] if fault else []
        run.verdict.gates = [GateResult("no_release", "invalid", "this comparison judges no release")]
        published = run.published()
        folder.write_verdict(published.verdict, published.case_results)
        return run
