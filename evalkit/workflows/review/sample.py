"""Chooses the cases, and holds the one mapping between what reviewers see and the sides.

A review holds the 30 cases whose answers differ most, or `min_reviewed_cases` if that is more; `--size N`
sets the number. The difference is the edit distance between the two sides' first trials, tool calls included.
Grades play no part, since they would favour the cases that the judge finds easy. Equal answers and errors are
left out.

The position and order are drawn for each case by a keyed hash. The key is made of the run's id and its
systems' hashes, and stays in Python.
"""

import hmac
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from evalkit.analysis.run_data import RunData
from evalkit.records.judgments import Winner
from evalkit.records.votes import Vote, normalize_reviewer
from evalkit.util.encoding import encode
from evalkit.util.errors import InputError
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.people.votes import (
    answer_text,
    compared_outputs,
    current_votes,
    is_reviewable,
    pair_hash,
)
from evalkit.workflows.review.items import BlindItem, blind_item

Pick = Literal["A", "B", "equal", "both bad"]
DEFAULT_CASES = 30
# Comparing two texts takes time in proportion to the product of their lengths.
MOST_CHARACTERS_COMPARED = 10_000


class ReviewItem(NamedTuple):
    """The case behind an item id, and which side is shown as A. Reviewers never get this."""

    case_id: str
    pair: str
    candidate_first: bool

    @property
    def winners(self) -> dict[Pick, Winner]:
        if self.candidate_first:
            return {"A": "candidate", "B": "baseline", "equal": "tie", "both bad": "both_fail"}
        return {"A": "baseline", "B": "candidate", "equal": "tie", "both bad": "both_fail"}


class ReviewSample:
    """Ids and sides come from a keyed hash, so every copy of a run folder knows them and a page does not."""

    def __init__(self, run: RunData) -> None:
        if run.manifest.stage != "offline":
            raise InputError(f"{run.folder} is a {run.manifest.stage} stage; name the release's run folder")
        if not run.case_results:
            raise InputError(f"there is nothing to review: {run.verdict.gates[0].detail}")
        self.run, manifest = run, run.manifest
        self._key = encode([manifest.run_id, manifest.baseline.hash, manifest.candidate.hash])
        self.name = self._keyed_hash("name")[:16]
        self.items: dict[str, ReviewItem] = {}
        for evidence in filter(is_reviewable, run.evidence.values()):
            pair = pair_hash(evidence)
            hashed = self._keyed_hash(pair)
            # It starts with a letter, or a spreadsheet could take it for a number.
            self.items[f"r{hashed[:12]}"] = ReviewItem(evidence.case.id, pair, int(hashed[-1], 16) % 2 == 1)

    def _keyed_hash(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()

    @cached_property
    def most_different_first(self) -> list[str]:
        """By the texts alone. Choosing by grades would favour the cases that the judge finds easy."""

        def similarity(item_id: str) -> tuple[float, str]:
            outputs = compared_outputs(self.run.evidence[self.items[item_id].case_id])
            texts = (answer_text(output)[:MOST_CHARACTERS_COMPARED] for output in outputs)
            return Indel.normalized_similarity(*texts), item_id

        return sorted(self.items, key=similarity)

    @cached_property
    def published(self) -> dict[str, Evidence]:
        """By each case's real id, which redaction may hide too."""
        return dict(zip(self.run.evidence, self.run.published().evidence.values(), strict=True))

    def chosen(self, size: int | None, redacted: bool = False) -> list[str]:
        """The ids of the items to review, in their random order."""
        ids = self.most_different_first
        if redacted:
            ids = [item_id for item_id in ids if is_reviewable(self.published[self.items[item_id].case_id])]
        return sorted(ids[: size or max(DEFAULT_CASES, self.run.manifest.gates.limits.min_reviewed_cases)])

    def blind_items(self, size: int | None, redacted: bool = False) -> list[BlindItem]:
        evidence = self.published if redacted else self.run.evidence
        items = ((item_id, self.items[item_id]) for item_id in self.chosen(size, redacted))
        return [blind_item(item_id, evidence[item.case_id], item.candidate_first) for item_id, item in items]

    def answers_of(self, name: str, votes: Iterable[Vote]) -> dict[str, dict[str, str]]:
        """By item id, what one person has said so far, in the reviewer's terms."""
        own = current_votes(
            (vote for vote in votes if normalize_reviewer(vote.by) == normalize_reviewer(name)),
            self.run.evidence,
        )
        answers = {}
        for item_id, item in self.items.items():
            for vote in own.get(item.case_id, ()):
                pick = next(pick for pick, winner in item.winners.items() if winner == vote.winner)
                answers[item_id] = {"pick": pick, "note": vote.note}
        return answers
