"""results.parquet: one flat row for each case, without any text of the inputs or outputs.

In `results.parquet`, `baseline_pass` and `candidate_pass` say whether most first trials passed, and
`baseline_METRIC` is a mean over first trials. `baseline_passes` and `baseline_trials` count re-runs too.
`judge_winner` is empty unless the pair was compared.
"""

import io
from functools import lru_cache
from typing import Any

import msgspec

from evalkit.records.outputs import SIDES
from evalkit.records.results import STANDARD_METRICS, CaseResult, Verdict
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


@lru_cache
def results_schema(*metrics: str) -> Any:
    """The columns of results.parquet, for a run with these metrics."""
    import pyarrow as pa

    means = {f"{side}_{metric}": "double" for metric in (*STANDARD_METRICS, *metrics) for side in SIDES}
    special = {"strings": pa.list_(pa.string()), "time": pa.timestamp("ms", tz="UTC")}
    kinds = _COLUMNS | means
    return pa.schema({name: special.get(kind) or pa.type_for_alias(kind) for name, kind in kinds.items()})


def to_arrow(results: list[CaseResult], verdict: Verdict) -> Any:
    import pyarrow as pa
    import pyarrow.json

    schema = results_schema(*verdict.metrics)
    # Built through JSON, because building from Python lists makes pyarrow import pandas.
    lines = b"\n".join(encode(_row(result, verdict)) for result in results)
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    if not lines:
        return pa.Table.from_batches([], schema)
    one_block = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    # Arrow's own allocator keeps 50 MiB that it no longer needs.
    return pyarrow.json.read_json(io.BytesIO(lines), one_block, options, pa.system_memory_pool())


def to_parquet(results: list[CaseResult], verdict: Verdict) -> bytes:
    import pyarrow.parquet

    out, schema = io.BytesIO(), results_schema(*verdict.metrics)
    with pyarrow.parquet.ParquetWriter(out, schema, memory_pool=pyarrow.system_memory_pool()) as writer:
        for start in range(0, len(results), _ROWS_AT_ONCE):
            writer.write_table(to_arrow(results[start : start + _ROWS_AT_ONCE], verdict))
    return out.getvalue()


def from_parquet(content: bytes, verdict: Verdict) -> Any:
    import pyarrow as pa
    import pyarrow.parquet

    schema = results_schema(*verdict.metrics)
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    table.validate(full=True)
    if table.schema.equals(schema):
        return table
    # Runs that were stored before 0.3.0 lack this column.
    if "new_faults" not in table.column_names:
        table = table.append_column("new_faults", pa.array([[]] * len(table), pa.list_(pa.string())))
    return table.select(schema.names).cast(schema)


def from_arrow(table: Any, verdict: Verdict) -> list[CaseResult]:
    rows = table.drop_columns("created_at").to_pylist()
    for row in rows:
        for side in SIDES:
            means = {metric: row[f"{side}_{metric}"] for metric in (*STANDARD_METRICS, *verdict.metrics)}
            row[side] = {metric: mean for metric, mean in means.items() if mean is not None}
    return msgspec.convert(rows, list[CaseResult])


def _row(result: CaseResult, verdict: Verdict) -> dict[str, Any]:
    row: dict[str, Any] = msgspec.structs.asdict(result)
    row["run_id"], row["created_at"] = verdict.run_id, verdict.created_at
    for side in SIDES:
        means = row.pop(side)
        for metric, mean in means.items():
            row[f"{side}_{metric}"] = mean
        if "pass_rate" in means:
            row[f"{side}_pass"] = means["pass_rate"] > 0.5
        else:
            # A case that only scores grade has no pass rate, and cannot fail.
            row[f"{side}_pass"] = None if result.movement == "incomparable" else True
    for column, metric in (("latency_delta_ms", "latency_ms"), ("cost_delta_units", "cost")):
        if metric in result.baseline and metric in result.candidate:
            row[column] = result.candidate[metric] - result.baseline[metric]
    return row
