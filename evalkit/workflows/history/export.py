"""Writes a query's result to a file."""

from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from evalkit.files.store import RunFolder
from evalkit.util.encoding import encode, to_json
from evalkit.util.errors import InputError
from evalkit.util.secrets import Secrets

FORMATS = (".csv", ".jsonl", ".parquet")
_ROWS_AT_A_TIME = 10_000
# A spreadsheet would run a cell that starts like this as a formula.
_FORMULA = r"^(\s*[=+@-]|[\t\r])"


def export(table: Any, path: Path) -> None:
    if (kind := path.suffix.lower()) not in FORMATS:
        raise InputError(f"{path.name}: give the export a name that ends in {', '.join(FORMATS)}")
    if path.exists() and RunFolder(path.parent).holds_run:
        raise InputError(f"{path} belongs to a run; export to another file")
    # Runs stored by earlier versions of evalkit may hold keys that those did not recognise.
    secrets = Secrets()
    table = pa.table(
        [_without_secrets(column, secrets) for column in table.columns], names=table.column_names
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if kind == ".parquet":
            pyarrow.parquet.write_table(table, file)
        elif kind == ".csv":
            write_csv(table, file)
        else:
            for batch in table.to_batches(_ROWS_AT_A_TIME):
                file.writelines(encode(row) + b"\n" for row in batch.to_pylist())


def _without_secrets(column: Any, secrets: Secrets) -> Any:
    if column.type == pa.string():
        distinct = column.unique()
        texts = distinct.to_pylist()
        if (hidden := secrets.hide_all(texts)) != texts:
            return pa.array(hidden, pa.string()).take(pyarrow.compute.index_in(column, distinct))
    return column


def write_csv(table: Any, file: BinaryIO) -> None:
    names = _csv_cells(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table(list(map(_csv_cells, table.columns)), names=names), file)


def _csv_cells(column: Any) -> Any:
    kind = column.type
    if pa.types.is_decimal(kind) or (pa.types.is_primitive(kind) and not pa.types.is_interval(kind)):
        return column
    if not pa.types.is_string(kind):
        values = column.to_pylist()
        column = pa.array([v if isinstance(v, str | None) else to_json(v) for v in values], pa.string())
    return pyarrow.compute.replace_substring_regex(column, _FORMULA, r"'\1")
