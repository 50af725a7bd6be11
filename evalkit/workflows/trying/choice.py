"""Chooses some of a suite's cases: by id, by tag, by an earlier run's failures, or at random."""

import random
from collections.abc import Sequence
from pathlib import Path

from msgspec import field

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.cases import Case
from evalkit.records.validation import FieldError, Positive, Record, validate
from evalkit.util.errors import InputError, Problems, suggest
from evalkit.util.names import normalize_name
from evalkit.util.project import locate


class Choice(Record):
    """Ids and tags add up. `failed`, and then `sample`, narrow what they give."""

    case: list[str] = field(default_factory=list)
    tag: list[str] = field(default_factory=list)
    failed: str | None = None
    sample: Positive | None = None

    @classmethod
    def checked(cls, case: object, tag: object, failed: str | Path | None, sample: object) -> "Choice":
        faults: list[FieldError] = []
        given = {
            "case": case,
            "tag": tag,
            "failed": None if failed is None else str(failed),
            "sample": sample,
        }
        choice = validate(given, cls, faults)
        if faults:
            raise InputError(*map(str, faults))
        return choice

    def among(self, cases: list[Case], seed: int) -> list[Case]:
        """In the suite's order. It is empty only if `failed` leaves none."""
        if not cases:
            raise InputError("cases: there are none")
        ids, tags = (set(map(normalize_name, names)) for names in (self.case, self.tag))
        problems = Problems()
        known_ids, known_tags = {case.id for case in cases}, {tag for case in cases for tag in case.tags}
        for name in sorted(ids - known_ids):
            problems.append(f"there is no case {name!r}; {suggest(name, known_ids)}")
        for name in sorted(tags - known_tags):
            advice = suggest(name, known_tags) if known_tags else "the cases have no tags"
            problems.append(f"no case has the tag {name!r}; {advice}")
        problems.raise_if_any()
        if ids or tags:
            cases = [case for case in cases if case.id in ids or tags.intersection(case.tags)]
        if self.failed is not None:
            earlier = RunData.open(RunFolder(locate(self.failed)))
            if earlier.evidence and known_ids.isdisjoint(earlier.evidence):
                raise InputError(f"{earlier.folder} ran none of these cases")
            failed = set(failed_cases(earlier))
            cases = [case for case in cases if case.id in failed]
        return sample_of(cases, self.sample, seed)


def sample_of(cases: Sequence[Case], size: int | None, seed: int) -> list[Case]:
    """The same seed draws the same cases, so that two tries can be compared."""
    indexes = random.Random(seed).sample(range(len(cases)), min(size or len(cases), len(cases)))
    return [cases[index] for index in sorted(indexes)]


def failed_cases(run: RunData) -> list[str]:
    """Those on which the candidate did not pass every trial, or that a release holds against it."""
    moved = {result.case_id for result in run.case_results if result.movement in ("regressed", "suspect")}
    return [
        case_id
        for case_id, case in run.evidence.items()
        if case_id in moved or not (case.candidate and all(graded.passed for graded in case.candidate))
    ]
