"""What each stage does with inputs that are sound."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evalkit import privacy
from evalkit.analysis.stored_run import StoredRun
from evalkit.comparison.circumstances import Circumstances
from evalkit.comparison.evidence import Evidence
from evalkit.errors import InputError
from evalkit.gates.verdict import reach_verdict
from evalkit.pipeline.confirmation import Settled, confirmations
from evalkit.pipeline.freeze import freeze, new_run_id
from evalkit.pipeline.inputs import Inputs
from evalkit.pipeline.ledger import Ledger
from evalkit.pipeline.release_link import changing_verdict
from evalkit.pipeline.reports import write_verdict
from evalkit.pipeline.target import compare_with_target
from evalkit.project import output_path
from evalkit.records.results import CaseResult, Verdict
from evalkit.store import RunFolder


class Captured(NamedTuple):
    folder: RunFolder
    outputs: int
    failures: list[str]
    stopped: str | None


def capture(inputs: Inputs, out: str | Path | None, reuse: bool) -> Captured:
    with _opened(inputs, out, reuse) as ledger:
        stopped = ledger.capture()
        failures = [str(trial.output.error) for trial in ledger.trials.values() if trial.output.error]
        return Captured(ledger.folder, len(ledger.trials) - len(failures), failures, stopped)


def score(inputs: Inputs, out: str | Path) -> int:
    if not RunFolder(output_path(out)).holds_run:
        raise InputError(f"{out} holds no outputs to grade; run `evalkit capture` with the same --out first")
    with _opened(inputs, out, reuse=True) as ledger:
        graded = ledger.grade_all()
    for asker in inputs.evaluator.panel.askers.values():
        if asker.given_up:
            cause = privacy.redact_message(inputs.secrets.hide(asker.given_up), inputs.parameters.redact)
            raise InputError(f"grading stopped early: {cause}")
    return graded


def gate(inputs: Inputs, out: str | Path | None, reuse: bool) -> StoredRun:
    with _opened(inputs, out, reuse) as ledger:
        folder, manifest = ledger.folder, ledger.manifest
        stopped = ledger.capture()
        ledger.grade_all()
        verdict, results = reach_verdict(
            manifest, evidence := ledger.evidence(), Circumstances.of(folder, manifest)
        )
        if manifest.gates.confirm and inputs.live_systems and not stopped and verdict.status != "invalid":
            stored, stopped = (
                len(ledger.trials),
                _confirm(ledger, evidence, verdict, results, any(folder.decisions)),
            )
            if len(ledger.trials) > stored:
                verdict, results = reach_verdict(
                    manifest, evidence := ledger.evidence(), Circumstances.of(folder, manifest)
                )
        if verdict.status != "invalid" and ledger.look_for_rewordings(results, evidence):
            verdict, results = reach_verdict(
                manifest, evidence := ledger.evidence(), Circumstances.of(folder, manifest)
            )
        if stopped:
            verdict.notes.insert(0, f"Calls were stopped early: {stopped}")
        run = StoredRun(folder, manifest, verdict, results, evidence)
        write_verdict(run)
        compare_with_target(inputs, run)
        return run


@contextmanager
def _opened(inputs: Inputs, out: str | Path | None, reuse: bool) -> Iterator[Ledger]:
    run_id = new_run_id()
    folder = RunFolder(output_path(out or f"outputs/{run_id}"), inputs.secrets)
    with changing_verdict(folder):
        trials = folder.current_trials()
        yield Ledger(inputs, folder, freeze(inputs, folder, trials, run_id, reuse), trials)


def _confirm(
    ledger: Ledger,
    evidence: dict[str, Evidence],
    verdict: Verdict,
    results: list[CaseResult],
    has_decisions: bool,
) -> str | None:
    settled = Settled.by(verdict, results, has_decisions)
    live = ledger.inputs.live_systems
    plans = confirmations(
        ledger.manifest, evidence, live, ledger.add_and_grade, settled, ledger.settle_grades
    )
    return next(filter(None, map(ledger.follow, plans)), None)
