"""Some of a run's cases, in the form of a run, so that any chart or frame can be made of them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.records.cases import Case
from evalkit.records.results import MOVEMENTS
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import MetricPairs, summarise


class Subset(RunData):
    """The counts and means are those of its cases. The status, gates and decisions are the whole run's."""

    def __init__(self, whole: RunData, places: Sequence[int]) -> None:
        """`places` are positions in the whole run's `case_results`."""
        results = [whole.case_results[place] for place in places]
        moved = Counter(result.movement for result in results)
        verdict = replace(whole.verdict, movement={movement: moved[movement] for movement in MOVEMENTS})
        # A live stage's metrics are of all its traffic, and its cases are only a sample of that.
        if verdict.stage == "offline":
            seed = whole.manifest.gates.seed
            verdict.metrics = {m: summarise(MetricPairs.of(results, m), m, seed) for m in verdict.metrics}
        super().__init__(whole.folder, whole.manifest, verdict, results)
        self.whole, self.places, self.redactor = whole, places, whole.redactor
        self.all_decisions, self.decisions_in_force = whole.all_decisions, whole.decisions_in_force

    def published(self) -> Self:
        shown = self.whole.published()
        return self if shown is self.whole else type(self)(shown, self.places)

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        return {result.case_id: self.whole.evidence[result.case_id] for result in self.case_results}

    @property
    def cases(self) -> list[Case]:
        return [evidence.case for evidence in self.evidence.values()]
