"""results.parquet: one flat row a case, without any text of the inputs or outputs."""

import io
from pathlib import Path
from typing import Any

import msgspec

from evalkit.records.outputs import SIDES
from evalkit.records.results import BUILT_IN_METRICS, CaseResult, Verdict
from evalkit.util.encoding import encode

_ROWS_AT_ONCE = 5000
_COLUMNS = {
    "run_id": "string",
    "case_id": "string",
    "suite": "string",
    "risk": "string",
    "must_pass": "bool",
    "tags": "strings",
    "group": "string",
    "movement": "string",
    "confirmed": "bool",
    "evidence": "string",
    "decision": "string",
    "baseline_pass": "bool",
    "candidate_pass": "bool",
    "baseline_passes": "int64",
    "baseline_trials": "int64",
    "candidate_passes": "int64",
    "candidate_trials": "int64",
    "failed_checks": "strings",
    "new_faults": "strings",
    "dropped": "bool",
    "judge_winner": "string",
    "latency_delta_ms": "double",
    "cost_delta_units": "double",
    "baseline_output_hash": "string",
    "candidate_output_hash": "string",
    "grades_hash": "string",
    "created_at": "time",
}
# Lists that the runs of earlier releases lack.
_ADDED_LISTS = ("new_faults",)


def with_added_columns(table: Any) -> Any:
    import pyarrow as pa

    for name in _ADDED_LISTS:
        if name not in table.column_names:
            table = table.append_column(name, pa.array([[]] * len(table), pa.list_(pa.string())))
    return table


def to_arrow(results: list[CaseResult], verdict: Verdict) -> Any:
    import pyarrow as pa
    import pyarrow.json

    kinds = _COLUMNS | {f"{side}_{metric}": "double" for metric in _metrics(verdict) for side in SIDES}
    special = {"strings": pa.list_(pa.string()), "time": pa.timestamp("ms", tz="UTC")}
    schema = pa.schema({name: special.get(kind) or pa.type_for_alias(kind) for name, kind in kinds.items()})
    # Built through JSON, because building from Python lists makes pyarrow import pandas.
    lines = b"\n".join(encode(_row(result, verdict)) for result in results)
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    if not lines:
        return pa.Table.from_batches([], schema)
    one_block = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    return pyarrow.json.read_json(io.BytesIO(lines), one_block, options)


def to_parquet(results: list[CaseResult], verdict: Verdict) -> bytes:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(out := io.BytesIO(), to_arrow([], verdict).schema) as writer:
        for start in range(0, len(results), _ROWS_AT_ONCE):
            writer.write_table(to_arrow(results[start : start + _ROWS_AT_ONCE], verdict))
    return out.getvalue()


def from_parquet(path: Path, verdict: Verdict) -> list[CaseResult]:
    import pyarrow.parquet

    return from_arrow(pyarrow.parquet.ParquetFile(path).read(), verdict)


def from_arrow(table: Any, verdict: Verdict) -> list[CaseResult]:
    rows = table.drop_columns("created_at").to_pylist()
    for row in rows:
        for side in SIDES:
            means = {metric: row[f"{side}_{metric}"] for metric in _metrics(verdict)}
            row[side] = {metric: mean for metric, mean in means.items() if mean is not None}
    return msgspec.convert(rows, list[CaseResult])


def _metrics(verdict: Verdict) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN_METRICS, *verdict.metrics]))


def _row(result: CaseResult, verdict: Verdict) -> dict[str, Any]:
    row: dict[str, Any] = msgspec.structs.asdict(result)
    row |= {"run_id": verdict.run_id, "created_at": verdict.created_at}
    for side in SIDES:
        means = row.pop(side)
        row |= {f"{side}_{metric}": mean for metric, mean in means.items()}
        row[f"{side}_pass"] = means["pass_rate"] > 0.5 if "pass_rate" in means else None
    for column, metric in (("latency_delta_ms", "latency_ms"), ("cost_delta_units", "cost")):
        if metric in result.baseline and metric in result.candidate:
            row[column] = result.candidate[metric] - result.baseline[metric]
    return row
