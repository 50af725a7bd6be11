"""A stored run as tidy DataFrames."""

from collections.abc import Callable, Sequence
from typing import Any, cast
from weakref import WeakKeyDictionary

import msgspec
import pandas as pd

from evalkit.analysis.causes import find_causes
from evalkit.analysis.coverage import NONE
from evalkit.analysis.run_data import RunData
from evalkit.analysis.slices import SliceName, compare_slices, slice_members
from evalkit.analysis.subset import Subset
from evalkit.files.store import results_table
from evalkit.records.decisions import Decision
from evalkit.records.outputs import SIDES
from evalkit.util.errors import InputError, suggest
from evalkit.util.garbage_collection import infrequent_gc

_CASE_FIELDS = ("suite", "risk", "must_pass", "tags", "group", "revision")
_CASE_COLUMNS = ["case_id", "question", *_CASE_FIELDS]


def _made_once(make: Callable[[RunData], pd.DataFrame]) -> Callable[[RunData], pd.DataFrame]:
    """A notebook asks for these frames in every cell. A subset gets the whole run's, and so every column."""
    made: WeakKeyDictionary[RunData, pd.DataFrame] = WeakKeyDictionary()

    def frame_of(run: RunData) -> pd.DataFrame:
        whole = run.whole if isinstance(run, Subset) else run
        if whole not in made:
            made[whole] = make(whole)
        return _rows_in(made[whole], run).reset_index(drop=True)

    return frame_of


def _rows_in(frame: pd.DataFrame, run: RunData) -> pd.DataFrame:
    if not isinstance(run, Subset):
        return frame
    return frame[frame["case_id"].isin([result.case_id for result in run.case_results])]


def brought_up_to_date(frame: Any, made_from: RunData, run: RunData) -> pd.DataFrame:
    """A user's frame with only the rows of `run`'s cases. Columns copied from `results` are copied again."""
    if run is made_from or not isinstance(frame, pd.DataFrame) or not frame.columns.is_unique:
        return cast(pd.DataFrame, frame)
    before, now = (results(data).set_index("case_id") for data in (made_from, run))
    rows = _rows_in(frame, run).copy()
    for column in frame.columns.intersection(now.columns).intersection(before.columns):
        if frame[column].equals(frame["case_id"].map(before[column])):
            rows[column] = rows["case_id"].map(now[column])
    return rows


@_made_once
def cases(run: RunData) -> pd.DataFrame:
    listed = run.cases
    rows = [
        (case.id, case.input.question, *(getattr(case, name) for name in _CASE_FIELDS)) for case in listed
    ]
    frame = pd.DataFrame(rows, columns=_CASE_COLUMNS)
    # A key has the same column here and in `results`, so it must not have a name that either uses.
    taken = {*_CASE_COLUMNS, *results_table.results_schema(*run.verdict.metrics).names}
    for part, values in {
        "metadata": [case.metadata for case in listed],
        "vars": [case.input.vars for case in listed],
    }.items():
        own = pd.json_normalize(values)
        names = {}
        for key in own.columns:
            names[key] = key
            while names[key] in taken:
                names[key] = f"{part}.{names[key]}"
            taken.add(names[key])
        frame = frame.join(own.rename(columns=names))
    return frame


@_made_once
def results(run: RunData) -> pd.DataFrame:
    """The rows of results.parquet, with each case's metadata and vars."""
    frame: pd.DataFrame = results_table.to_arrow(run.case_results, run.verdict).to_pandas()
    for column in ("tags", "failed_checks", "new_faults"):
        frame[column] = frame[column].map(list)
    try:
        # This frame is often exported, so its metadata and vars follow the run's redaction rules.
        own = cases(run.published()).drop(columns=_CASE_COLUMNS)
    except InputError:
        # A folder that CI has published has the results, and not the cases.
        return frame
    return frame.join(own.set_index(pd.Index([case.id for case in run.cases])), on="case_id")


@infrequent_gc()
def outputs(run: RunData) -> pd.DataFrame:
    rows = []
    for case_id, evidence in run.evidence.items():
        question = evidence.case.input.question
        for side in SIDES:
            for number, graded in enumerate(evidence.side(side)):
                output, usage = graded.output, graded.output.usage
                rows.append(
                    {
                        "case_id": case_id,
                        "side": side,
                        "trial": number,
                        "rerun": graded.trial.rerun,
                        "remembered_from": graded.trial.remembered_from,
                        "question": question,
                        "text": output.text,
                        "passed": graded.passed,
                        "reason": "" if graded.passed else graded.reason,
                        "error": output.error and str(output.error),
                        "finish_reason": output.finish_reason,
                        "tool_calls": msgspec.to_builtins(output.tool_calls),
                        "contexts": msgspec.to_builtins(output.contexts),
                        "transcript": msgspec.to_builtins(output.transcript),
                        "latency_ms": output.latency_ms,
                        "ttft_ms": output.ttft_ms,
                        "cost": output.cost,
                        "input_tokens": usage and usage.input_tokens,
                        "output_tokens": usage and usage.output_tokens,
                        "model": output.model,
                        **{
                            f"score_{name}": v
                            for name, v in (graded.grade.metrics if graded.grade else {}).items()
                        },
                    }
                )
    return pd.DataFrame(rows, columns=None if rows else ["case_id", "side", "trial", "text"])


def slices(run: RunData, metric: str = "pass_rate", by: Sequence[str] = ()) -> pd.DataFrame:
    """The metric by these columns, or by risk, suite and tag."""
    pairs, members = slice_members(run, metric)
    if by:
        members = _members_by(run, by, pairs.ids)
    table = compare_slices(run, metric, pairs, members)
    columns = ["cases", "baseline", "candidate", "delta", "low", "high", "p", "q", "moved"]
    rows = [(*row.name, *(getattr(row, column) for column in columns)) for row in table]
    return pd.DataFrame(rows, columns=["by", "slice", *columns]).sort_values(
        ["q", "delta"], ignore_index=True
    )


def _members_by(run: RunData, columns: Sequence[str], case_ids: list[str]) -> dict[SliceName, list[int]]:
    """Each slice's positions in `case_ids`. A case with a list of values is in a slice for each."""
    frame = cases(run).set_index("case_id").loc[case_ids].rename(columns={"tags": "tag"})
    # As in the default slices, a must-pass case counts as high risk.
    frame.loc[frame["must_pass"].astype(bool), "risk"] = "high"
    members: dict[SliceName, list[int]] = {}
    for column in dict.fromkeys("tag" if name == "tags" else name for name in columns):
        column = column_named(column, frame)
        for position, cell in enumerate(frame[column]):
            for label in labels_of(cell):
                members.setdefault((column, label), []).append(position)
    return members


def column_named(name: str, frame: pd.DataFrame) -> str:
    """A key of the metadata or the vars may be written with or without that prefix."""
    if name not in frame and name.startswith(("metadata.", "vars.")):
        name = name.partition(".")[2]
    if name not in frame:
        raise InputError(f"no case has {name!r}; {suggest(name, list(map(str, frame.columns)))}")
    return name


def labels_of(cell: Any) -> list[str]:
    """A cell's value as text, or each of its values if it holds a list."""
    return list(dict.fromkeys(map(_label, cell if isinstance(cell, list) and cell else [cell])))


def _label(value: Any) -> str:
    if value is None or value is pd.NA or value != value or value in ("", []):
        return NONE
    # Pandas makes floats of whole numbers where a case lacks the key.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def decisions(run: RunData) -> pd.DataFrame:
    in_force = set(map(id, run.decisions_in_force))
    rows = [(*msgspec.structs.astuple(decision), id(decision) in in_force) for decision in run.all_decisions]
    return pd.DataFrame(rows, columns=[*Decision.__struct_fields__, "in_force"])


def causes(run: RunData) -> pd.DataFrame:
    columns = ["cause", "kind", "explains", "moved", "others_with", "others", "case_ids"]
    return pd.DataFrame(
        [[getattr(found, name) for name in columns] for found in find_causes(run)], columns=columns
    )
