"""Replaces evalkit's code in an old copy of a notebook, and keeps what its user wrote."""

# nbformat lacks annotations.
# mypy: allow-untyped-calls

import ast
import hashlib
import json
import re
from collections.abc import Collection
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbformat.v4 import new_code_cell

from evalkit.files.readers.notebooks import read_notebook
from evalkit.util.errors import InputError
from evalkit.util.project import bundled_folder, display_path
from evalkit.workflows.old_notebooks.detect import OLD_IMPORT, RENEWED, is_outdated

# The modules and variables that the old notebooks' first cells defined.
_OLD_NAME = re.compile(
    r"(?<![\w./'\"])(notebook|blocks|charts|report|views|canary_views|explore|answers|progress|rollout|coverage)"
    r"\.\w+|\b(beside_target|people_section|what_people_said)\b"
)


class Renewal(NamedTuple):
    backup: Path
    # The numbers, from 1, of the user's cells that use names which are gone.
    cells_to_edit: list[int]


class _Original(NamedTuple):
    """One released version of one notebook, from originals.json."""

    name: str
    # Each cell's id, with the digest of its text.
    cells: dict[str, str]
    # The digest of each top-level statement in its code.
    statements: list[str]


def renew(path: Path) -> Renewal | None:
    """None if the notebook needs no renewal."""
    notebook = read_notebook(path)
    if not is_outdated(notebook):
        return None
    original = _closest_original(notebook, path)
    current = read_notebook(bundled_folder() / "notebooks" / original.name)
    notebook.cells = _merged(notebook.cells, original, current.cells)
    notebook.metadata[RENEWED] = True
    notebook.nbformat_minor = max(notebook.nbformat_minor, current.nbformat_minor)
    text = nbformat.writes(notebook) + "\n"
    backup = _back_up(path)
    path.write_text(text, "utf-8")
    own = {cell.source for cell in notebook.cells} - {cell.source for cell in current.cells}
    cells_to_edit = [
        number
        for number, cell in enumerate(notebook.cells, start=1)
        if cell.cell_type == "code" and cell.source in own and _uses_old_names(cell.source)
    ]
    return Renewal(backup, cells_to_edit)


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:8]


def _closest_original(notebook: Any, path: Path) -> _Original:
    """By content, since a copy may have been renamed. Of equally close versions, the latest."""
    listed = json.loads(files(__package__).joinpath("originals.json").read_text("utf-8"))
    texts = {digest(cell.source) for cell in notebook.cells}
    ids = {cell.get("id") for cell in notebook.cells}

    def closeness(original: _Original) -> int:
        return len(texts.intersection(original.cells.values())) + len(ids.intersection(original.cells))

    closest = max((_Original(**entry) for entry in listed), key=closeness)
    # Every notebook has a cell named `parameters`, so one match says nothing.
    if closeness(closest) < 2:
        raise InputError(
            f"{display_path(path)} is not a copy of one of evalkit's notebooks. "
            "Change its imports by hand to those in docs/reference/notebooks.md"
        )
    return closest


def _merged(cells: list[Any], original: _Original, current_cells: list[Any]) -> list[Any]:
    """In the user's order. A cell that the user deleted stays deleted."""
    current = {cell.id: cell for cell in current_cells}
    ids_by_text = {text: cell_id for cell_id, text in original.cells.items()}
    merged: list[Any] = []
    for cell in cells:
        # By its text first, since some tools renumber the ids.
        unedited_id = ids_by_text.get(digest(cell.source))
        cell_id = "parameters" if "parameters" in cell.metadata.get("tags", ()) else unedited_id
        new = current.pop(cell_id or cell.get("id"), None) or _opening_cell(cell, current)
        if new is None:
            if not unedited_id:
                merged.append(cell)
            continue
        new.metadata |= cell.metadata
        if unedited_id:
            merged.append(new)
        elif new.id == "parameters":
            new.source = _with_missing_parameters(cell.source, new.source)
            merged.append(new)
        elif cell.cell_type == "code":
            merged += _with_own_code(cell.source, new, original.statements)
        else:
            merged.append(cell)
    for position, cell in enumerate(current_cells):
        if cell.id in current and cell.id not in original.cells:
            merged.insert(_place_after(current_cells[:position], merged), cell)
    _make_ids_unique(merged)
    return merged


def _opening_cell(cell: Any, current: dict[str, Any]) -> Any:
    """Finds the opening cell by its imports, where it was both edited and renumbered."""
    if cell.cell_type != "code" or not OLD_IMPORT.search(cell.source) or "globals()" not in cell.source:
        return None
    opening = next((new.id for new in current.values() if "(globals())" in new.source), "")
    return current.pop(opening, None)


def _with_missing_parameters(edited: str, current: str) -> str:
    assigned = set(re.findall(r"^(\w+)\s*[:=]", edited, re.MULTILINE))
    lines = [line for line in current.splitlines() if re.match(r"\w+ =", line)]
    return "\n".join([edited.rstrip(), *(line for line in lines if line.split()[0] not in assigned)])


def _with_own_code(edited: str, new: Any, known: Collection[str]) -> list[Any]:
    """The new cell, with the lines that the user added to the old one in cells before and after it."""
    # IPython's magics are not Python. Each becomes a statement that keeps its line.
    code = re.sub(r"^(\s*)[%!].*", r"\1pass", edited, flags=re.MULTILINE)
    try:
        statements = [node for node in ast.parse(code).body if digest(ast.unparse(node)) in known]
    except SyntaxError:
        statements = []
    replaced = {line for node in statements for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    start = next((node.lineno for node in statements if not isinstance(node, ast.ImportFrom)), 0)
    own = [(number, line) for number, line in enumerate(edited.splitlines(), 1) if number not in replaced]
    before = "\n".join(line for number, line in own if number < start).strip("\n")
    after = "\n".join(line for number, line in own if number > start).strip("\n")
    cells = [new_code_cell(before), new, new_code_cell(after)]
    for cell in cells:
        if tags := new.metadata.get("tags"):
            cell.metadata["tags"] = tags
    return [cell for cell in cells if cell.source.strip()]


def _place_after(predecessors: list[Any], cells: list[Any]) -> int:
    ids = [cell.get("id") for cell in cells]
    return next((ids.index(cell.id) + 1 for cell in reversed(predecessors) if cell.id in ids), 0)


def _make_ids_unique(cells: list[Any]) -> None:
    seen = set()
    for cell in cells:
        if not cell.get("id") or cell["id"] in seen:
            cell["id"] = new_code_cell().id
        seen.add(cell["id"])


def _uses_old_names(code: str) -> bool:
    code = re.sub(r"#.*", "", code)
    return bool(OLD_IMPORT.search(code) or _OLD_NAME.search(code))


def _back_up(path: Path) -> Path:
    names = (f"{path.name}.bak{number or ''}" for number in count())
    backup = next(path.with_name(name) for name in names if not path.with_name(name).exists())
    backup.write_bytes(path.read_bytes())
    return backup
