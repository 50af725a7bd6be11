"""Writes a query's result to a file."""

import csv
from datetime import date
from pathlib import Path
from typing import Any, TextIO

from evalkit.errors import InputError
from evalkit.records.encoding import to_json
from evalkit.store import RunFolder

FORMATS = (".csv", ".jsonl", ".parquet")
_ROWS_AT_A_TIME = 10_000


def export(table: Any, path: Path) -> None:
    if (kind := path.suffix.lower()) not in FORMATS:
        raise InputError(f"{path.name}: give the export a name that ends in {', '.join(FORMATS)}")
    if path.exists() and RunFolder(path.parent).holds_run:
        raise InputError(f"{path} belongs to a run; export to another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(table, path)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if kind == ".csv":
            write_csv(table, file)
        else:
            batches = table.to_batches(_ROWS_AT_A_TIME)
            file.writelines(f"{to_json(row)}\n" for batch in batches for row in batch.to_pylist())


def write_csv(table: Any, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_cell, table.column_names))
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        writer.writerows(zip(*(map(_cell, column.to_pylist()) for column in batch.columns), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run it as a formula.
        return (
            f"'{value}"
            if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r")
            else value
        )
    if isinstance(value, list | dict):
        return to_json(value)
    return value.isoformat() if isinstance(value, date) else value
