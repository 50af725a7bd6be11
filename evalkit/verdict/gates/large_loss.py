"""The gate on losing much of what worked. It holds however few the cases are, and whatever else was fixed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalkit.records.results import CaseResult, GateResult
from evalkit.util.wording import counted, listing
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.pass_rate import PASS_RATE

LARGE_LOSS = "large_loss"
# A loss is large from three cases on, if they are a quarter of the whole run or over half of a tag or suite.
# Fewer cases are a large loss only if they are over half of the whole run.
_FEWEST_CASES, _SHARE_OF_RUN, _SHARE_OF_PART = 3, 1 / 4, 1 / 2


def large_loss(run: ComparedRun, others: Sequence[GateResult]) -> GateResult | None:
    """None unless there is a loss that the other gates do not already put before a person."""
    if not any(result.movement in ("regressed", "suspect") for result in run.results):
        return None
    # A waived case is no longer lost, but it still counts among those that worked.
    worked = [
        result
        for result in run.results
        if result.baseline_passes and result.movement != "incomparable" and result.case_id not in run.copies
    ]
    failed = [gate for gate in others if gate.status != "pass"]
    named = {case_id for gate in failed for case_id in gate.cases}
    if any(gate.name == PASS_RATE for gate in failed):
        return None
    losses = (_loss_in(name, part, named) for name, part in _parts(worked))
    return next(filter(None, losses), None)


def _parts(worked: Sequence[CaseResult]) -> Iterator[tuple[str, Sequence[CaseResult]]]:
    """The whole run, which has no name, then each suite and tag."""
    yield "", worked
    parts: dict[str, list[CaseResult]] = defaultdict(list)
    for result in worked:
        for name in (f"the suite {result.suite!r}", *(f"the tag {tag!r}" for tag in result.tags)):
            parts[name].append(result)
    yield from parts.items()


def _loss_in(name: str, worked: Sequence[CaseResult], named: set[str]) -> GateResult | None:
    def is_large(lost: int) -> bool:
        if name:
            return lost >= _FEWEST_CASES and lost > _SHARE_OF_PART * len(worked)
        return lost > _SHARE_OF_PART * len(worked) or lost >= max(_FEWEST_CASES, _SHARE_OF_RUN * len(worked))

    # A suspect whose score fell, or that failed now and then, still mostly works.
    lost = [
        result
        for result in worked
        if not result.waived
        and result.case_id not in named
        and (
            result.movement == "regressed"
            or (result.movement == "suspect" and 2 * result.candidate_passes <= result.candidate_trials)
        )
    ]
    if not is_large(len(lost)):
        return None
    ids = [result.case_id for result in lost]
    where = f" in {name}" if name else ""
    detail = f"the candidate fails {len(lost):,} of the {counted(len(worked), 'case')} that worked{where}"
    if not any(result.confirmed for result in lost):
        detail += ", on too few trials to rule out chance"
    return GateResult(LARGE_LOSS, "review", f"{detail}: {listing(ids)}", ids)
