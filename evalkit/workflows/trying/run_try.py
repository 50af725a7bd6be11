"""Calls and grades the candidate on the chosen cases, in a folder of the kind `try`.

Each case is printed as `PASS`, `FAIL` or `ERROR` with the reason, or as `UNCHECKED` if nothing grades it.
With more than 20 cases, answers are cut to one line and passes are left out. `checks`, `metrics`, `judge`,
`repeats` and `redact` apply as in a release. Gates do not, and no case is run again.

It exits with 0 even if cases fail, and with 2 if the input is faulty, the calls were stopped, or no case got
an answer with a grade. It writes no verdict, is left out of history, and cannot be promoted or continued by
`evalkit gate`. A release can take its answers, as `{recorded: DIR, side: candidate}`, only if it tried every
case.

Its folder is a new one under `outputs/tries/`. With `--out`, it replaces an earlier try, and refuses a folder
that holds any other run. The candidate is called afresh every time.
"""

from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.files.store.catalog import TRIES
from evalkit.records.manifest import FrozenSystem, Manifest
from evalkit.records.results import Verdict
from evalkit.systems.build import freeze_system
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.verdict.evidence.case_evidence import priced_trials
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.manifest import freeze_cases, origin_of
from evalkit.workflows.runs.opening import new_run_id
from evalkit.workflows.runs.session import RunSession
from evalkit.workflows.trying.choice import Choice
from evalkit.workflows.trying.earlier_baseline import earlier_baseline

_NO_BASELINE = FrozenSystem("none", "recorded", "", {})


def run_try(source: ParameterSource, out: str | Path | None, choice: Choice) -> tuple[RunData, str | None]:
    """Returns the try, and why its calls stopped early, if they did."""
    with read_inputs(source, to_try=choice.among) as inputs:
        inputs.parameters.pairwise = False
        manifest = _manifest(inputs)
        folder = RunFolder(output_path(out or f"outputs/{TRIES}/{manifest.run_id}"), inputs.secrets)
        with folder.writing():
            _refuse_other_runs(folder)
            # The candidate may have changed in ways that no hash shows, so nothing is resumed.
            folder.discard_outputs()
            recalled = earlier_baseline(source, inputs, manifest, folder)
            folder.freeze(manifest, inputs.cases)
            folder.trials.extend(recalled.trials)
            folder.grades.extend(recalled.grades)
            session = RunSession(inputs, folder, manifest, priced_trials(folder, manifest))
            stopped = first_calls.capture(session)
            session.grade_all()
    verdict = Verdict.invalid("no_release", "a try judges no release")
    return RunData(folder, manifest, verdict, [], session.evidence()), stopped


def _manifest(inputs: Inputs) -> Manifest:
    candidate = inputs.systems["candidate"]
    return Manifest(
        **origin_of(new_run_id(), None),
        kind="try",
        cases=freeze_cases(inputs),
        baseline=_NO_BASELINE,
        candidate=freeze_system("candidate", candidate),
        evaluator=inputs.evaluator.frozen,
        gates=freeze_gates(inputs.parameters, inputs.cases),
        redaction=inputs.parameters.redact,
        notes=[*inputs.notes, *candidate.notes],
    )


def _refuse_other_runs(folder: RunFolder) -> None:
    if folder.manifest().kind != "try" if folder.holds_run else folder.verdict():
        raise InputError(f"{folder} holds a run that is not a try; use a new folder, or an earlier try's")
