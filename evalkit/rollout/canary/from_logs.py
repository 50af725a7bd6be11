"""Each side's traffic from its log, which is read whole at every look."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from evalkit.records.outputs import SIDES, Side
from evalkit.rollout.canary.traffic import OTHER_ENDINGS, Durations, Traffic
from evalkit.rollout.logs import Log
from evalkit.rollout.logs.log import Mask
from evalkit.stats import Rate
from evalkit.wording import counted

# Seconds. The canary began a little before its first logged request, and clocks differ.
LEAD_IN = 60
# How much larger the canary's share of answers without a logged text may be.
_MORE_TEXTLESS = 0.005


def traffic_in(logs: Mapping[Side, Log], since: float | None, watching: bool) -> dict[Side, Traffic]:
    if since is None:
        since = float(np.fmin.reduce(logs["candidate"].time, initial=np.nan)) - LEAD_IN
    # In a log that leaves out texts and finish reasons alike, every answer looks empty.
    shows_answers = bool(logs["baseline"].where(lambda e: not e.error and (e.finish or not e.blank)).any())
    written = {side: _last_written(log) for side, log in logs.items()}
    # A finished log may have been copied since, so a single look only compares the two files' times.
    age_forgiven = 0 if watching else time.time() - max(written.values())
    traffic = {}
    for side, log in logs.items():
        kept = ~(log.time < since)
        traffic[side] = one = _counts(log, kept, shows_answers)
        if np.isfinite(times := log.time[kept]).any():
            # A clock that runs ahead must not keep a dead log fresh.
            one.last_request = min(float(np.nanmax(times)), written[side])
        elif one.requests:
            one.last_request = written[side] + age_forgiven
            if not watching:
                one.notes.append("its log has no times, so its age is not known")
        if earlier := len(log) - one.requests:
            one.notes.append(f"left out {counted(earlier, 'request')} from before the canary began")
    return traffic


def missing_texts(logs: Mapping[Side, Log]) -> str | None:
    """Why the canary's log may hide empty answers."""
    old, new = (_rate(logs[side].may_be_blank, ~logs[side].failed) for side in SIDES)
    if logs["baseline"].holds_texts and (new.share or 0) - (old.share or 0) > _MORE_TEXTLESS:
        return (
            f"its log has no text for {new.events:,.0f} of {new.total:,.0f} answers, which may be empty; "
            "log `text`, or list other_endings under canary.triggers.ignore"
        )
    return None


def _counts(log: Log, kept: Mask, shows_answers: bool) -> Traffic:
    answered = kept & ~log.failed
    has_reason = answered & log.where(lambda ending: ending.finish)
    odd = log.where(lambda ending: ending.finish in OTHER_ENDINGS or (shows_answers and ending.blank))
    return Traffic(
        int(kept.sum()),
        int(log.failed[kept].sum()),
        _rate(log.cut_off, has_reason),
        _rate(odd, answered if shows_answers else has_reason),
        # Quick failures would make a broken canary look fast.
        Durations.of(log.latency_ms[answered & np.isfinite(log.latency_ms)]),
    )


def _rate(events: Mask, among: Mask) -> Rate:
    return Rate(int(events[among].sum()), int(among.sum()))


def _last_written(log: Log) -> float:
    return max((one.stat().st_mtime for one in log.sources if isinstance(one, Path)), default=time.time())
