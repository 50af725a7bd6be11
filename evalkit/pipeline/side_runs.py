"""Comparisons that gate nothing, made with the ordinary stages: with a target, and across a bridge."""

from collections.abc import Iterable

from evalkit.analysis.stored_run import StoredRun
from evalkit.comparison.circumstances import Circumstances
from evalkit.gates.verdict import reach_verdict
from evalkit.pipeline.freeze import freeze, new_run_id
from evalkit.pipeline.inputs import Inputs
from evalkit.pipeline.ledger import Ledger
from evalkit.records.results import GateResult
from evalkit.store import RunFolder

NO_RELEASE = "no_release"


def open_ledger(inputs: Inputs, folder: RunFolder) -> Ledger:
    """The caller holds the folder."""
    trials = folder.current_trials()
    return Ledger(inputs, folder, freeze(inputs, folder, trials, new_run_id(), reuse=True), trials)


def measure(inputs: Inputs, folder: RunFolder, paid_for: Iterable[RunFolder]) -> StoredRun:
    """First trials and their grades. The judge is not asked again what it was asked in `paid_for`."""
    with folder.writing():
        ledger = open_ledger(inputs, folder)
        known = {judgment.key for judgment in folder.judgments}
        folder.judgments.extend(one for run in paid_for for one in run.judgments if one.key not in known)
        stopped = ledger.capture()
        ledger.grade_all()
        verdict, results = reach_verdict(ledger.manifest, evidence := ledger.evidence(), Circumstances())
        fault = stopped or next(filter(None, (one.fault() for one in evidence.values())), None)
        # So that no CI takes the folder for a release.
        verdict.status, verdict.notes = "invalid", [fault] if fault else []
        verdict.gates = [GateResult(NO_RELEASE, "invalid", "this comparison judges no release")]
        run = StoredRun(folder, ledger.manifest, verdict, results, evidence)
        shown = run.published()
        folder.write_verdict(shown.verdict, shown.case_results)
        return run
