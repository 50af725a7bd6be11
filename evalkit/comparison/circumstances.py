"""What a verdict rests on beside the cases' own evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalkit.comparison.means import StoredNoise
from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.stages import Measured
from evalkit.records.votes import Vote
from evalkit.store import RunFolder


@dataclass(frozen=True)
class Circumstances:
    noise: StoredNoise = field(default_factory=dict)
    decisions: Sequence[Decision] = ()
    votes: Sequence[Vote] = ()
    # Calls to the judge, and to the embeddings model if it had any.
    judge_calls: Mapping[str, int] = field(default_factory=lambda: {"judge": 0})
    # For a shadow or canary stage.
    measured: Measured | None = None

    @classmethod
    def of(cls, folder: RunFolder, manifest: Manifest) -> "Circumstances":
        people = list(folder.decisions), list(folder.votes)
        return cls(folder.noise(manifest), *people, folder.judge_calls(), folder.measured())
