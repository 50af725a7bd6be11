"""Prepares the frame of a run's results for grouping, whatever its columns hold."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evalkit.analysis.coverage import NONE
from evalkit.analysis.frames import column_named, labels_of
from evalkit.util.errors import InputError, suggest
from evalkit.verdict.evidence.means import group_label

OTHER = "(other)"
_RANGES = 5


def is_worse(cases: pd.DataFrame) -> "pd.Series[bool]":
    movement = cases["movement"]
    return movement.isin(["regressed", "suspect"]) | ((movement == "changed_quality") & cases["dropped"])


def with_labels(cases: pd.DataFrame, name: str, column: str, most: int) -> pd.DataFrame:
    values = cases[column_named("tags" if column == "tag" and "tag" not in cases else column, cases)]
    if values.dtype.kind in "iuf" and values.nunique() > most and not np.isinf(values).any():
        ranges = pd.qcut(values, _RANGES, duplicates="drop")
        names = [f"{found.left:.12g} to {found.right:.12g}" for found in ranges.cat.categories]
        labels = [[*names, NONE][code] for code in ranges.cat.codes]
        return _in_order(cases.assign(**{name: labels}), name, [*names, NONE])
    listed = pd.Series(list(map(labels_of, values)), dtype=object)
    rows = cases.reset_index(drop=True).assign(**{name: listed}).explode(name)
    counts = is_worse(rows).groupby(rows[name].to_numpy()).agg(["sum", "size"])
    kept = list(counts.sort_values(["sum", "size"], ascending=False, kind="stable").index[:most])
    rows[name] = rows[name].where(rows[name].isin(kept), OTHER)
    # A case with two of the other values still counts once.
    is_repeated = pd.MultiIndex.from_arrays([rows.index, rows[name]]).duplicated()
    return _in_order(rows[~is_repeated], name, [*kept, OTHER])


def _in_order(rows: pd.DataFrame, name: str, labels: list[str]) -> pd.DataFrame:
    places = {label: place for place, label in enumerate(labels)}
    return rows.sort_values(name, key=lambda column: column.map(places), kind="stable", ignore_index=True)


def paired(results: pd.DataFrame, metric: str, known: Collection[str]) -> pd.DataFrame:
    sides = [f"baseline_{metric}", f"candidate_{metric}"]
    if sides[0] not in results:
        raise InputError(f"this run has no metric {metric!r}; {suggest(metric, known)}")
    rows = results[results["movement"] != "incomparable"].dropna(subset=sides)
    baseline, candidate = rows[sides[0]], rows[sides[1]]
    units = list(map(group_label, rows["case_id"], rows["group"].fillna("")))
    return rows.assign(baseline=baseline, candidate=candidate, change=candidate - baseline, unit=units)
