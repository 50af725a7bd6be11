"""Runs both searches, ranks what they find, and counts it over the whole run.

- A cause must pass Fisher's exact test, corrected for every feature and pair that could have been picked. The
  tests share a 4% chance of a false cause. The cases of a `group` count for less the more they move together.
- The failure itself is not a cause: not a phrase that a check looks for, not broken JSON under `is-json`, and
  not the way in which the baseline already fails other cases. A phrase found only in failing answers counts
  if it was added beside the rest of the answer, or if the baseline's own failures show that it is new.
- A change across the run, such as code fences on nearly every answer, leaves few cases to compare with. It
  counts if more cases moved one way than the other, beyond chance, and a third of those that could move with
  it did. Unless it is a phrase, a third of those in the best `cases` cause will do.
- An explanation that adds nothing to a better one is dropped, or kept in that one's `also`.

The search reads a seeded sample of at most 1,400 cases, and the first 3,000 and last 1,000 characters of a
text, so it can miss a cause of a few cases in a very large run. The counts in a sentence are always of the
whole run.
"""

from contextlib import suppress
from weakref import WeakKeyDictionary

import msgspec

from evalkit.analysis.causes.broken_answers import with_broken_answers
from evalkit.analysis.causes.cause import FEWEST_CASES, Association, Cause
from evalkit.analysis.causes.contrast import Contrast, Direction, Pair, contrasts
from evalkit.analysis.causes.what_changed import what_changed
from evalkit.analysis.causes.which_cases import which_cases
from evalkit.analysis.run_data import RunData
from evalkit.analysis.subset import Subset
from evalkit.records.cases import RISKS
from evalkit.util.encoding import to_json
from evalkit.util.garbage_collection import infrequent_gc

# The chance of a false cause that each search is allowed: of the cases, and of the answers. In all, 4%.
_ALPHA: dict[Direction, tuple[float, float]] = {
    "regressions": (0.02, 0.01),
    "score drops": (0.003, 0.002),
    "fixes": (0.003, 0.002),
}
_MOST: dict[Direction, int] = {"regressions": 6, "score drops": 3, "fixes": 3}
_MOVED = {"regressions": "regressions", "score drops": "cases whose score fell", "fixes": "fixes"}
_OTHERS = {
    "regressions": "that kept passing",
    "score drops": "whose score held",
    "fixes": "that kept failing",
}
# Several views ask for one run's causes, and the search is slow.
_FOUND: WeakKeyDictionary[RunData, list[Cause]] = WeakKeyDictionary()


def find_causes(run: RunData) -> list[Cause]:
    """Best first: broken answers, then those of regressions and suspects, of lower scores, and of fixes."""
    if isinstance(run, Subset):
        # Filters often leave only cases that moved, among which a search would have nothing to compare.
        present = {result.case_id for result in run.case_results}
        return [cause for cause in find_causes(run.whole) if not present.isdisjoint(cause.case_ids)]
    if run not in _FOUND:
        _FOUND[run] = with_broken_answers(run, _cached_search(run))
    return _FOUND[run]


def _cached_search(run: RunData) -> list[Cause]:
    """Most decisions move no case, and so change no cause."""
    if not run.cache:
        return _search(run)
    moves = [result.movement for result in run.case_results], [result.dropped for result in run.case_results]
    with suppress(ValueError):
        return msgspec.json.decode(b"".join(run.cache.read("causes", moves)), type=list[Cause])
    causes = _search(run)
    run.cache.write("causes", [run.folder.secrets.hide(to_json(causes)).encode()], moves)
    return causes


@infrequent_gc()
def _search(run: RunData) -> list[Cause]:
    causes = []
    for contrast in contrasts(run):
        if len(contrast.moved) >= FEWEST_CASES:
            of_cases, of_answers = _ALPHA[contrast.direction]
            cases = which_cases(contrast, of_cases)
            associations = _ranked(cases, what_changed(contrast, of_answers, next(iter(cases), None)))
            causes += _counted(contrast, associations[: _MOST[contrast.direction]]) if associations else []
    return causes


def _ranked(cases: list[Association], answers: list[Association]) -> list[Association]:
    """The best of each kind come first: a reader needs both which cases moved and what changed in them."""
    answers = sorted(answers, key=lambda association: association.log_p)
    leaders = sorted(
        cases[:1] + answers[:1], key=lambda association: (not association.may_lead, association.log_p)
    )
    return leaders + sorted(cases[1:] + answers[1:], key=lambda association: association.log_p)


def _counted(contrast: Contrast, associations: list[Association]) -> list[Cause]:
    """Counts each association in one pass over the run, keeping only the moved cases in memory."""
    worst_first = sorted(contrast.moved, key=lambda r: (r.movement == "suspect", RISKS.index(r.tier)))
    matching: list[list[Pair]] = [[] for _ in associations]
    others = [0] * len(associations)
    for pair in map(contrast.pair, worst_first):
        for found, association in zip(matching, associations, strict=True):
            if association.holds(pair):
                found.append(Pair(pair.case, *pair.trials))
    for pair in map(contrast.pair, contrast.others):
        for place, association in enumerate(associations):
            others[place] += association.holds(pair)
    return [_cause(contrast, *counted) for counted in zip(associations, matching, others, strict=True)]


def _cause(contrast: Contrast, association: Association, matching: list[Pair], others_with: int) -> Cause:
    direction, moved, others = contrast.direction, len(contrast.moved), len(contrast.others)
    noun = _MOVED[direction]
    if any(result.movement == "suspect" for result in contrast.moved):
        noun += " and suspects"
    sentence = f"{len(matching):,} of {moved:,} {noun} {association.predicate}"
    if association.detail:
        sentence += f" ({association.detail(matching)})"
    if others:
        link = "as did" if association.reverse and 2 * others_with > others else "against"
        sentence += f", {link} {others_with:,} of {others:,} {_OTHERS[direction]}"
    if association.reverse:
        forward = back = 0
        for pair in map(contrast.pair, contrast.compared):
            forward, back = forward + association.holds(pair), back + association.reverse(pair)
        total = len(contrast.compared)
        sentence += f"; across the run {forward:,} of {total:,} cases did, against {back:,} the reverse"
    return Cause(
        cause=f"{sentence}.",
        kind=association.kind,
        explains=direction,
        label=association.predicate,
        case_ids=[pair.case.id for pair in matching],
        moved=moved,
        others_with=others_with,
        others=others,
        run_wide=association.reverse is not None,
        also=association.also[:3],
    )
