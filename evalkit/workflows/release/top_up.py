"""Lets a recorded baseline be called again, where the candidate is that very system and is merely flaky.

One recorded pass says little about a flaky case, and more trials of the baseline settle it. But people also
record a baseline to catch a change that evalkit cannot see, such as new weights. So the recording must first
be shown to fit the system as it is now. If it does not, it stands alone.
"""

import copy
import dataclasses
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path

from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.trials import Slot, Trial
from evalkit.stats.exact_tests import sign_test
from evalkit.systems.recorded import Recorded
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.trials.drift import candidate_drift
from evalkit.workflows.runs.session import RunSession

# A case that passes half the time gives this many failures in a row about once in 500 times.
MOST_TRIALS = 9


def top_up(session: RunSession) -> str | None:
    """Call it once the first trials are graded. Returns why its calls stopped early, if they did."""
    if not (session.manifest.gates.confirm and _is_recording_of_candidate(session)):
        return None
    limits, evidence = session.manifest.gates.limits, list(session.evidence().values())
    if any(case.fault() for case in evidence) or candidate_drift(evidence):
        return None
    flipped = [case for case in evidence if case.candidate[0].passed != case.baseline[0].passed]
    fell = sum(bool(case.baseline[0].passed) for case in flipped)
    if sign_test(fell, len(flipped) - fell) <= limits.false_alarm_rate:
        return None
    if not any(False in _recorded(case) for case in evidence):
        return None
    plan = _UntilAsRecorded(session, flipped)
    if plan.has_work and (stopped := session.follow(plan)):
        return stopped
    lost = Counter(
        case.case.tier for case in flipped if case.baseline[0].passed and not _is_as_recorded(case)
    )
    if lost["high"] or lost["medium"] > limits.medium_risk_regressions:
        return None
    if any(map(_was_flaky, evidence)):
        systems = dict(session.inputs.systems)
        # A copy, since each side opens and closes a connection of its own.
        systems["baseline"] = copy.copy(systems["candidate"])
        session.inputs = dataclasses.replace(session.inputs, systems=systems)
        session.manifest.notes.append(
            "The candidate is the recorded system and still fits the recording, so re-runs call it for the "
            "baseline too. To compare with the recording alone, set `remember: false`."
        )
        session.folder.freeze(session.manifest, session.inputs.cases)
    return None


def _is_recording_of_candidate(session: RunSession) -> bool:
    baseline = session.inputs.systems["baseline"]
    source, side = baseline.spec.recorded, baseline.spec.side
    if not (isinstance(baseline, Recorded) and isinstance(source, str | Path) and side):
        return False
    folder = RunFolder(baseline.source_tree.path(source))
    return folder.holds_run and session.memory.is_candidate(folder, side)


def _recorded(case: Evidence) -> set[bool | None]:
    return {graded.passed for graded in case.baseline if not graded.trial.calls}


def _is_as_recorded(case: Evidence) -> bool:
    return any(graded.passed in _recorded(case) for graded in case.candidate)


def _was_flaky(case: Evidence) -> bool:
    """The recording must hold a failure. Otherwise the flakiness may be new."""
    recorded, now = _recorded(case), {graded.passed for graded in case.candidate}
    return False in recorded and {True, False} in (recorded, now)


class _UntilAsRecorded:
    """Runs the candidate again on each case that flipped, until it has the recorded outcome once."""

    label = "Checking the recording"
    size: int | None = None

    def __init__(self, session: RunSession, flipped: Iterable[Evidence]) -> None:
        self._session, self._cases = session, {case.case.id: case for case in flipped}
        self._waiting = deque(filter(self._is_open, self._cases.values()))
        spent = sum(trial.rerun for trial in session.trials.values() if trial.calls)
        self._calls_left = session.manifest.gates.rerun_budget - spent

    @property
    def has_work(self) -> bool:
        return bool(self._waiting) and self._calls_left > 0

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self.has_work:
            return None
        case, self._calls_left = self._waiting.popleft(), self._calls_left - 1
        number = 1 + max((graded.output.trial for graded in case.candidate if graded.trial.rerun), default=-1)
        return case.case, Slot("candidate", case.case.id, True, number)

    async def arrived(self, trial: Trial) -> None:
        case = self._cases[trial.output.case_id]
        case.candidate.append(await self._session.add_and_grade(trial))
        if self._is_open(case):
            self._waiting.append(case)

    def _is_open(self, case: Evidence) -> bool:
        return len(case.candidate) < MOST_TRIALS and not (_is_as_recorded(case) or case.fault())
