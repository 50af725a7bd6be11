"""Chooses the pairs of answers that are worth the judge's comparison, and has them compared."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Literal

from msgspec.structs import replace

from evalkit.grading.judge import pairwise
from evalkit.grading.judge.client import JudgeClient
from evalkit.records.cases import Case
from evalkit.records.judgments import Adjudication, Preference
from evalkit.records.outputs import SIDES, Side
from evalkit.systems.calls.dispatch import for_each
from evalkit.util.encoding import digest
from evalkit.verdict.evidence.case_evidence import Evidence

# One pair in this many is asked about once more, to measure the judge's repeatability.
REPEAT_ONE_IN, MOST_REPEATS = 5, 40


def repeats_among(pairs: int) -> int:
    return min(pairs // REPEAT_ONE_IN, MOST_REPEATS)


def deciding_wins(case: Case, is_unchecked: bool) -> tuple[Side, ...]:
    """The sides whose serious win on this one case can change the verdict."""
    if case.tier == "high":
        return ("baseline",)
    return SIDES if is_unchecked else ()


def judge_pairs(
    judge: JudgeClient, evidence: Iterable[Evidence], which: bool | Literal["all"], workers: int
) -> dict[str, Preference]:
    """By case id."""
    chosen = [pair for pair in evidence if _adds_signal(pair, which == "all")]
    repeated = set(sorted((pair.case.id for pair in chosen), key=digest)[: repeats_among(len(chosen))])
    found: dict[str, Preference] = {}

    async def compare(pair: Evidence) -> None:
        case, outputs = pair.case, (pair.baseline[0].output, pair.candidate[0].output)
        deciding = deciding_wins(case, pair.is_unchecked)
        found[case.id] = await pairwise.compare(judge, case, *outputs, case.id in repeated, deciding)

    for_each(chosen, compare, workers, "Comparing")
    return {pair.case.id: found[pair.case.id] for pair in chosen}


def with_rulings(
    preferences: Mapping[str, Preference], evidence: Iterable[Evidence], rulings: Mapping[str, Adjudication]
) -> dict[str, Preference]:
    """Apply people's earlier rulings to the pairs of answers that recur in this run."""
    ruled = dict(preferences)
    objections = {pair: ruling for pair, ruling in rulings.items() if ruling.label == "regression"}
    for known in evidence:
        case_id = known.case.id
        preference = preferences.get(case_id)
        # A ruling against the release applies whatever the judge says, and also without a judge.
        if objections and (objection := _ruling_on(known, objections)):
            preference = preference or Preference(objection.pair, None, "", compared=False)
            ruled[case_id] = replace(preference, pair=objection.pair, adjudication=objection)
        elif preference and preference.regressed:
            ruled[case_id] = replace(preference, adjudication=rulings.get(preference.pair))
    return ruled


def _ruling_on(evidence: Evidence, rulings: Mapping[str, Adjudication]) -> Adjudication | None:
    for baseline, candidate in product(*map(evidence.first, SIDES)):
        if ruling := rulings.get(pairwise.pair_hash(evidence.case, baseline.output, candidate.output)):
            return ruling
    return None


def _adds_signal(pair: Evidence, every_pair: bool) -> bool:
    if not (pair.baseline and pair.candidate):
        return False
    baseline, candidate = pair.baseline[0], pair.candidate[0]
    if not (baseline.grade and candidate.grade) or None in (baseline.passed, candidate.passed):
        return False
    look_alike = (baseline.passed, baseline.grade.score) == (candidate.passed, candidate.grade.score)
    is_wanted = every_pair or look_alike or pair.case.tier == "high"
    return is_wanted and pairwise.answers_differ(baseline.output, candidate.output)
