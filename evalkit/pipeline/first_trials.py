"""The plan for the trials that every case gets, and for calls that failed last time."""

from collections import deque
from collections.abc import Iterator

from evalkit.pipeline.ledger import Ledger
from evalkit.records.cases import Case
from evalkit.records.outputs import SIDES
from evalkit.records.trials import Slot, Trial


class FirstTrials:
    label = "Capturing"

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        live, stored = ledger.inputs.live_systems, ledger.trials
        failed = (slot for slot, trial in stored.items() if trial.output.error)
        missing = (slot for slot in self._slots() if slot not in stored)
        # Failed calls go last: if they fail again in a row, they must not stop the others from being made.
        self._waiting = deque(slot for slot in (*missing, *failed) if slot.side in live)
        self.size: int | None = len(self._waiting)

    def _slots(self) -> Iterator[Slot]:
        ledger = self._ledger
        # A case that nothing grades ends the run, so those that might be such are tried first.
        case_ids = sorted(ledger.cases, key=lambda case_id: case_id not in ledger.unchecked)
        for number in range(ledger.manifest.gates.repeats):
            for place, case_id in enumerate(case_ids):
                # The sides take turns at going first, so that drift and leftover state hit both alike.
                for side in SIDES[:: -1 if (place + number) % 2 else 1]:
                    yield Slot(side, case_id, False, number)

    def next_trial(self) -> tuple[Case, Slot] | None:
        if not self._waiting:
            return None
        slot = self._waiting.popleft()
        return self._ledger.cases[slot.case_id], slot

    async def arrived(self, trial: Trial) -> None:
        self._ledger.add(trial)
