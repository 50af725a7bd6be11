"""The sheets of an xlsx workbook, as rows of the text that a person sees in each cell.

In a workbook, every visible sheet that has a known column is read, apart from one of instructions. A number
keeps the zeros and percent sign of its format, a date becomes ISO text, and a cell merged over several rows
holds for each. A formula gives its stored value; one that was never computed, or ended in an error other than
`#N/A`, is refused.
"""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import date, time
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string

from evalkit.files.readers.limits import LARGEST_UNPACKED_WORKBOOK, MOST_CELLS, check_size
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import display_path

Grid = dict[int, dict[int, str]]
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')
_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")


def read_sheets(path: Path, only: Collection[str] = ()) -> dict[str, Grid]:
    """For each visible or named sheet, the cells that hold something, by row (from 1) and column (from 0)."""
    file = display_path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_size(f"{file}: unpacked, it", unpacked, LARGEST_UNPACKED_WORKBOOK, "save it as CSV")
        with warnings.catch_warnings(action="ignore"):
            return _sheets(path, file, only)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from None
    except Exception:
        # openpyxl lets through whatever its zip and XML parsers raise.
        raise InputError(f"{file}: not an xlsx workbook, or damaged or locked; save it again") from None


def _sheets(path: Path, file: str, only: Collection[str]) -> dict[str, Grid]:
    sheets: dict[str, Grid] = {}
    formulas = set()
    for title, cell in _cells(path, only, computed=False):
        if cell.data_type == "f":
            formulas.add((title, cell.row, cell.column))
        elif cell.value is not None:
            _put(sheets.setdefault(title, {}), cell, file)
    if formulas:
        for title, cell in _cells(path, only, computed=True):
            if (title, cell.row, cell.column) not in formulas:
                continue
            if cell.value is not None:
                _put(sheets.setdefault(title, {}), cell, file)
            elif cell.data_type == "n":
                raise InputError(
                    f"{file}:{cell.row}: {cell.coordinate} is a formula that was never computed;"
                    " open the workbook and save it, or store the cell as text"
                )
    _fill_merged_cells(path, sheets)
    return sheets


def _cells(path: Path, only: Collection[str], computed: bool) -> Iterator[tuple[str, Any]]:
    """Each cell of the named sheets, or else of the visible ones, with its sheet's title."""
    count = 0
    with closing(load_workbook(path, read_only=True, data_only=computed, keep_links=False)) as book:
        sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for title in set(only).difference(book.sheetnames):
            raise InputError(
                f"{display_path(path)}: has no sheet {title!r}; {suggest(title, book.sheetnames)}"
            )
        for sheet in [book[title] for title in dict.fromkeys(only)] or sheets:
            # The size that a sheet states is often wrong, in either direction.
            sheet.reset_dimensions()
            for row in sheet.iter_rows():
                count += len(row) + 1
                if count > MOST_CELLS:
                    raise InputError(f"{display_path(path)}: has over {MOST_CELLS:,} cells; save it as CSV")
                yield from ((sheet.title, cell) for cell in row if hasattr(cell, "row"))


def _put(grid: Grid, cell: Any, file: str) -> None:
    if cell.data_type == "e" and cell.value != "#N/A":
        raise InputError(f"{file}:{cell.row}: {cell.coordinate} holds the error {cell.value}; fix the cell")
    grid.setdefault(cell.row, {})[cell.column - 1] = _displayed_text(cell)


def _fill_merged_cells(path: Path, sheets: dict[str, Grid]) -> None:
    """openpyxl lists merged cells only if it loads every cell, so they are found in each sheet's XML."""
    reader = ExcelReader(path, read_only=True, keep_links=False)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        for sheet, part in reader.parser.find_sheets():
            if sheet.name in sheets:
                _fill_down(sheets[sheet.name], _MERGED.findall(archive.read(part.target)))


def _fill_down(grid: Grid, merges: list[tuple[bytes, bytes, bytes]]) -> None:
    """A cell that is merged over several rows gives its text to each of them."""
    for letters, first, last in merges:
        column = column_index_from_string(letters.decode()) - 1
        if text := grid.get(int(first), {}).get(column):
            for row in range(int(first), int(last) + 1):
                if row not in grid:
                    break
                grid[row][column] = text


def _displayed_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if not isinstance(value, int | float):
        return str(value)
    if style := _PLAIN_FORMAT.fullmatch(cell.number_format or ""):
        # 007, 1.10 and 30% are stored as 7, 1.1 and 0.3. Digits that the format hides are kept.
        whole, _, decimals = f"{value * (100 if style[3] else 1):.15g}".partition(".")
        if "e" not in whole + decimals:
            decimals = decimals.ljust(len(style[2] or ""), "0")
            return whole.zfill(len(style[1])) + (decimals and f".{decimals}") + style[3]
    return str(value) if isinstance(value, int) else f"{value:.15g}"
