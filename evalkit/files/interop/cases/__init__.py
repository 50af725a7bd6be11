"""Loads a case set from any of the forms that teams keep one in."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases.columns import Columns
from evalkit.files.interop.cases.names import KNOWN_NAMES
from evalkit.files.interop.cases.question_lists import read_questions
from evalkit.files.readers.record_files import read_cases
from evalkit.files.readers.rows import PlacedRows, document_rows, is_document, raw_rows, read_document
from evalkit.files.readers.tables import is_table
from evalkit.records.cases import Case
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path

LoadedCases = tuple[list[Case], dict[str, str], list[str]]


def load_cases(source: Any, problems: Problems, keep_unsupported: bool = False) -> LoadedCases:
    """The valid cases, the location of each id, and notes on how the source was understood.

    `source` is a Path, a DataFrame or a list of records. With `keep_unsupported`, a promptfoo assertion that
    evalkit does not support is not an error yet: it becomes a check that every run refuses.
    """
    is_file, rows, columns = isinstance(source, Path), source, Columns()
    if is_file and (questions := read_questions(source)):
        return *read_cases(questions[0], problems), questions[1]
    if is_file and source.stem == "promptfooconfig":
        is_promptfoo = True
    elif is_table(source):
        rows = PlacedRows(raw_rows(source, "cases", problems, KNOWN_NAMES))
        headers = dict.fromkeys(header for _, row in rows for header in row)
        is_promptfoo = is_file and any(header.startswith("__expected") for header in headers)
        if not is_promptfoo:
            is_typed = not is_file or source.suffix.lower() == ".parquet"
            columns.read_header(headers, display_path(source) if is_file else "cases", trims=not is_typed)
    elif is_file and is_document(source):
        document, places = read_document(source)
        rows = PlacedRows(document_rows(document, places))
        is_promptfoo = _is_config(document) or _has_assertions(rows)
    elif is_file and source.is_file():
        is_promptfoo = _has_assertions(islice(raw_rows(source, "cases", Problems()), 1))
    else:
        is_promptfoo = False
    if is_promptfoo:
        from evalkit.files.interop.cases.promptfoo import read_promptfoo

        rows, notes = read_promptfoo(source, problems, keep_unsupported)
        return *read_cases(rows, problems), notes
    return *read_cases(rows, problems, columns.rewrite), list(columns.notes)


def _is_config(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    if {"evalId", "results"} <= document.keys():
        raise InputError("these are promptfoo's results; give its config as the cases")
    tests = document.get("tests")
    names_files = isinstance(tests, str) or (isinstance(tests, list) and str in map(type, tests))
    return names_files or bool(document.keys() & {"prompts", "providers", "defaultTest", "scenarios"})


def _has_assertions(rows: Iterable[tuple[str, Any]]) -> bool:
    return any(isinstance(row, dict) and row.keys() & {"assert", "tests"} for _, row in rows)
