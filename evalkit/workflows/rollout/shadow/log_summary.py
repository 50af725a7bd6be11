"""The figures that a shadow stage stores for its page."""

from collections import Counter

import numpy as np
from msgspec import Struct

from evalkit.records.outputs import SIDES, Side
from evalkit.workflows.rollout.logs import Log
from evalkit.workflows.rollout.logs.fields import publishable_error_type
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

PERCENTILES = list(range(1, 100))
_MOST_ERROR_TYPES = 20


class LogSummary(Struct):
    """One side, over its whole log."""

    requests: int
    paired: int
    # How its requests ended.
    endings: dict[str, int]
    # At each of PERCENTILES, over the pairs that both sides answered. Empty where it is not logged.
    latency_ms: list[float]


def summarize_logs(pairs: PairedLogs) -> dict[Side, LogSummary]:
    logs, rows = (pairs.production, pairs.shadow), (pairs.in_production, pairs.in_shadow)
    times = np.array([log.latency_ms[at[pairs.both_answered]] for log, at in zip(logs, rows, strict=True)])
    times = np.sort(times[:, np.isfinite(times).all(axis=0)])
    curves = (
        times[:, np.array(PERCENTILES) * times.shape[1] // 100].round(1).tolist() if times.size else [[], []]
    )
    return {
        side: LogSummary(len(log), len(pairs), _endings(log), curve)
        for side, log, curve in zip(SIDES, logs, curves, strict=True)
    }


def _endings(log: Log) -> dict[str, int]:
    counts, errors = Counter({"Cut off": 0, "Empty or filtered": 0}), Counter[str]()
    for ending, count in log.count_endings().items():
        if ending.error:
            errors[f"Error: {publishable_error_type(ending.error)}"] += count
        elif ending.cut_off:
            counts["Cut off"] += count
        elif ending.other_fault:
            counts["Empty or filtered" if ending.blank else "Stopped for repeating itself"] += count
    listed = dict(errors.most_common(_MOST_ERROR_TYPES))
    if others := errors.total() - sum(listed.values()):
        listed["Other errors"] = others
    return {"Whole answer": len(log) - counts.total() - errors.total(), **counts, **listed}
