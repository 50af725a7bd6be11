"""Gets a run's first trials: from recordings, from the baseline's earlier runs, and by calling.

Remembered trials are forgotten again if the baseline has drifted, or if they alone would hold the release.
"""

import copy
import dataclasses
from collections.abc import Collection, Mapping

from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import Verdict
from evalkit.util.wording import listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.gates.rerun_effect import may_rest_on_memory
from evalkit.verdict.trials.drift import drift_sample, find_drift, is_in_doubt
from evalkit.verdict.trials.top_up import RecordingCheck
from evalkit.workflows.runs.session import RunSession


def prepare(session: RunSession) -> None:
    """Store the trials that take no call: recorded and remembered ones."""
    session.add_recorded()
    if session.is_release:
        recall(session)


def capture(session: RunSession, sides: Collection[Side] = SIDES) -> str | None:
    """Get every first trial that is still lacking. Returns why it stopped early, if it did."""
    prepare(session)
    stopped = session.make_first_trials(sides)
    may_rerun = session.is_release and session.manifest.gates.confirm and not stopped
    if may_rerun and session.memory.is_recording_of_candidate():
        return _top_up_recording(session)
    if stopped or not session.remembered or "baseline" not in session.inputs.live_systems:
        return stopped
    session.grade_due()
    evidence, sample = session.evidence(), drift_sample(session.trials.values(), session.manifest.gates)
    if is_in_doubt(evidence[case_id] for case_id in sample):
        if stopped := session.make_first_trials(sides, widened=True):
            return stopped
        session.grade_due()
        evidence = session.evidence()
    return session.make_first_trials(sides) if forget_if_drifted(session, evidence) else None


def recall(session: RunSession) -> None:
    """Copy in the baseline's trials from earlier runs, unless the folder already has some of its own."""
    has_baseline = any(slot.side == "baseline" for slot in session.trials)
    if not has_baseline and (recalled := session.memory.find()).trials:
        for line, trial in session.memory.store(recalled):
            session.keep(trial, line)


def forget_if_drifted(session: RunSession, evidence: Mapping[str, Evidence] | None = None) -> bool:
    """Test the baseline's graded trials against the remembered ones. If it forgets, `capture` again."""
    if not session.remembered or not (drift := find_drift((evidence or session.evidence()).values())):
        return False
    session.memory.note_drift(drift)
    forget(session)
    return True


def forget_if_relied_on(session: RunSession, verdict: Verdict) -> bool:
    """Remembered trials alone must not hold a release. If it forgets, `capture` again."""
    gates = [gate.name for gate in verdict.gates if may_rest_on_memory(gate)]
    if not gates or verdict.status == "invalid" or not session.remembered:
        return False
    forget(session)
    session.add_note(
        f"The baseline's remembered trials would have held the release on {listing(gates)}, "
        "so it was called on every case instead."
    )
    return True


def forget(session: RunSession) -> None:
    if session.remembered:
        session.remove_trials(session.remembered)
    if session.memory.drift and session.inputs.systems:
        session.add_note(
            f"The baseline has changed since its earlier runs: {session.memory.drift}. "
            "Its remembered trials were forgotten, and it was called again."
        )


def _top_up_recording(session: RunSession) -> str | None:
    """Lets re-runs call the candidate's system for the baseline too, if the recording still fits it."""
    session.grade_due()
    check = RecordingCheck(session.evidence().values(), session.manifest.gates, session.add_and_grade)
    stopped = session.follow(check) if check.has_work else None
    if check.fits and not stopped:
        systems = dict(session.inputs.systems)
        # A copy, since each side opens and closes a connection of its own.
        systems["baseline"] = copy.copy(systems["candidate"])
        session.inputs = dataclasses.replace(session.inputs, systems=systems)
        session.add_note(
            "The candidate is the recorded system and still fits the recording, so re-runs call it for "
            "the baseline too. To compare with the recording alone, set `remember: false`."
        )
    return stopped
