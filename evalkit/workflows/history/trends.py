"""Each run's means over time, and how latency and cost go with quality."""

import math
from typing import Any

import numpy as np
import pandas as pd

from evalkit import stats
from evalkit.records.results import BUILT_IN_METRICS
from evalkit.util.errors import InputError, suggest
from evalkit.verdict.evidence.means import BOUNDS
from evalkit.workflows.history.database import Database

_RUN = ["number", "run_id", "started_at", "candidate", "status", "line", "line_break", "promoted"]


def metrics(database: Database) -> list[str]:
    return list(
        dict.fromkeys(["pass_rate", *(name for run in database.runs for name in run.verdict.metrics)])
    )


def main_metric(database: Database) -> str:
    """The pass rate, unless scores alone grade every run."""
    measured = [name for run in database.runs for name, mean in run.verdict.metrics.items() if mean.cases]
    scores = (name for name in measured if name not in BUILT_IN_METRICS)
    return "pass_rate" if "pass_rate" in measured else next(scores, "pass_rate")


def _is_paired(baseline: str, candidate: str) -> str:
    """Whether a case counts in its run's means. They are of the cases that both sides have, if there are any.

    A remembered baseline has no latency, so it is timed only on the few cases on which it is called again.
    """
    in_both = f"count({candidate} - {baseline}) over (partition by run_id)"
    return f"({candidate} is not null and ({baseline} is not null or {in_both} = 0))"


def trend(database: Database, metric: str) -> pd.DataFrame:
    if metric not in metrics(database):
        raise InputError(f"no run has the metric {metric!r}; {suggest(metric, metrics(database))}")
    baseline, candidate = (_column(database, f"{side}_{metric}") for side in ("baseline", "candidate"))
    runs = database.frame(
        f"""
        select {", ".join(_RUN)}, coalesce(cases, 0) as cases, baseline_mean as baseline, mean, scores, groups
        from eval_runs left join (
            select run_id, count(*) as cases, avg(score_before) as baseline_mean, avg(score_after) as mean,
                list(score_after) as scores,
                list(hash("group", case when "group" is null then case_id end)) as groups
            from (
                from (select *, {baseline} as score_before, {candidate} as score_after from compared)
                qualify {_is_paired("score_before", "score_after")}
            ) group by run_id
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
    latency, cost = (
        f"if({_is_paired(f'baseline_{name}', f'candidate_{name}')}, candidate_{name}, null)"
        for name in ("latency_ms", "cost")
    )
    return database.frame(
        f"""
        select number, run_id, candidate, status, line, count(*) as cases,
            avg(candidate_pass_rate) as pass_rate,
            avg(paired_latency) as latency_ms,
            quantile_cont(paired_latency, 0.95) as latency_p95_ms,
            avg(paired_cost) as cost,
            avg(candidate_pass_rate - baseline_pass_rate) as pass_rate_delta,
            avg(latency_delta_ms) as latency_ms_delta,
            avg(cost_delta_units) as cost_delta,
            count(paired_latency) as timed_cases,
            count(paired_cost) as priced_cases
        from (select *, {latency} as paired_latency, {cost} as paired_cost from compared)
        group by all order by number
        """
    )
