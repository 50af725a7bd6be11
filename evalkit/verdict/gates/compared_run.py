"""What the gates read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evalkit.records.manifest import Manifest
from evalkit.records.parameters import Gates
from evalkit.records.results import CaseResult
from evalkit.stats.rate_model import RateModel
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import StoredNoise


class ComparedRun(NamedTuple):
    manifest: Manifest
    results: Sequence[CaseResult]
    # By case id.
    evidence: Mapping[str, Evidence]
    noise: StoredNoise
    # The distribution of pass rates that was fitted to the run.
    model: RateModel = RateModel()
    # For each copy of a case that regressed with it, the id of that case.
    copies: Mapping[str, str] = {}

    @property
    def limits(self) -> Gates:
        return self.manifest.gates.limits

    @property
    def counted(self) -> list[CaseResult]:
        """The results that a gate on a mean counts: comparable, and not waived."""
        return [result for result in self.results if not result.waived and result.movement != "incomparable"]
