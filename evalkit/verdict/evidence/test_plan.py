"""Which tests a release needs, from what differs between its sides."""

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

    @classmethod
    def of(cls, manifest: Manifest, evidence: Iterable[Evidence]) -> "Plan":
        found = known_differences(manifest.baseline, manifest.candidate)
        touching = [c.name for c in found if any(map(_OF_RETRIEVAL.search, [c.name, *c.parts]))]
        is_declared = not _DECLARES_RETRIEVAL.isdisjoint(map(str.lower, manifest.candidate.components))
        if is_declared and not touching and (moved := sum(map(_passages_differ, evidence))):
            touching = [f"declared the same, but the passages differ in {counted(moved, 'case')}"]
        retrieval: Retrieval = "changed" if touching else "same" if is_declared else "undeclared"
        return cls(retrieval, touching, [change.name for change in found])

    def spares(self, metric: str) -> bool:
        return self.retrieval == "same" and is_about_retrieval(metric)

    def applied(self, metrics: Mapping[str, Metric]) -> dict[str, Metric]:
        return {
            name: replace(one, gated=False) if self.spares(name) else one for name, one in metrics.items()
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
        changed = self.changes
        yield "checks", True, "always" + f"; {listing(changed)} changed" * bool(changed)
        for name, metric in metrics.items():
            if not metric.gated:
                yield name, False, "it is listed with `gated: false`"
            elif is_about_retrieval(name):
                yield name, not self.spares(name), self.why
            else:
                yield name, True, "any change can move it"
        if manifest.gates.pairwise:
            yield "pairwise judging", True, "it can see what the checks do not"


def _passages_differ(one: Evidence) -> bool:
    return (
        bool(one.baseline and one.candidate)
        and one.baseline[0].output.contexts != one.candidate[0].output.contexts
    )


def is_about_retrieval(metric: str) -> bool:
    return (definition := definition_of(metric)) is not None and definition.about == "retrieval"
