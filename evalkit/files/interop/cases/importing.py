"""Reads cases for `evalkit cases import`, which takes more than a run does: other names, and exports.

`--column ROLE=NAME` says what a column is for. The role is any key of a case, any plain column name, `vars`,
`vars.NAME`, `metadata` or `ignore`. In JSON, a name such as `inputs.question` reaches into a record.
`--sheet` reads only that sheet. Both can be repeated.

- A `.txt` file gives a case for each line, without expectations.
- A Langfuse export of dataset items or traces gives a case for each input that is not archived, with its
  expected output as the `reference`.
- The folder of a run or a try gives its cases, redacted by its rules.
- `run.outputs`, saved as a table, gives a case for each question.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases import LoadedCases, load_cases
from evalkit.files.interop.cases.columns import Columns, parsed_cell
from evalkit.files.interop.cases.exports import cases_within
from evalkit.files.interop.cases.names import KNOWN_NAMES, PLAIN_NAMES, REPEATABLE, meaning
from evalkit.files.readers.record_files import read_cases
from evalkit.files.readers.rows import PlacedRows, raw_rows
from evalkit.files.readers.tables import WORKBOOK_SUFFIXES, is_table
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError, Problems, suggest
from evalkit.util.project import display_path

# Each of these takes any number of columns, under their own names or under the one after a dot.
_MAPPINGS = ("vars", "metadata")


def import_from(
    path: Path,
    problems: Problems,
    keep_unsupported: bool,
    roles: Sequence[tuple[str, str]],
    sheets: Sequence[str],
) -> LoadedCases:
    """`roles` are pairs of a part of a case, such as `question`, and the column that gives it."""
    file = display_path(path)
    if sheets and path.suffix.lower() not in WORKBOOK_SUFFIXES:
        raise InputError(f"--sheet: {file} is not a workbook")
    if not (roles or path.is_file()):
        return load_cases(path, problems, keep_unsupported)
    faults, known = Problems(), KNOWN_NAMES | {normalize_key(name) for _, name in roles}
    rows, notes = PlacedRows(raw_rows(path, "cases", faults, known, sheets=sheets)), list[str]()
    columns = Columns()
    if not roles and (found := cases_within(rows, file)):
        rows, notes = found
    elif roles or sheets:
        faults.raise_if_any()
        rows = _with_roles(rows, roles, file)
        headers = dict.fromkeys(header for _, row in rows for header in row)
        columns.read_header(headers, file, trims=is_table(path) and path.suffix.lower() != ".parquet")
    else:
        return load_cases(path, problems, keep_unsupported)
    problems += faults
    return *read_cases(rows, problems, columns.rewrite), [*notes, *columns.notes]


def _with_roles(rows: PlacedRows, roles: Sequence[tuple[str, str]], file: str) -> PlacedRows:
    for where, row in rows:
        if not isinstance(row, Mapping):
            raise InputError(f"{where}: --column needs rows with named columns")
    headers = {normalize_key(key): str(key) for _, row in rows for key in row}
    for role, name in roles:
        if not (meaning(role) or role.partition(".")[0] in (*_MAPPINGS, "ignore")):
            names = [*(names[0] for names in PLAIN_NAMES.values()), "question", *_MAPPINGS, "ignore"]
            raise InputError(f"--column: a case has no {role!r}; {suggest(role, names)}")
        if all(_cell(row, name) is None for _, row in rows):
            raise InputError(f"--column: {file} has no column {name!r}; {suggest(name, headers.values())}")
    # A named column wins over one whose own name means the same. That one becomes metadata.
    taken = {meaning(role) for role, _ in roles} - {None, *REPEATABLE, *_MAPPINGS}
    used = {normalize_key(part) for _, name in roles for part in (name, name.partition(".")[0])}
    displaced = [name for key, name in headers.items() if key not in used and meaning(name) in taken]
    roles = [*roles, *(("metadata", name) for name in displaced)]
    used.update(map(normalize_key, displaced))
    return PlacedRows((where, _renamed(row, roles, used)) for where, row in rows)


def _renamed(row: Mapping[str, Any], roles: Sequence[tuple[str, str]], used: set[str]) -> dict[str, Any]:
    renamed = {key: value for key, value in row.items() if normalize_key(key) not in used}
    for number, (role, name) in enumerate(roles, start=1):
        outer, _, inner = role.partition(".")
        if role == "ignore" or (value := _cell(row, name)) is None:
            continue
        if outer in _MAPPINGS:
            own = renamed.get(outer, {})
            own = own if isinstance(own, Mapping) else {outer: own}
            renamed[outer] = {
                **own,
                **(value if isinstance(value, dict) and not inner else {inner or name: value}),
            }
        elif role not in renamed:
            renamed[role] = value
        elif meaning(role) in REPEATABLE:
            renamed[f"{role} {number}"] = value
        else:
            raise InputError(f"--column: only one column can be the {role}")
    return renamed


def _cell(row: Any, name: str) -> Any:
    """A name such as `input.question` reaches into a record."""
    if not isinstance(row, Mapping):
        return None
    cells = {normalize_key(key): value for key, value in row.items()}
    outer, dot, inner = name.partition(".")
    if normalize_key(name) in cells or not dot:
        return cells.get(normalize_key(name))
    return _cell(parsed_cell(cells.get(normalize_key(outer))), inner)
