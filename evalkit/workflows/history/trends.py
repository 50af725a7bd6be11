"""Each run's means over time, and how latency and cost go with quality."""

import math
from typing import Any

import numpy as np
import pandas as pd

from evalkit import stats
from evalkit.util.errors import InputError, suggest
from evalkit.verdict.evidence.means import BOUNDS
from evalkit.workflows.history.database import Database

_RUN = ["number", "run_id", "started_at", "candidate", "status", "line", "line_break"]


def metrics(database: Database) -> list[str]:
    return list(
        dict.fromkeys(["pass_rate", *(name for run in database.runs for name in run.verdict.metrics)])
    )


def trend(database: Database, metric: str) -> pd.DataFrame:
    if metric not in metrics(database):
        raise InputError(f"no run has the metric {metric!r}; {suggest(metric, metrics(database))}")
    baseline, candidate = (_column(database, f"{side}_{metric}") for side in ("baseline", "candidate"))
    runs = database.frame(
        f"""
        select {", ".join(_RUN)}, coalesce(cases, 0) as cases, baseline_mean as baseline, mean, scores, groups
        from eval_runs left join (
            select run_id, count(*) as cases, avg({baseline}) as baseline_mean, avg({candidate}) as mean,
                list({candidate}) as scores,
                list(hash("group", case when "group" is null then case_id end)) as groups
            from compared where {candidate} is not null group by run_id
        ) using (run_id)
        where status != 'invalid' order by number
        """
    )
    ends = [
        _interval(scores, groups, metric)
        for scores, groups in zip(runs.pop("scores"), runs.pop("groups"), strict=True)
    ]
    return runs.assign(low=[low for low, _ in ends], high=[high for _, high in ends])


def _column(database: Database, name: str) -> str:
    """By its position, since a metric's name is the user's text, and SQL ignores the case of names."""
    return f"#{database.results.column_names.index(name) + 1}"


def _interval(scores: Any, groups: Any, metric: str) -> tuple[float, float]:
    """The 95% interval of the mean, taking the cases as a sample of all possible ones."""
    if scores is None:
        return math.nan, math.nan
    bounds = BOUNDS.get(metric) or ((0.0, 1.0) if 0 <= scores.min() <= scores.max() <= 1 else None)
    labels = groups if len(np.unique(groups)) < len(groups) else None
    if bounds == (0.0, 1.0):
        # Centred on 0.5, so that the bounds of the differences are those of the scale.
        interval = stats.paired_interval(
            np.zeros(len(scores)), scores - 0.5, groups=labels, bounds=(-0.5, 0.5)
        )
        return max(interval.low + 0.5, 0.0), min(interval.high + 0.5, 1.0)
    middle = float(scores.mean())
    interval = stats.paired_interval(np.full(len(scores), middle), scores, groups=labels)
    return max(middle + interval.low, bounds[0] if bounds else -math.inf), middle + interval.high


def tradeoffs(database: Database) -> pd.DataFrame:
    return database.frame(
        """
        select number, run_id, candidate, status, line, count(*) as cases,
            avg(candidate_pass_rate) as pass_rate,
            avg(candidate_latency_ms) as latency_ms,
            quantile_cont(candidate_latency_ms, 0.95) as latency_p95_ms,
            avg(candidate_cost) as cost,
            avg(candidate_pass_rate - baseline_pass_rate) as pass_rate_delta,
            avg(latency_delta_ms) as latency_ms_delta,
            avg(cost_delta_units) as cost_delta,
            count(candidate_latency_ms) as timed_cases,
            count(candidate_cost) as priced_cases
        from compared group by all order by number
        """
    )
