"""The health signals that count against the candidate. They are facts of the answers, and need no search."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from evalkit.analysis.causes.cause import Cause
from evalkit.analysis.run_data import RunData
from evalkit.records.health import DESCRIPTIONS, HEALTH_PREFIX


def with_broken_answers(run: RunData, found: list[Cause]) -> list[Cause]:
    """Puts each signal in front of the causes that were found, or into the one that has the same cases."""
    signals, causes = [], list(found)
    for name, broken in _broken_answers(run):
        twins = [cause for cause in causes if _has_same_answers(cause, broken)]
        # A cause of regressions is worth keeping, as it also says how the other cases compare.
        kept = next((c for c in twins if c.explains == "regressions" and HEALTH_PREFIX not in c.label), None)
        if kept:
            causes[causes.index(kept)] = replace(kept, cause=f"{kept.cause} Health reports them as {name}.")
        else:
            signals.append(broken)
            causes = [cause for cause in causes if cause not in twins]
    return [*signals, *causes]


def _has_same_answers(cause: Cause, broken: Cause) -> bool:
    shared = len(set(cause.case_ids).intersection(broken.case_ids))
    return cause.kind == "answers" and shared >= 0.8 * max(cause.moved_with, broken.moved_with)


def _broken_answers(run: RunData) -> Iterator[tuple[str, Cause]]:
    """One for each signal whose gate did not hold, or that made a case regress. The commonest comes first."""
    affected = defaultdict[str, set[str]](set)
    for gate in run.verdict.gates:
        if gate.name.startswith(HEALTH_PREFIX) and (gate.status != "pass" or gate.waived):
            affected[gate.name].update(gate.cases)
    for result in run.case_results:
        for kind in result.failed_checks:
            if kind.startswith(HEALTH_PREFIX) and result.movement in ("regressed", "suspect"):
                affected[kind].add(result.case_id)
    total = len(run.case_results)
    for name in sorted(affected, key=lambda name: -len(affected[name])):
        case_ids = [result.case_id for result in run.worst_first if result.case_id in affected[name]]
        label = DESCRIPTIONS[name.removeprefix(HEALTH_PREFIX)]
        if case_ids:
            yield (
                name,
                Cause(
                    cause=f"In {len(case_ids):,} of {total:,} cases the candidate's answers {label}, and the "
                    f"baseline's do not ({name}).",
                    kind="answers",
                    explains="broken answers",
                    label=label,
                    case_ids=case_ids,
                    moved=total,
                    others_with=0,
                    others=0,
                    run_wide=2 * len(case_ids) > total,
                    also=[],
                ),
            )
