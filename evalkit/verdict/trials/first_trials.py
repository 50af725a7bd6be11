"""The plan for the trials that every case gets, and for calls that failed last time."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenGates
from evalkit.records.outputs import SIDES, Side
from evalkit.records.trials import Slot, Trial
from evalkit.verdict.trials.drift import drift_sample


class FirstTrials:
    label = "Capturing"

    def __init__(
        self,
        cases: Mapping[str, Case],
        sides: Collection[Side],
        gates: FrozenGates,
        stored: Mapping[Slot, Trial],
        record: Callable[[Trial], object],
        widened: bool = False,
    ) -> None:
        self._cases, self._record = cases, record
        missing = (slot for slot in fresh_slots(cases, gates, stored.values(), widened) if slot not in stored)
        failed = (
            slot for slot, trial in stored.items() if trial.output.error and slot.case_id in self._cases
        )
        # Failed calls go last: if they fail again in a row, they must not stop the others from being made.
        self._waiting = deque(slot for slot in (*missing, *failed) if slot.side in sides)
        self.size: int | None = len(self._waiting)

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self._waiting:
            return None
        slot = self._waiting.popleft()
        return self._cases[slot.case_id], slot

    async def arrived(self, trial: Trial) -> None:
        self._record(trial)


def fresh_slots(
    case_ids: Collection[str], gates: FrozenGates, stored: Iterable[Trial], widened: bool = False
) -> Iterator[Slot]:
    """Every first trial that takes a call. Remembered trials replace the baseline's, except on a sample."""
    remembered = [trial for trial in stored if trial.remembered_from and not trial.rerun]
    counts = Counter(trial.output.case_id for trial in remembered)
    sample = drift_sample(remembered, gates, widened)
    for slot in _interleaved(case_ids, gates.repeats):
        wanted = max(gates.repeats - counts[slot.case_id], slot.case_id in sample)
        if slot.side == "candidate" or slot.number < wanted:
            yield slot


def _interleaved(case_ids: Collection[str], repeats: int) -> Iterator[Slot]:
    for number in range(repeats):
        for index, case_id in enumerate(case_ids):
            # The sides take turns at going first, so that drift and leftover state hit both alike.
            for side in reversed(SIDES) if (index + number) % 2 else SIDES:
                yield Slot(side, case_id, False, number)
