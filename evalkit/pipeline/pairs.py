"""Chooses the pairs of answers that are worth the judge's comparison, and has them compared."""

from collections.abc import Iterable, Mapping
from typing import Literal

from evalkit.capture.dispatch import for_each
from evalkit.comparison.evidence import Evidence
from evalkit.judging import pairwise
from evalkit.judging.asker import Asker
from evalkit.records.encoding import digest
from evalkit.records.judgments import Adjudication, Preference

# One pair in this many is asked about once more, to measure the judge's repeatability.
REPEAT_ONE_IN, MOST_REPEATS = 5, 40


def repeats_among(pairs: int) -> int:
    return min(pairs // REPEAT_ONE_IN, MOST_REPEATS)


def judge_pairs(
    judge: Asker,
    evidence: Iterable[Evidence],
    which: bool | Literal["all"],
    rulings: Mapping[str, Adjudication],
    workers: int,
) -> dict[str, Preference]:
    """By case id. `rulings` are by pair."""
    chosen = [one for one in evidence if _adds_signal(one, which == "all")]
    repeated = set(sorted((one.case.id for one in chosen), key=digest)[: repeats_among(len(chosen))])
    found: dict[str, Preference] = {}

    async def compare(one: Evidence) -> None:
        outputs = one.baseline[0].output, one.candidate[0].output
        found[one.case.id] = preference = await pairwise.compare(
            judge, one.case, *outputs, one.case.id in repeated
        )
        ruling = rulings.get(preference.pair)
        # A ruling against the release stands, though the judge may waver.
        if ruling and (preference.regressed or ruling.label == "regression"):
            preference.adjudication = ruling

    for_each(chosen, compare, workers, "Comparing")
    return {one.case.id: found[one.case.id] for one in chosen}


def _adds_signal(one: Evidence, every_pair: bool) -> bool:
    if not (one.baseline and one.candidate):
        return False
    baseline, candidate = one.baseline[0], one.candidate[0]
    if not (baseline.grade and candidate.grade) or None in (baseline.passed, candidate.passed):
        return False
    look_alike = (baseline.passed, baseline.grade.score) == (candidate.passed, candidate.grade.score)
    is_wanted = every_pair or look_alike or one.case.tier == "high"
    return is_wanted and pairwise.answers_differ(baseline.output, candidate.output)
