"""The gate on types of error that production's log lacks."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from evalkit.records.results import GateResult, Status
from evalkit.stats.exact_tests import unpaired_rise
from evalkit.util.wording import counted, listing, p_value
from evalkit.workflows.rollout.logs import Log
from evalkit.workflows.rollout.logs.fields import publishable_error_type
from evalkit.workflows.rollout.logs.log import Rows
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult

_MOST_TYPES_SHOWN = 10
# A type that was seen this seldom could well have been missed: e^-3 is 5%.
_RARE = 3


def new_error_types(production: Log, shadow: Log, known: Collection[str], alpha: float) -> ShadowGateResult:
    """Any two logs of one system differ in their rare types, so a new type is weighed against that."""
    before, after = production.error_types(), shadow.error_types()
    new = Counter({kind: after[kind] for kind in sorted(after) if kind not in before and kind not in known})
    if not new:
        detail = f"the shadow has {counted(len(after), 'type')} of error, and none that production lacks"
        return ShadowGateResult(GateResult("new_error_types", "pass", detail))
    commonest = new.most_common(_MOST_TYPES_SHOWN)
    most = commonest[0][1]
    # Any type that occurred as often could have fallen to the shadow alone.
    share, totals = len(shadow) / (len(shadow) + len(production)), (before + after).values()
    p = min(1.0, sum(share**total for total in totals if total >= most))
    gone = len(before.keys() - after.keys())
    status: Status
    if p <= alpha:
        status, reason = "block", f"That is too often for a rare old type ({p_value(p)})"
    elif most > 1 and not _has_rare_types(before):
        status, reason = "review", "Production has no rare types. List an old one under shadow.known_errors"
    elif unpaired_rise(gone, len(production), len(new), len(shadow)) <= alpha / 2:
        status, reason = "review", f"Production has only {gone:,} that the shadow lacks"
    else:
        status, reason = "pass", "Two logs of one system differ as much by chance"
    names = listing(
        (f"{publishable_error_type(kind)} ({n:,})" for kind, n in new.most_common()), _MOST_TYPES_SHOWN
    )
    detail = f"the shadow has {counted(len(new), 'type')} of error that production lacks: {names}. {reason}"
    rows = [_rows_with(shadow, kind)[:5] for kind, _ in commonest]
    return ShadowGateResult(GateResult("new_error_types", status, detail), np.concatenate(rows))


def _has_rare_types(counts: Counter[str]) -> bool:
    """A log's only type is its usual one, unless it occurred just once."""
    limit = _RARE if len(counts) > 1 else 1
    return any(count <= limit for count in counts.values())


def _rows_with(log: Log, kind: str) -> Rows:
    return np.flatnonzero(log.where(lambda ending: ending.error == kind))
