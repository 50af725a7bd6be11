"""Each side's traffic from its log, which is read whole at every look.

For a log without times, `--watch` takes the time at which the file was last written. A single look takes
files that were written within the last day, and within `quiet_after` of each other. Times without a zone are
UTC.
"""

import time
from collections.abc import Collection, Mapping

import numpy as np

from evalkit.records.outputs import SIDES, Side
from evalkit.stats import Rate
from evalkit.util.wording import counted
from evalkit.workflows.rollout.canary.traffic import Histogram, TrafficCounts
from evalkit.workflows.rollout.logs import Log
from evalkit.workflows.rollout.logs.log import Mask

# Seconds. The canary began a little before its first logged request, and clocks differ.
LEAD_IN = 60
# Seconds. A single look may be given logs without times that were exported earlier in the day.
_EXPORT_AGE = 86_400
# How much larger the canary's share of answers without a logged text may be.
_MORE_TEXTLESS = 0.005


def since_canary_began(logs: Mapping[Side, Log], since: float | None) -> dict[Side, Mask]:
    """The requests that count."""
    if since is None:
        since = float(np.fmin.reduce(logs["candidate"].time, initial=np.nan)) - LEAD_IN
    return {side: ~(log.time < since) for side, log in logs.items()}


def traffic_in(
    logs: Mapping[Side, Log], counted_rows: Mapping[Side, Mask], ignored: Collection[str], watching: bool
) -> dict[Side, TrafficCounts]:
    # In a log that leaves out texts and finish reasons alike, every answer looks empty.
    shows_answers = bool(logs["baseline"].where(lambda e: not e.error and (e.finish or not e.blank)).any())
    written = {side: log.last_written or time.time() for side, log in logs.items()}
    export_age = 0 if watching else min(time.time() - max(written.values()), _EXPORT_AGE)
    traffic = {}
    for side, log in logs.items():
        kept = counted_rows[side]
        traffic[side] = counts = TrafficCounts.of(log.count_endings(kept), ignored, shows_answers)
        # Quick failures would make a broken canary look fast.
        counts.latency = Histogram.of(log.latency_ms[kept & ~log.failed & np.isfinite(log.latency_ms)])
        if np.isfinite(times := log.time[kept]).any():
            # A clock that runs ahead must not keep a dead log fresh.
            counts.last_request = min(float(np.nanmax(times)), written[side])
        elif counts.requests:
            counts.last_request = written[side] + export_age
        if earlier := len(log) - counts.requests:
            counts.notes.append(f"left out {counted(earlier, 'request')} from before the canary began")
    return traffic


def missing_texts(logs: Mapping[Side, Log]) -> str | None:
    """Why the canary's log may hide empty answers."""
    old, new = (_textless_rate(logs[side]) for side in SIDES)
    if logs["baseline"].holds_texts and (new.share or 0) - (old.share or 0) > _MORE_TEXTLESS:
        return (
            f"its log has no text for {new.events:,.0f} of {new.total:,.0f} answers, which may be empty; "
            "log `text`, or list other_endings under canary.triggers.ignore"
        )
    return None


def _textless_rate(log: Log) -> Rate:
    return Rate(int(log.where(lambda ending: ending.may_be_blank).sum()), int((~log.failed).sum()))
