"""Runs the baseline against itself, and leaves a folder that a release can take its noise from.

A noise run calls the baseline as both sides, or reads its recorded trials.

It takes a release's parameters, and ignores `candidate` and `noise`. The gates, `repeats` and `confirm`
describe the release that the figures are about. The baseline's `rate_limit` and `concurrency` hold for both
sides together. A noise run that was interrupted, or has failed calls, resumes.

Name its folder in a release as `noise: outputs/noise/prod`, and the gates on scores take their noise from
there. That needs the same baseline, cases and evaluator. The folder's own verdict is always `invalid`, so
that nothing takes it for a release that passed.

A trial with an error, or without a valid grade, is counted and listed. It is in no mean, and never makes a
case flaky. Trials that are made in one sitting do not show drift over days.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.records.manifest import Manifest
from evalkit.records.results import Verdict
from evalkit.util.errors import InputError
from evalkit.util.project import locate, output_path
from evalkit.util.units import money
from evalkit.util.wording import counted
from evalkit.verdict.trials.first_trials import fresh_slots
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.manifest import build_manifest, origin_of
from evalkit.workflows.runs.opening import open_run
from evalkit.workflows.runs.session import RunSession
from evalkit.workflows.runs.spending import cost_of_a_call

# Three on each side make six trials, which catch a case that fails 1 time in 3 with a chance of 91%.
DEFAULT_REPEATS = 3


def measure_noise(
    parameters: ParameterSource,
    out: str | Path | None = None,
    *,
    repeats: int | None = None,
    reuse: bool = False,
    reuse_latest: bool = False,
    announce: Callable[[str], None] | None = None,
) -> NoiseStudy:
    """Run the baseline on both sides, or read a recorded baseline's trials. The candidate is ignored.

    `repeats` is the trials a case and side: by default the parameters' own if above one, else 3. With
    `reuse_latest`, the latest noise run is continued if it measured the same. `announce` is told the calls
    before any is made.
    """
    if repeats is not None and not (isinstance(repeats, int) and repeats >= 1):
        raise InputError(f"repeats: expected a whole number from 1 up, got {repeats!r}")
    with read_inputs(parameters, with_keys=not reuse, against_itself=True) as inputs, ExitStack() as stack:
        session = None
        if reuse_latest and (latest := _latest_of_the_same(inputs)):
            # It is refused if a file that the system reads has changed, and then a new run is right.
            with suppress(InputError):
                session = stack.enter_context(open_run(inputs, latest, "noise", reuse=True))
        session = session or stack.enter_context(open_run(inputs, out, "noise", reuse))
        manifest = session.manifest
        session.inputs, session.manifest = _to_call(inputs), _with_repeats(manifest, repeats)
        if announce and inputs.live_systems:
            announce(_calls_ahead(session))
        verdict = _collect(session)
        run = RunData(session.folder, manifest, verdict, [], session.evidence()).published()
        session.folder.write_verdict(run.verdict, [])
    return NoiseStudy(run)


def load_noise(path: str | Path) -> NoiseStudy:
    """Open a stored noise study. This calls no model.

    Args:
        path: The folder of a noise run, or of a release run whose baseline has repeats.

    Returns:
        The study.

    Example:
        >>> evalkit.load_noise(study.path).flaky
        []
    """
    return NoiseStudy(RunData.open(RunFolder(locate(path))).published())


def _latest_of_the_same(inputs: Inputs) -> Path | None:
    def measured(manifest: Manifest) -> list[object]:
        parts = manifest.baseline, manifest.cases, manifest.evaluator, manifest.gates
        return [*(part.hash for part in parts), manifest.redaction]

    latest = RunFolder.latest(output_path("outputs/noise"), kind="noise")
    wanted, _ = build_manifest(inputs, None, origin_of("", None))
    return latest.path if latest and measured(latest.manifest()) == measured(wanted) else None


def _calls_ahead(session: RunSession) -> str:
    cases, gates = session.inputs.cases, session.manifest.gates
    made = {slot for slot, trial in session.trials.items() if not trial.output.error}
    due = [session.cases[slot.case_id] for slot in fresh_slots(session.cases, gates, []) if slot not in made]
    if not due:
        return (
            f"This makes no call to the baseline: {session.folder} has its trials, from "
            f"{session.manifest.created_at[:10]}. To measure again, set reuse = False."
        )
    calls = sum(case.input.most_turns for case in due)
    price = cost_of_a_call("baseline", session.inputs.systems["baseline"], cases)
    at_most = "at most " if any(case.input.simulated_user for case in due) else ""
    return (
        f"This makes {at_most}{counted(calls, 'call')} to the baseline"
        + (f", for roughly {money(calls * price)}" if price else "")
        + f": {counted(len(cases), 'case')}, {2 * gates.repeats} times each"
        + (f", less {counted(len(made), 'trial')} that {session.folder} has." if made else ".")
        + (" The judge's calls come on top." if session.inputs.evaluator.judge_models.models else "")
    )


def _to_call(inputs: Inputs) -> Inputs:
    """A recorded baseline is stored once. A live one shares its rate and concurrency between the sides."""
    baseline = inputs.systems["baseline"]
    if not inputs.live_systems:
        return replace(inputs, systems={"baseline": baseline})
    for system in inputs.systems.values():
        if system.spec.rate_limit:
            system.spec = msgspec.structs.replace(system.spec, rate_limit=system.spec.rate_limit / 2)
    if baseline.spec.concurrency:
        inputs.parameters.concurrency = min(inputs.parameters.concurrency, baseline.spec.concurrency)
    return inputs


def _with_repeats(manifest: Manifest, repeats: int | None) -> Manifest:
    """Only for the calls: the stored manifest keeps the release's own gates, which the study simulates."""
    repeats = repeats or (manifest.gates.repeats if manifest.gates.repeats > 1 else DEFAULT_REPEATS)
    return msgspec.structs.replace(
        manifest, gates=msgspec.structs.replace(manifest.gates, repeats=repeats, pairwise=False)
    )


def _collect(session: RunSession) -> Verdict:
    """Make and grade the trials. The verdict is `invalid`, so that no CI takes the folder for a release."""
    stopped = first_calls.capture(session)
    session.grade_all()
    detail = "this folder holds a noise run, which judges no release; notebooks/noise.ipynb shows it"
    verdict = Verdict.invalid("noise_run", detail)
    verdict.run_id, verdict.created_at = session.manifest.run_id, session.manifest.created_at
    for trial in session.trials.values():
        verdict.calls[trial.side] += trial.calls
    if stopped:
        # Whichever side gave up, it was the baseline.
        reason = stopped.replace("the candidate", "the baseline", 1)
        verdict.notes.append(f"Calls were stopped early: {reason}")
    return verdict
