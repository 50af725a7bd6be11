"""Decides whether a recorded baseline may be called again, where the candidate is that very system.

A recorded baseline, or one that was approved as stored outputs, is normally never called again.

One recorded pass says little about a flaky case, and more trials of the baseline settle it. But people also
record a baseline to catch a change that evalkit cannot see, such as new weights. So the recording must first
be shown to fit the system as it is now. If it does not, it stands alone.

So it is called again in one situation only: the candidate is the very system that was recorded, it shows no
drift from the recording, and cases that the recording failed prove to be flaky. Re-runs then call that system
for the baseline too. A high-risk case that passed in the recording and now fails nine times rules this out.
"""

from collections import Counter, deque
from collections.abc import Collection

from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenGates
from evalkit.records.trials import Slot, Trial
from evalkit.stats.exact_tests import sign_test
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.trials.drift import candidate_drift
from evalkit.verdict.trials.rerun_scheduler import Recorder, new_slots

# A case that passes half the time gives this many failures in a row about once in 500 times.
MOST_TRIALS = 9


class RecordingCheck:
    """Runs the candidate again on each case that flipped, until it has the recorded outcome once."""

    label = "Checking the recording"
    size: int | None = None

    def __init__(self, evidence: Collection[Evidence], gates: FrozenGates, record: Recorder) -> None:
        self._evidence, self._limits, self._record = evidence, gates.limits, record
        self._may_fit = (
            not any(case.fault() for case in evidence)
            and any(False in _recorded(case) for case in evidence)
            and not candidate_drift(evidence)
        )
        compared = evidence if self._may_fit else ()
        self._flipped = {c.case.id: c for c in compared if c.candidate[0].passed != c.baseline[0].passed}
        self._fell = [case for case in self._flipped.values() if case.baseline[0].passed]
        if sign_test(len(self._fell), len(self._flipped) - len(self._fell)) <= self._limits.false_alarm_rate:
            self._may_fit = False
        self._waiting = deque(filter(_is_open, self._flipped.values()))
        spent = sum(g.trial.rerun for case in evidence for g in case.trials if g.trial.calls)
        self._calls_left = gates.rerun_budget - spent

    @property
    def has_work(self) -> bool:
        return self._may_fit and bool(self._waiting) and self._calls_left > 0

    @property
    def fits(self) -> bool:
        """Once there is no work left: whether flakiness that the system always had explains the flips."""
        lost = Counter(case.case.tier for case in self._fell if not _is_as_recorded(case))
        if not self._may_fit or lost["high"] or lost["medium"] > self._limits.medium_risk_regressions:
            return False
        return any(map(_was_flaky, self._evidence))

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self.has_work:
            return None
        case, self._calls_left = self._waiting.popleft(), self._calls_left - 1
        return case.case, new_slots(case, "candidate", 1)[0]

    async def arrived(self, trial: Trial) -> None:
        case = self._flipped[trial.output.case_id]
        case.candidate.append(await self._record(trial))
        if _is_open(case):
            self._waiting.append(case)


def _recorded(case: Evidence) -> set[bool | None]:
    return {graded.passed for graded in case.baseline if not graded.trial.calls}


def _is_as_recorded(case: Evidence) -> bool:
    return any(graded.passed in _recorded(case) for graded in case.candidate)


def _is_open(case: Evidence) -> bool:
    return len(case.candidate) < MOST_TRIALS and not (_is_as_recorded(case) or case.fault())


def _was_flaky(case: Evidence) -> bool:
    """The recording must hold a failure. Otherwise the flakiness may be new."""
    recorded, now = _recorded(case), {graded.passed for graded in case.candidate}
    return False in recorded and {True, False} in (recorded, now)
