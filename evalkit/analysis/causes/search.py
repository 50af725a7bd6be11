"""Runs both searches, ranks what they find, and counts it over the whole run."""

from evalkit.analysis.causes.broken_answers import with_broken_answers
from evalkit.analysis.causes.cause import FEWEST_CASES, Cause, Finding
from evalkit.analysis.causes.contrast import Contrast, Direction, Pair, contrasts
from evalkit.analysis.causes.what_changed import what_changed
from evalkit.analysis.causes.which_cases import which_cases
from evalkit.analysis.stored_run import StoredRun
from evalkit.records.cases import RISKS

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


def find_causes(run: StoredRun) -> list[Cause]:
    """Best first: broken answers, then those of regressions and suspects, of lower scores, and of fixes."""
    causes = []
    for contrast in contrasts(run):
        if len(contrast.moved) >= FEWEST_CASES:
            of_cases, of_answers = _ALPHA[contrast.direction]
            cases = which_cases(contrast, of_cases)
            findings = _ranked(cases, what_changed(contrast, of_answers, next(iter(cases), None)))
            causes += _counted(contrast, findings[: _MOST[contrast.direction]]) if findings else []
    return with_broken_answers(run, causes)


def _ranked(cases: list[Finding], answers: list[Finding]) -> list[Finding]:
    """The best of each kind lead, since where and what are both needed to act."""
    answers = sorted(answers, key=lambda finding: finding.surprise)
    leaders = sorted(cases[:1] + answers[:1], key=lambda finding: (not finding.may_lead, finding.surprise))
    return leaders + sorted(cases[1:] + answers[1:], key=lambda finding: finding.surprise)


def _counted(contrast: Contrast, findings: list[Finding]) -> list[Cause]:
    """One pass over the run, which holds on to no case that did not move."""
    worst_first = sorted(contrast.moved, key=lambda r: (r.movement == "suspect", RISKS.index(r.tier)))
    holders: list[list[Pair]] = [[] for _ in findings]
    others = [0] * len(findings)
    for pair in map(contrast.pair, worst_first):
        for found, finding in zip(holders, findings, strict=True):
            if finding.holds(pair):
                found.append(Pair(pair.case, *pair.trials))
    for pair in map(contrast.pair, contrast.others):
        for place, finding in enumerate(findings):
            others[place] += finding.holds(pair)
    return [_cause(contrast, *counted) for counted in zip(findings, holders, others, strict=True)]


def _cause(contrast: Contrast, finding: Finding, holders: list[Pair], others_with: int) -> Cause:
    direction, moved, others = contrast.direction, len(contrast.moved), len(contrast.others)
    noun = _MOVED[direction] + " and suspects" * any(r.movement == "suspect" for r in contrast.moved)
    sentence = f"{len(holders):,} of {moved:,} {noun} {finding.predicate}"
    if finding.detail:
        sentence += f" ({finding.detail(holders)})"
    if others:
        link = "as did" if finding.reverse and 2 * others_with > others else "against"
        sentence += f", {link} {others_with:,} of {others:,} {_OTHERS[direction]}"
    if finding.reverse:
        forward = back = 0
        for pair in map(contrast.pair, contrast.compared):
            forward, back = forward + finding.holds(pair), back + finding.reverse(pair)
        total = len(contrast.compared)
        sentence += f"; across the run {forward:,} of {total:,} cases did, against {back:,} the reverse"
    return Cause(
        cause=f"{sentence}.",
        kind=finding.kind,
        explains=direction,
        label=finding.predicate,
        case_ids=[pair.case.id for pair in holders],
        moved=moved,
        others_with=others_with,
        others=others,
        run_wide=finding.reverse is not None,
        also=finding.also[:3],
    )
