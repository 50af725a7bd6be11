"""What a verdict needs besides the cases' trials and grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalkit.files.store import RunFolder
from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.stages import TrafficSummary
from evalkit.records.votes import Vote
from evalkit.verdict.evidence.means import StoredNoise
from evalkit.verdict.evidence.spend import Charge, judge_charges


@dataclass(frozen=True)
class VerdictInputs:
    noise: StoredNoise = field(default_factory=dict)
    decisions: Sequence[Decision] = ()
    votes: Sequence[Vote] = ()
    # Calls to the judge, and to the embeddings model if it had any.
    judge_calls: Mapping[str, int] = field(default_factory=lambda: {"judge": 0})
    # For a shadow or canary stage.
    measured: TrafficSummary | None = None
    judge_charges: Sequence[Charge] = ()

    @classmethod
    def of(cls, folder: RunFolder, manifest: Manifest) -> "VerdictInputs":
        people = list(folder.decisions), list(folder.votes)
        charges = judge_charges(folder.judgments)
        return cls(folder.noise(manifest), *people, folder.judge_calls(), folder.traffic_summary(), charges)
