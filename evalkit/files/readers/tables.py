"""Reads a table, as people and spreadsheets save it: CSV, TSV, xlsx, Parquet or a DataFrame.

- The header is found by its names, within the first 30 rows, so a title may stand above it. Letter case,
  spaces, `_` and `-` in names do not matter. A column such as `scores.tone` fills one key of `scores`.
- Cells are separated by commas, semicolons or tabs, or as a first line `sep=|` says.
- Empty rows and columns are skipped, as is an unnamed first column of row numbers. A value under no name is
  an error.
- A cell is the text that was typed: `007`, `N/A` and `1.10` stay so. Spaces around it are dropped in cases
  and kept in outputs. An empty cell has no value, so CSV and xlsx cannot hold an empty answer.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.files.readers.limits import LARGEST_UNPACKED_PARQUET, LONGEST_LINE, check_size
from evalkit.files.readers.text_files import read_lines
from evalkit.records.cells import AmbiguousNumber
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError
from evalkit.util.names import normalize_name
from evalkit.util.project import display_path

if TYPE_CHECKING:
    from pandas import DataFrame

Row = tuple[str, dict[str, Any]]
# A line's number, and its cells that hold something, by column.
Line = tuple[int, dict[int, str]]
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES, ".parquet", ".xls", ".ods", ".numbers")
# Room for a title and notes above the header.
_HEADER_WITHIN = 30
_TITLE_OF_PROSE = re.compile(
    r"instruction|read ?me|how to|guide|legend|\b(about|notes|help)\b", re.IGNORECASE
)
_ONE_POINT = re.compile(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*")
_SURE_DECIMAL = re.compile(rf"(?!{_ONE_POINT.pattern}$)\s*-?\d+\.\d+\s*")


def is_table(source: Any) -> bool:
    return source.suffix.lower() in TABLE_SUFFIXES if isinstance(source, Path) else hasattr(source, "columns")


def read_table(
    source: "Path | DataFrame",
    expected: Collection[str] = (),
    name: str = "table",
    sheets: Collection[str] = (),
) -> Iterator[Row]:
    """Each row's location, and its cells that are not empty, by header.

    `expected` are column names that help to find the header under a title; `name` names a DataFrame in
    messages. Cells of CSV, TSV and xlsx are text as it was typed: `records.cells` reads numbers and lists
    from it. Parquet and DataFrames keep their types, and there an empty string is a value.
    """
    if not isinstance(source, Path):
        return _typed_rows(_frame_records(source, name), name)
    suffix, known = source.suffix.lower(), set(map(normalize_key, expected))
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{display_path(source)}: evalkit cannot read {suffix}; save it as xlsx or CSV")
    if suffix == ".parquet":
        return _typed_rows(_parquet_records(source), display_path(source))
    return _workbook_rows(source, known, sheets) if suffix in WORKBOOK_SUFFIXES else _text_rows(source, known)


def _text_rows(path: Path, known: set[str]) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_LINE)
    file, lines = display_path(path), read_lines(path, errors="strict")
    top = list(islice(lines, 200))
    separators = "\t,;" if path.suffix.lower() == ".tsv" else ",;\t"
    if top and (stated := re.fullmatch(r'"?sep=([^\w"\s]|\t)"?\s*', top[0])):
        separators, top[0] = stated[1], "\n"
    separator = max(separators, key=lambda mark: _separator_fit(top, mark, known))
    sample = _sample(top, separator)
    names = sample[_header_index(sample, known)][1] if sample else {}
    # Spaces after the separator are layout if the header has them too. Otherwise they belong to the text.
    spaced = len(names) > 1 and all(name[0] == " " for column, name in names.items() if column)
    rows = _under_header(_split(chain(top, lines), separator, file, spaced), known, file)
    # Semicolons come with decimal commas, unless the file shows otherwise.
    has_points = any(_SURE_DECIMAL.fullmatch(cell) for _, cells in sample for cell in cells.values())
    return map(_mark_ambiguous_numbers, rows) if separator == ";" and not has_points else rows


def _mark_ambiguous_numbers(row: Row) -> Row:
    where, cells = row
    return where, {
        name: AmbiguousNumber(cell) if _ONE_POINT.fullmatch(cell) else cell for name, cell in cells.items()
    }


def _split(lines: Iterable[str], separator: str, file: str, spaced: bool = False) -> Iterator[Line]:
    reader, start = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced), 1
    try:
        for cells in reader:
            if filled := {column: cell for column, cell in enumerate(cells) if cell and not cell.isspace()}:
                yield start, filled
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{file}:{start}: a quote opens a cell and does not close it at the cell's end;"
            ' put the whole cell in quotes, and write "" for a quote inside it'
        ) from None


def _sample(top: list[str], separator: str) -> list[Line]:
    sample = list[Line]()
    with suppress(InputError):
        sample.extend(islice(_split(top, separator, ""), _HEADER_WITHIN))
    return sample


def _separator_fit(top: list[str], separator: str, known: set[str]) -> tuple[int, int]:
    """How well a separator explains the first lines: known names, then rows that fit under the header."""
    if not (sample := _sample(top, separator)):
        return 0, 0
    header = sample[_header_index(sample, known)][1]
    return _known_names(header, known), sum(0 < max(cells) <= max(header) for _, cells in sample)


def _known_names(cells: dict[int, str], known: set[str]) -> int:
    return len(known.intersection(normalize_key(cell) for cell in cells.values() if len(cell) < 100))


def _header_index(top: list[Line], known: set[str]) -> int:
    widths = [len(cells) for _, cells in top]
    widest = max(widths)
    matches = [_known_names(cells, known) for _, cells in top]
    # Below a full row, one known name is more likely a value than a header.
    scores = [count if count > 1 or n <= widths.index(widest) else 0 for n, count in enumerate(matches)]
    if any(scores):
        return scores.index(max(scores))
    return next(n for n, width in enumerate(widths) if width >= max(widest - 1, min(widest, 2)))


def _under_header(lines: Iterator[Line], known: set[str], file: str) -> Iterator[Row]:
    if not (top := list(islice(lines, _HEADER_WITHIN))):
        raise InputError(f"{file}: is empty")
    index = _header_index(top, known)
    header = {column: normalize_name(name) for column, name in top[index][1].items()}
    _check_names(header.values(), f"{file}:{top[index][0]}")
    for number, cells in chain(top[index + 1 :], lines):
        if 0 not in header and cells.get(0, "").isdigit():
            # The row numbers that pandas and R write.
            del cells[0]
        if stray := cells.keys() - header.keys():
            raise InputError(
                f"{file}:{number}: column {min(stray) + 1} holds a value and has no name in the header (line"
                f" {top[index][0]}); name the column, or put quotes around a cell that holds the separator"
            )
        if cells:
            yield f"{file}:{number}", {header[column]: cell for column, cell in cells.items()}


def _check_names(names: Iterable[str], where: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{where}: two columns are named {name!r}; rename or remove one")
        seen.add(name)


def _workbook_rows(path: Path, known: set[str], named: Collection[str]) -> Iterator[Row]:
    """The rows of the named sheets, or of every one that has a known column, or else of the first table."""
    from evalkit.files.readers.workbooks import read_sheets

    sheets = {}
    for title, grid in read_sheets(path, named).items():
        rows = ((n, {c: text for c, text in sorted(grid[n].items()) if text.strip()}) for n in sorted(grid))
        sheets[title] = [line for line in rows if line[1]]
    matches = {
        title: _known_names(top[_header_index(top, known)][1], known)
        for title, lines in sheets.items()
        if (top := lines[:_HEADER_WITHIN])
    }
    tables = [title for title in matches if matches[title] > 1 or not _is_prose(title, sheets[title], known)]
    chosen = [title for title in tables if matches[title]] or tables[:1] or [next(iter(sheets), "")]
    for title in dict.fromkeys(named) or chosen:
        file = display_path(path) + (f"[{title}]" if len(sheets) > 1 or named else "")
        yield from _under_header(iter(sheets.get(title, ())), known, file)


def _is_prose(title: str, lines: list[Line], known: set[str]) -> bool:
    """Whether a sheet explains the others: by its title, or because it lists their columns one a row."""
    first_cells = {number: cells[min(cells)] for number, cells in lines[:_HEADER_WITHIN]}
    return bool(_TITLE_OF_PROSE.search(title)) or 2 * _known_names(first_cells, known) > max(
        len(first_cells), 2
    )


def _parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = display_path(path)
    try:
        with pq.ParquetFile(path) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            check_size(f"{file}: unpacked, it", size, LARGEST_UNPACKED_PARQUET, "split it")
            names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
            _check_names(names, file)
            for batch in table.iter_batches(1024, columns=names):
                # Arrow would load pandas to make objects of times.
                times = (c.cast(pa.string()) if pa.types.is_temporal(c.type) else c for c in batch.columns)
                for row in zip(*(column.to_pylist() for column in times), strict=True):
                    yield dict(zip(batch.schema.names, row, strict=True))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"cannot read {file} as Parquet: {error}") from None


def _frame_records(frame: "DataFrame", name: str) -> Iterator[dict[str, Any]]:
    # Reaching this line means that pandas is loaded already.
    import pandas as pd

    if frame.index.name and frame.index.name not in frame:
        frame = frame.reset_index()
    _check_names(map(str, frame.columns), name)
    for row in frame.convert_dtypes().to_dict("records"):
        yield {
            str(key): cell
            for key, cell in row.items()
            if not (pd.api.types.is_scalar(cell) and pd.isna(cell))
        }


def _typed_rows(records: Iterable[dict[str, Any]], name: str) -> Iterator[Row]:
    for number, row in enumerate(records, start=1):
        cells = {
            normalize_name(key): cell
            for key, cell in row.items()
            if cell is not None and not (isinstance(cell, float) and cell != cell)
        }
        if cells:
            yield f"{name}, row {number}", cells
