"""Replaces evalkit's code in an old copy of a notebook, and keeps what its user wrote."""

# nbformat lacks annotations.
# mypy: allow-untyped-calls

import ast
import builtins
import hashlib
import json
import re
from collections.abc import Collection
from copy import deepcopy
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

_SUCCESSORS = {"rollout.ipynb": ("shadow.ipynb", "canary.ipynb")}
# What IPython defines in every notebook.
_ALWAYS_DEFINED = {"display", "get_ipython", "In", "Out", "_", *dir(builtins)}


class Renewal(NamedTuple):
    path: Path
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


def renew(path: Path) -> list[Renewal]:
    """One for each notebook that takes this one's place, and none if it needs no renewal."""
    old = read_notebook(path)
    if not is_outdated(old):
        return []
    original = _closest_original(old, path)
    targets = {original.name: path}
    if original.name in _SUCCESSORS:
        targets = {name: _successor_path(path, name) for name in _SUCCESSORS[original.name]}
    renewed = {target: _renewed(deepcopy(old), original, name) for name, target in targets.items()}
    backup = _back_up(path)
    for target, notebook in renewed.items():
        target.write_text(nbformat.writes(notebook) + "\n", "utf-8")
    if path not in renewed:
        path.unlink()
    return [Renewal(target, backup, _cells_to_edit(notebook)) for target, notebook in renewed.items()]


def _successor_path(path: Path, name: str) -> Path:
    target = path.with_name(name if path.name in _SUCCESSORS else f"{path.stem}-{name}")
    if target.exists():
        raise InputError(f"{display_path(path)} would become {target.name}, which exists; rename one of them")
    return target


def _renewed(notebook: Any, original: _Original, name: str) -> Any:
    current = read_notebook(bundled_folder() / "notebooks" / name)
    notebook.cells = _merged(notebook.cells, original, current.cells)
    notebook.metadata[RENEWED] = True
    notebook.nbformat_minor = max(notebook.nbformat_minor, current.nbformat_minor)
    return notebook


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
    """In today's order, each of the user's cells after the one that it followed. Deleted cells stay so."""
    current = {cell.id: cell for cell in current_cells}
    ids_by_text = {text: cell_id for cell_id, text in original.cells.items()}
    # What stands in the place of each of today's cells, after those that the user put first.
    places: dict[str, list[Any]] = {"": []}
    places |= {cell.id: [] if cell.id in original.cells else [cell] for cell in current_cells}
    place = places[""]
    for cell in cells:
        # By its text first, since some tools renumber the ids.
        unedited_id = ids_by_text.get(digest(cell.source))
        cell_id = "parameters" if "parameters" in cell.metadata.get("tags", ()) else unedited_id
        new = current.pop(cell_id or cell.get("id"), None) or _opening_cell(cell, current)
        if new is not None:
            place = places[new.id] = []
            new.metadata |= {key: value for key, value in cell.metadata.items() if key != "section"}
        if unedited_id:
            place += [new] if new else []
        elif cell.cell_type != "code" or (new is None and cell.get("id") not in original.cells):
            place.append(cell)
        elif new and new.id == "parameters":
            new.source = _with_missing_parameters(cell.source, new.source)
            place.append(new)
        else:
            place += _with_own_code(cell.source, new or new_code_cell(), original.statements)
    merged = [cell for place in places.values() for cell in place]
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
    statements = [node for node in _parsed(edited).body if digest(ast.unparse(node)) in known]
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


def _parsed(code: str) -> ast.Module:
    try:
        # IPython's magics are not Python. Each becomes a statement that keeps its line.
        return ast.parse(re.sub(r"^(\s*)[%!].*", r"\1pass", code, flags=re.MULTILINE))
    except SyntaxError:
        return ast.parse("")


def _make_ids_unique(cells: list[Any]) -> None:
    seen = set()
    for cell in cells:
        if not cell.get("id") or cell["id"] in seen:
            cell["id"] = new_code_cell().id
        seen.add(cell["id"])


def _cells_to_edit(notebook: Any) -> list[int]:
    """Those that import a module which is gone, or use a name that no cell up to them defines."""
    defined, found = set(_ALWAYS_DEFINED), []
    for number, cell in enumerate(notebook.cells, start=1):
        nodes = list(ast.walk(_parsed(cell.source))) if cell.cell_type == "code" else []
        names = [node for node in nodes if isinstance(node, ast.Name)]
        defined |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        for node in nodes:
            # An import, a function, a class, a parameter or a caught exception.
            bound = next(filter(None, (getattr(node, key, None) for key in ("asname", "name", "arg"))), "")
            defined.add(bound.partition(".")[0])
        if nodes and (OLD_IMPORT.search(cell.source) or any(name.id not in defined for name in names)):
            found.append(number)
    return found


def _back_up(path: Path) -> Path:
    names = (f"{path.name}.bak{number or ''}" for number in count())
    backup = next(path.with_name(name) for name in names if not path.with_name(name).exists())
    backup.write_bytes(path.read_bytes())
    return backup
