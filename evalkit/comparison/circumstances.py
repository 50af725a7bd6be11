"""What a verdict rests on beside the cases' own evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalkit.comparison.means import StoredNoise
from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.votes import Vote
from evalkit.store import RunFolder


@dataclass(frozen=True)
class Circumstances:
    noise: StoredNoise = field(default_factory=dict)
    decisions: Sequence[Decision] = ()
    votes: Sequence[Vote] = ()
    # Calls to the judge, and to the embeddings model if it had any.
    judge_calls: Mapping[str, int] = field(default_factory=lambda: {"judge": 0})

    @classmethod
    def of(cls, folder: RunFolder, manifest: Manifest) -> "Circumstances":
        return cls(folder.noise(manifest), list(folder.decisions), list(folder.votes), folder.judge_calls())
