"""Which tests a release needs, from what differs between its sides.

Checks and metrics on the answers are always gated. Context metrics are gated unless retrieval is declared, by
a `corpus` or `revisions: {retrieval: ...}`, and is the same on both sides. It differs if the first trials got
different passages, or if a setting differs whose name speaks of retrieval, chunks, embeddings, an index, a
corpus, search, ranking or top-k.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from evalkit.grading.metrics.definitions import definition_of
from evalkit.records.manifest import Manifest
from evalkit.records.parameters import Metric
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.system_changes import known_differences

# The names of components, and of settings within them, that decide which passages are found.
_OF_RETRIEVAL = re.compile(r"retriev|chunk|embed|index|corpus|rank|search|top.?k|^k$", re.IGNORECASE)
_DECLARES_RETRIEVAL = {"retrieval", "corpus"}
Retrieval = Literal["changed", "undeclared", "same"]


class TestPlan(NamedTuple):
    retrieval: Retrieval
    # What shows that it changed.
    retrieval_changes: list[str]
    changes: list[str]
    listed_metrics: dict[str, Metric]

    @classmethod
    def of(cls, manifest: Manifest, evidence: Iterable[Evidence]) -> "TestPlan":
        changes = known_differences(manifest.baseline, manifest.candidate)
        names = [change.name for change in changes]
        listed = {metric.name: metric for metric in manifest.gates.metrics}
        if touching := [c.name for c in changes if any(map(_OF_RETRIEVAL.search, [c.name, *c.parts]))]:
            return cls("changed", touching, names, listed)
        if _DECLARES_RETRIEVAL.isdisjoint(map(str.lower, manifest.candidate.components)):
            return cls("undeclared", [], names, listed)
        if moved := sum(map(_passages_differ, evidence)):
            sign = f"declared the same, but the passages differ in {counted(moved, 'case')}"
            return cls("changed", [sign], names, listed)
        return cls("same", [], names, listed)

    def spares(self, metric: str) -> bool:
        """Whether the metric is not gated, because nothing that could move it has changed."""
        return self.retrieval == "same" and self._is_about_retrieval(metric)

    def _is_about_retrieval(self, name: str) -> bool:
        definition = definition_of(self.listed_metrics.get(name, Metric(name)))
        return definition is not None and definition.about == "retrieval"

    def applied(self, metrics: Mapping[str, Metric]) -> dict[str, Metric]:
        """The metrics, with those that need no gate marked as not gated."""
        return {
            name: replace(metric, gated=False) if self.spares(name) else metric
            for name, metric in metrics.items()
        }

    @property
    def why(self) -> str:
        return {
            "changed": f"retrieval changed ({listing(self.retrieval_changes)})",
            "undeclared": "retrieval counts as changed, since `revisions` does not declare it",
            "same": "retrieval is declared, and is the same on both sides",
        }[self.retrieval]

    def steps(self, manifest: Manifest, metrics: Mapping[str, Metric]) -> Iterator[tuple[str, bool, str]]:
        """Each test, whether it is gated, and why."""
        yield "checks", True, f"always; {listing(self.changes)} changed" if self.changes else "always"
        for name, metric in metrics.items():
            if not metric.gated:
                yield name, False, "it is listed with `gated: false`"
            elif self._is_about_retrieval(name):
                yield name, not self.spares(name), self.why
            else:
                yield name, True, "any change can move it"
        if manifest.gates.pairwise:
            yield "pairwise judging", True, "it can see what the checks do not"


def _passages_differ(case: Evidence) -> bool:
    return (
        bool(case.baseline and case.candidate)
        and case.baseline[0].output.contexts != case.candidate[0].output.contexts
    )
