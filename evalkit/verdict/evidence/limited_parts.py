"""The tags and suites that have limits of their own."""

from typing import NamedTuple

from evalkit.records.cases import Case
from evalkit.records.parameters import Gates, Limits
from evalkit.records.results import CaseResult
from evalkit.verdict.evidence.case_evidence import Evidence

# The tag of a case whose expectations `evalkit cases draft` wrote.
DRAFT_TAG = "evalkit-draft"
# Nobody has judged a drafted case's risk, so by default none may regress.
DRAFT_LIMITS = Limits(regressions=0)


class Part(NamedTuple):
    """The cases of one tag or suite, and their limits."""

    kind: str
    name: str
    limits: Limits

    @property
    def is_default(self) -> bool:
        return self.limits is DRAFT_LIMITS

    def holds(self, case: Case | CaseResult | Evidence) -> bool:
        return self.name in case.tags if self.kind == "tag" else self.name == case.suite

    def gate(self, limit: str) -> str:
        return f"{limit}:{self.kind}:{self.name}"


def limited_parts(gates: Gates) -> list[Part]:
    named = (("tag", {DRAFT_TAG: DRAFT_LIMITS} | gates.tags), ("suite", gates.suites))
    return [Part(kind, name, limits) for kind, by_name in named for name, limits in by_name.items()]
