"""`fail_fast`: calls the cases in growing batches, and stops at the first block that is certain.

With `fail_fast`, cases are called in growing batches, and the run ends once too many regressions are
confirmed or the pass rate has clearly fallen. Cases that were not called count as `incomparable`. If the
block is waived, `evalkit gate --reuse` calls them. A waiver of a case still stands then, but one of a gate
expires, since it was given for part of the suite. A release that nothing blocks is run whole, and only a
whole run can be promoted.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from random import Random

from evalkit.records.cases import Case
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.session import RunSession

# Each batch is twice as large as the one before. A small start wastes few calls when much is broken.
_FIRST_BATCH = 8


def find_first_block(session: RunSession) -> str | None:
    """Sets the manifest's `stopped_at_block` if it finds one. Returns why the calls failed, if they did."""
    manifest, cases = session.manifest, session.inputs.cases
    first_calls.prepare(session)
    first_batch = max(_FIRST_BATCH, session.inputs.parameters.concurrency // 2)
    for batch in _batches(cases, first_batch, manifest.gates.seed):
        stopped = session.make_first_trials(only=batch)
        if stopped or len({slot.case_id for slot in session.trials if slot.side == "candidate"}) == len(
            cases
        ):
            return stopped
        session.grade_all()
        # While this is set, the verdict covers only the cases that have been called.
        manifest.stopped_at_block = True
        run = session.reach_verdict()
        if run.verdict.waivers and run.verdict.status != "block":
            # People have lifted a block. To stop at the next one would make them decide batch by batch.
            manifest.stopped_at_block = False
            session.folder.freeze(manifest, cases)
            return None
        rounds = session.rerun_rounds(run, "first block")
        stopped = session.follow_all(rounds)
        if not stopped and rounds.is_blocked and session.reach_verdict().verdict.status == "block":
            session.folder.freeze(manifest, cases)
            return None
        manifest.stopped_at_block = False
        session.folder.freeze(manifest, cases)
        if stopped:
            return stopped
    return None


def _batches(cases: Sequence[Case], size: int, seed: int) -> Iterator[set[str]]:
    """In random order, but with high-risk cases as every second one, since one of them can block alone."""
    shuffled = Random(seed).sample(cases, len(cases))
    high = [case for case in shuffled if case.tier == "high"]
    others = [case for case in shuffled if case.tier != "high"]
    ids = [case.id for pair in zip_longest(high, others) for case in pair if case]
    start = 0
    while start < len(ids):
        yield set(ids[start : start + size])
        start, size = start + size, 2 * size
