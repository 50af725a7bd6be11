"""The blind spreadsheet, and reading back what people wrote in it or downloaded from the page.

The page makes no request. It keeps answers and half-typed notes in the browser's storage, for all of its
tabs, and the reviewer downloads them as a CSV file.

In a sheet, the reviewer fills in `Better answer`, and `Reviewer` on at least one row. `--by NAME` fills the
name in beforehand, or supplies it on import. Rows may be sorted, removed or left unanswered. No cell is a
formula, and an existing sheet is never overwritten.

Pages and sheets follow the run's redaction rules. A case in which those hide all that differs gives way to
the next. The live widget stays on the machine, and shows the full texts.

An import stores all of its answers or none. It works on any copy of the run folder, and refuses a file that
was made from another run.
"""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from evalkit.files.readers.tables import is_table, read_table
from evalkit.records.validation import normalize_key
from evalkit.records.votes import normalize_reviewer
from evalkit.report.stepper.details import Truncator
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path
from evalkit.util.wording import quoted
from evalkit.workflows.review.items import BlindItem
from evalkit.workflows.review.sample import Pick
from evalkit.workflows.review.voting import ReviewerAnswer

CHOICE = "Better answer (A, B, equal or both bad)"
# With each column's width.
_COLUMNS = {
    "Item": 15, "Question": 40, "Answer A": 55, "Answer B": 55, CHOICE: 17, "Note": 28, "Reviewer": 16,
    "Reference": 40, "Passages": 90,
}  # fmt: skip
_PICKS: dict[str, Pick] = {
    **{normalize_key(pick): pick for pick in get_args(Pick)},
    "answera": "A", "answerb": "B", "tie": "equal", "same": "equal", "neither": "both bad",
}  # fmt: skip
_FORMULA = r"\s*[=+@-]"
# Excel's limits on a cell's characters (32,767) and a row's height, and its default line height.
_LONGEST_CELL, _POINTS_A_LINE, _TALLEST_ROW = 32_000, 15, 409


def write_sheet(path: Path, items: Sequence[BlindItem], reviewer: str) -> None:
    writer = {".xlsx": _write_workbook, ".csv": _write_csv}.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{display_path(path)}: a sheet's name must end in .xlsx or .csv")
    if path.exists():
        raise InputError(f"{display_path(path)} exists, and may hold answers; remove it or use another name")
    writer(path, [list(_COLUMNS), *(_row(item, reviewer) for item in items)])


def _row(item: BlindItem, reviewer: str) -> list[str]:
    alone = len(item.question) == 1
    question = "\n\n".join(text if alone else f"{role}: {text}" for role, text in item.question)
    passages = "\n\n".join(f"{label}: {text}" for label, text in item.passages)
    cells = item.id, question, *item.answers, "", "", reviewer, item.reference, passages
    return list(map(Truncator(_LONGEST_CELL, 0).text, cells))


def _write_csv(path: Path, rows: list[list[str]]) -> None:
    with path.open("x", encoding="utf-8-sig", newline="") as file:
        escaped = ([f"'{cell}" if re.match(_FORMULA, cell) else cell for cell in row] for row in rows)
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(escaped)


def _write_workbook(path: Path, rows: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Review", "A2"
    wrapped, to_fill = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", fgColor="FFF6D5")
    for number, row in enumerate(rows, start=1):
        for column, (name, text) in enumerate(zip(_COLUMNS, row, strict=True), start=1):
            # XML cannot hold these characters.
            cell = sheet.cell(
                number, column, re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", text)
            )
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
            if number == 1:
                cell.font, sheet.column_dimensions[cell.column_letter].width = Font(bold=True), _COLUMNS[name]
            elif name in (CHOICE, "Note", "Reviewer"):
                cell.fill = to_fill
        # Tall enough for the answers. The passages would leave room for one row a screen.
        lines = max(map(_wrapped_lines, row[:-1], _COLUMNS.values()))
        sheet.row_dimensions[number].height = min((lines + 1) * _POINTS_A_LINE, _TALLEST_ROW)
    choices = DataValidation(type="list", formula1=f'"{",".join(get_args(Pick))}"', allow_blank=True)
    sheet.add_data_validation(choices)
    choices.add(f"E2:E{len(rows)}")
    book.save(path)


def _wrapped_lines(text: str, width: int) -> int:
    return sum(len(line) // width + 1 for line in text.split("\n"))


def read_answers(path: Path, by: str | None) -> list[ReviewerAnswer]:
    """`by` is the reviewer if the file names nobody. Rows without a choice are not answered yet."""
    if not is_table(path):
        raise InputError(
            f"{display_path(path)}: is not a sheet; import the xlsx, or the CSV that the page downloads"
        )
    rows = [
        (place, {_column(name): _unescaped(str(cell)) for name, cell in row.items()})
        for place, row in read_table(path, _COLUMNS)
    ]
    # A person need write their name only once.
    names = {normalize_reviewer(row["reviewer"]): row["reviewer"] for _, row in rows if row.get("reviewer")}
    default_name = "" if names else by or ""
    if len(names) == 1:
        [default_name] = names.values()
    answers, problems = [], Problems()
    for place, row in rows:
        if not (choice := row.get(_column(CHOICE))):
            continue
        if normalize_key(choice) not in _PICKS:
            problems.append(f"{place}: {quoted(choice, 40)} is not a choice; write A, B, equal or both bad")
        elif "item" not in row:
            problems.append(f"{place}: Item is empty; restore it from the sheet that was sent out")
        else:
            name, note = row.get("reviewer") or default_name, row.get("note", "")
            answers.append(
                ReviewerAnswer(place, row["item"].lower(), name, _PICKS[normalize_key(choice)], note)
            )
    problems.raise_if_any()
    if not answers:
        raise InputError(f"{display_path(path)}: holds no answer in a column named {CHOICE!r}")
    if not names and not default_name.strip():
        raise InputError(f"{display_path(path)}: names no reviewer; fill in the Reviewer column, or use --by")
    return answers


def _column(name: str) -> str:
    """Without its hint in brackets, which people edit."""
    return normalize_key(re.split("[(（]", name)[0])


def _unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub(f"^'(?={_FORMULA})", "", cell).strip()
