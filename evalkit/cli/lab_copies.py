"""A scratch copy of a notebook for `evalkit lab`, and the way back from it to a project's notebook."""

# nbformat lacks annotations.
# mypy: allow-untyped-calls

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell

from evalkit.files.readers.notebooks import parameters_cell

# These mark the lines and the cell that only the scratch copy has.
_OUR_LINE, _OUR_CELL = "set by evalkit lab", "evalkit-lab"


def scratch_copy(
    original: Any, values: Mapping[str, object], project: Path | None, notice: str | None
) -> Any:
    """The notebook with these values for its parameters, working in the project's folder."""
    notebook = deepcopy(original)
    notebook.cells = [cell for cell in notebook.cells if not _is_left_out(cell, original)]
    lines = [f"{name} = {value!r}" for name, value in values.items()]
    if project:
        lines.append(f"import os; os.chdir({str(project)!r})")
    # In the same cell as the defaults, so that running that cell again cannot undo it.
    if cell := parameters_cell(notebook):
        cell.source = "\n".join(
            [
                f"# Parameters, some of them {_OUR_LINE}",
                cell.source,
                *(f"{line}  # {_OUR_LINE}" for line in lines),
            ]
        )
        cell.metadata["jupyter"] = {"source_hidden": notice is None}
    else:
        notebook.cells.insert(0, new_code_cell("\n".join(lines), metadata={"tags": [_OUR_CELL]}))
    if notice:
        notebook.cells.insert(0, new_markdown_cell(notice, metadata={"tags": [_OUR_CELL]}))
    return notebook


def for_project(edited: Any, original: Any) -> Any:
    """The edited copy without what `scratch_copy` added, and with the cells that it left out."""
    notebook = deepcopy(edited)
    notebook.cells = [cell for cell in notebook.cells if _OUR_CELL not in cell.metadata.get("tags", ())]
    for cell in notebook.cells:
        cell.source = "\n".join(line for line in cell.source.split("\n") if not line.endswith(_OUR_LINE))
    if cell := parameters_cell(notebook):
        cell.metadata.pop("jupyter", None)
    # From the end, so that the cell which fails on the verdict stays after any that the person added.
    place = len(notebook.cells)
    ids = [cell.get("id") for cell in notebook.cells]
    for cell in reversed(original.cells):
        if _is_left_out(cell, original):
            notebook.cells.insert(place, deepcopy(cell))
        elif cell.get("id") in ids:
            place = min(place, ids.index(cell.get("id")))
    return notebook


def without_outputs(notebook: Any) -> Any:
    """Outputs hold the run's texts, which do not belong in a file that is committed."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def is_changed(edited: Any, original: Any) -> bool:
    before, after = ([cell.source for cell in nb.cells if cell.source] for nb in (original, edited))
    return before != after


def _is_left_out(cell: Any, notebook: Any) -> bool:
    """In a notebook that fails on the verdict, the cells that are not published are the steps for CI."""
    is_for_ci = any("require_pass(" in other.source for other in notebook.cells if other.cell_type == "code")
    return is_for_ci and "not-published" in cell.metadata.get("tags", ())
