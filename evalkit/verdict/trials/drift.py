"""Tests whether the baseline still answers as its remembered trials do.

A hosted model, an index or an installed library can change unseen. So each run calls the baseline on the
cases that have gone longest without a call: 30 of them, or a third of a small suite (at least 10), or a tenth
of a large one. If that leaves doubt, the sample is tripled. Exact tests compare the fresh trials with the
remembered ones on passes, scores, cost, length and wording. The served model's name and the re-runs are
compared too.

If the baseline has changed, the run forgets its trials, calls it on every case and says so, and later runs
use nothing older. A change that is too small to detect stays in the memory until its cases are called again.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from evalkit import stats
from evalkit.records.manifest import FrozenGates
from evalkit.records.results import TTFT
from evalkit.records.trials import Trial
from evalkit.stats.exact_tests import sign_test
from evalkit.util.encoding import digest
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial

# Each of three tests has this false-alarm rate, so that together they stay under 1%.
LEVEL = 0.01 / 3
# With one remembered trial a case, fewer cases could not reach that level even if all of them changed.
SMALLEST_SAMPLE = 10
# A third of a small suite, up to this many cases, and a tenth of a large one.
USUAL_SAMPLE = 30
# Enough timings for five to lie above the 95th percentile.
PAIRS_FOR_LATENCY = 100
# A sample whose pass rate is this unlikely, as when four cases flip one way, is made three times as large.
LEVEL_OF_DOUBT, WIDER_SAMPLE = 0.13, 3


def drift_sample(trials: Iterable[Trial], gates: FrozenGates, widened: bool = False) -> set[str]:
    """The cases to call the baseline on again: those that have gone longest without a call.

    Outcomes play no part in the choice. If they did, the sample would bias both the test and the means.
    """
    latest: dict[str, str] = {}
    for trial in trials:
        if trial.remembered_from and not trial.rerun:
            latest[trial.output.case_id] = max(trial.remembered_from, latest.get(trial.output.case_id, ""))
    size = max(SMALLEST_SAMPLE, min(USUAL_SAMPLE, ceil(len(latest) / 3)), ceil(len(latest) / 10))
    if widened:
        size *= WIDER_SAMPLE
    if gates.limits.max_latency_increase is not None or any(m.name == TTFT for m in gates.metrics):
        size = max(size, PAIRS_FOR_LATENCY)
    return set(sorted(latest, key=lambda case_id: (latest[case_id], digest([gates.seed, case_id])))[:size])


class Pair(NamedTuple):
    """One case's fresh trial of the baseline, with the earlier ones and the candidate's first."""

    fresh: GradedTrial
    earlier: list[GradedTrial]
    candidate: GradedTrial | None


def _pairs(evidence: Iterable[Evidence]) -> Iterator[Pair]:
    for case in evidence:
        valid = [graded for graded in case.baseline if graded.passed is not None]
        # Remembered re-runs were made because of an outcome, so they are not like a fresh trial.
        earlier = [graded for graded in valid if graded.is_remembered and not graded.trial.rerun]
        fresh = next((graded for graded in valid if not graded.is_remembered), None)
        if earlier and fresh:
            yield Pair(fresh, earlier, next((g for g in case.candidate if g.passed is not None), None))


def find_drift(evidence: Collection[Evidence]) -> str | None:
    """How the baseline's fresh trials differ from its remembered ones, if by more than chance."""
    pairs = list(_pairs(evidence))
    # Re-runs go to cases that failed, so they are a fair sample only once every case has had one.
    is_whole = len(pairs) == sum(any(graded.is_remembered for graded in case.baseline) for case in evidence)
    sample = [pair for pair in pairs if is_whole or not pair.fresh.trial.rerun]
    return _other_model(pairs) or _drift_in_sample(sample) or _failing_on_both_sides(pairs, evidence)


def candidate_drift(evidence: Iterable[Evidence]) -> str | None:
    """The same test, for a candidate that should be the system whose trials the baseline holds."""
    pairs = [Pair(case.candidate[0], case.first("baseline"), None) for case in evidence]
    return _other_model(pairs) or _drift_in_sample(pairs)


def is_in_doubt(sample: Iterable[Evidence]) -> bool:
    """Whether the sample has moved enough that a wider one is worth its calls."""
    pairs = list(_pairs(sample))
    # The other measures share their level, which the smallest sample cannot reach even if every case moved.
    has_moved = any(_shift(pairs, measure) <= LEVEL for _, measure in _other_measures(pairs))
    return has_moved or _shift(pairs, _passed) <= LEVEL_OF_DOUBT


def _drift_in_sample(pairs: Sequence[Pair]) -> str | None:
    """For cases that were chosen without regard to their trials."""
    on_sample = f"on {counted(len(pairs), 'case')} that it was asked again"
    if _shift(pairs, _passed) <= LEVEL:
        now = sum(bool(pair.fresh.passed) for pair in pairs)
        then = sum(sum(bool(g.passed) for g in pair.earlier) / len(pair.earlier) for pair in pairs)
        return f"{on_sample}, it passed {now:,} where {then:,.0f} were expected"
    measures = dict(_other_measures(pairs))
    for change, measure in measures.items():
        if _shift(pairs, measure) <= LEVEL / len(measures):
            return f"{on_sample}, {change}"
    return None


Measure = Callable[[GradedTrial, Pair], float | None]


def _other_measures(pairs: Sequence[Pair]) -> Iterator[tuple[str, Measure]]:
    def score(name: str) -> Measure:
        return lambda graded, _: _scores(graded).get(name)

    for name in sorted({name for pair in pairs for name in _scores(pair.fresh)}):
        yield f"its {name} changed", score(name)
    if any(pair.fresh.output.cost is not None for pair in pairs):
        yield "its cost changed", lambda graded, _: graded.output.cost
    yield "the length of its answers changed", lambda graded, _: len(graded.output.text or "")
    # This also finds a change that breaks as many cases as it fixes.
    yield "its answers changed", _likeness


def _passed(graded: GradedTrial, _: Pair) -> float | None:
    return graded.passed


def _scores(graded: GradedTrial) -> Mapping[str, float]:
    return graded.grade.metrics if graded.grade else {}


def _likeness(graded: GradedTrial, pair: Pair) -> float:
    """Higher for an answer that is like the candidate's, and unlike the baseline's other answers."""

    def shared(other: GradedTrial | None) -> int:
        return (other.passed == graded.passed) + (other.output.text == graded.output.text) if other else 0

    return shared(pair.candidate) - sum(map(shared, (pair.fresh, *pair.earlier)))


def _shift(pairs: Sequence[Pair], measure: Measure) -> float:
    rows = ([measure(graded, pair) for graded in (pair.fresh, *pair.earlier)] for pair in pairs)
    return stats.rank_shift([v for v in row if v is not None] for row in rows if row[0] is not None)


def _other_model(pairs: Sequence[Pair]) -> str | None:
    earlier = {graded.output.model for pair in pairs for graded in pair.earlier if graded.output.model}
    new = [name for pair in pairs if (name := pair.fresh.output.model) and name not in earlier]
    # A router may serve a rare model now and then.
    if earlier and 2 * len(new) >= len(pairs):
        return f"it is served by {listing(sorted(set(new)))}, and was by {listing(sorted(earlier))}"
    return None


def _failing_on_both_sides(pairs: Sequence[Pair], evidence: Iterable[Evidence]) -> str | None:
    """This holds for re-runs too, although their cases were chosen because the candidate failed.

    Where a case passes with chance p, a remembered pass and two failures have the chance p(1 - p)². That is
    less than the p(1 - p) of a remembered failure and a pass, which the candidate's first trials count.
    """
    failing = sum(
        bool(earlier[0].passed and candidate and not candidate.passed and not fresh.passed)
        for fresh, earlier, candidate in pairs
    )
    newly_passing = 0
    for case in evidence:
        earlier = [graded for graded in case.first("baseline") if graded.is_remembered]
        if earlier and case.candidate and case.candidate[0].passed and earlier[0].passed is False:
            newly_passing += 1
    if sign_test(failing, newly_passing) <= LEVEL:
        return f"it now fails {counted(failing, 'case')} that it passed, and so does the candidate"
    return None
