"""Tells the formats of results apart by what they hold, and hands each to its reader."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from evalkit.files.interop.results import (
    columns,
    deepeval,
    inspect_ai,
    lm_eval,
    own_form,
    promptfoo,
    run_folders,
    tables,
    traces,
)
from evalkit.files.interop.results.logs import Log, join_logs
from evalkit.files.interop.results.model import ReadOptions, Results
from evalkit.files.interop.spans.otlp import is_export
from evalkit.files.readers.rows import document_rows, is_document, raw_rows, read_document
from evalkit.files.readers.tables import is_table, read_table
from evalkit.files.readers.text_files import read_lines
from evalkit.files.store import RunFolder
from evalkit.records.outputs import Output
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path

# promptfoo's CSV, now and earlier. It is laid out for reading, and leaves out most of the results.
_PROMPTFOO_TABLE = re.compile(r',Grader Reason,Comment\b|,"?\[(PASS|FAIL)\] ')


def read_results(source: Any, reading: ReadOptions) -> Results:
    """`source` is a Path, a DataFrame or a list of records."""
    label = display_path(source) if isinstance(source, Path) else "outputs in memory"
    if isinstance(source, Path) and not source.exists():
        raise InputError(f"cannot read {label}: No such file or directory")
    found = _read(source, label, reading)
    results = join_logs([found], label) if isinstance(found, Log) else found
    if not results.rows:
        raise InputError(f"{label} holds no results")
    if results.format != "table" and reading.columns.keys() - {"scores"}:
        raise InputError(f"{label} is from {results.format}, and only a table has columns to map")
    results.origin = source.resolve() if isinstance(source, Path) else id(source)
    return results


def _read(source: Any, label: str, reading: ReadOptions) -> Results | Log:
    problems = Problems()
    is_csv = isinstance(source, Path) and source.suffix.lower() == ".csv"
    if is_csv and any(map(_PROMPTFOO_TABLE.search, islice(read_lines(source), 2))):
        raise InputError(
            f"{label} is promptfoo's table; get its results with `promptfoo eval -o results.json`"
        )
    if is_table(source):
        expected = columns.KNOWN.union(*reading.columns.values(), reading.systems)
        return _from_rows(list(read_table(source, expected, label)), source, label, reading)
    if isinstance(source, Path) and source.is_dir():
        if (folder := RunFolder(source)).holds_run:
            return run_folders.read(folder)
        logs = sorted(source.rglob("samples_*.jsonl")) or sorted(
            [*source.glob("*.eval"), *source.glob("????-??-??T*.json")]
        )
        return _from_logs(logs, label, reading, "holds no evalkit run, Inspect logs or samples of lm-eval")
    if isinstance(source, Path) and source.suffix.lower() == ".eval":
        with _as_written_by("Inspect", label):
            return inspect_ai.read_archive(source)
    if isinstance(source, Path) and is_document(source):
        return _from_document(source, label, reading)
    lines = list(raw_rows(source, label, problems))
    problems.raise_if_any()
    return _from_rows(lines, source, label, reading)


def _from_document(path: Path, label: str, reading: ReadOptions) -> Results | Log:
    document, places = read_document(path)
    if summary := promptfoo.summary_in(document):
        with _as_written_by("promptfoo", label):
            return promptfoo.read(summary, label)
    if inspect_ai.is_log(document):
        with _as_written_by("Inspect", label):
            return inspect_ai.read(document, document.get("samples") or (), label)
    if deepeval.run_in(document) or (isinstance(document, dict) and is_export(document)):
        return _from_rows([(label, document)], path, label, reading)
    if lm_eval.is_totals(document):
        if_empty = "holds only totals, and no samples lie beside it; run lm_eval with --log_samples"
        return _from_logs(lm_eval.samples_beside(path), label, reading, if_empty)
    if isinstance(document, dict) and document.keys() & {"providers", "prompts", "targets"}:
        raise InputError(
            f"{label} is promptfoo's configuration; get its results with `promptfoo eval -o results.json`"
        )
    return _from_rows(document_rows(_by_row(document), places), path, label, reading)


def _by_row(document: Any) -> Any:
    """Ragas' examples and pandas' `to_json` write a table column by column."""
    if not isinstance(document, dict) or len(document) < 2:
        return document
    if not all(isinstance(column, list | dict) for column in document.values()):
        return document
    table = {
        name: cells if isinstance(cells, dict) else dict(enumerate(cells)) for name, cells in document.items()
    }
    keys = dict.fromkeys(key for cells in table.values() for key in cells)
    return [{name: cells.get(key) for name, cells in table.items()} for key in keys]


def _from_logs(paths: list[Path], label: str, reading: ReadOptions, if_empty: str) -> Results:
    logs = [log for path in paths if isinstance(log := _read(path, display_path(path), reading), Log)]
    if not paths:
        raise InputError(f"{label} {if_empty}")
    if len(logs) < len(paths):
        raise InputError(f"{label} holds a log that is empty or of another kind")
    return join_logs(logs, label)


def _from_rows(lines: list[tuple[str, Any]], source: Any, label: str, reading: ReadOptions) -> Results | Log:
    if not lines:
        raise InputError(f"{label} holds no results")
    if promptfoo.is_result(lines[0][1]):
        with _as_written_by("promptfoo", label):
            return promptfoo.read({"results": [row for _, row in lines]}, label)
    if isinstance(lines[0][1], dict) and is_export(lines[0][1]):
        with _as_written_by("OpenTelemetry", label):
            return traces.read((row for _, row in lines), label)
    if len(lines) == 1 and (run := deepeval.run_in(lines[0][1])):
        with _as_written_by("DeepEval", label):
            return deepeval.read(run, label)
    if lm_eval.is_sample(lines[0][1]):
        with _as_written_by("lm-eval", label):
            return lm_eval.read(lines, source if isinstance(source, Path) else Path(label), reading)
    rows = [(where, _filled(row, where)) for where, row in lines]
    is_records = not (is_table(source) or reading.columns) and own_form.is_own_form(source)
    if is_records and own_form.are_plain_outputs([row for _, row in rows]):
        return own_form.read(source, label)
    return tables.read(rows, label, reading)


def _filled(row: Any, where: str) -> dict[str, Any]:
    row = _as_row(row, where) if isinstance(row, Output) else row
    if not isinstance(row, Mapping):
        raise InputError(f"{where}: expected a record with keys and values, such as an id and an output")
    return {str(key): cell for key, cell in row.items() if cell is not None}


def _as_row(output: Output, where: str) -> Any:
    if not output.case_id:
        raise InputError(f"{where}: caseId: is missing")
    return msgspec.to_builtins(output)


@contextmanager
def _as_written_by(tool: str, label: str) -> Iterator[None]:
    """The readers trust a tool's own layout, so this reports a file that differs from it."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{label} is damaged, or not as {tool} writes it ({detail})") from None
