"""The plan for the trials that every case gets, and for calls that failed last time."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from evalkit.records.cases import Case
from evalkit.records.outputs import SIDES, Side
from evalkit.records.trials import Slot, Trial


class FirstTrials:
    label = "Capturing"

    def __init__(
        self,
        cases: Sequence[Case],
        sides: Collection[Side],
        repeats: int,
        stored: Mapping[Slot, Trial],
        record: Callable[[Trial], object],
    ) -> None:
        self._cases, self._record = {case.id: case for case in cases}, record
        missing = (slot for slot in _interleaved(cases, repeats) if slot not in stored)
        failed = (slot for slot, trial in stored.items() if trial.output.error)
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


def _interleaved(cases: Sequence[Case], repeats: int) -> Iterator[Slot]:
    for number in range(repeats):
        for index, case in enumerate(cases):
            # The sides take turns at going first, so that drift and leftover state hit both alike.
            for side in reversed(SIDES) if (index + number) % 2 else SIDES:
                yield Slot(side, case.id, False, number)
