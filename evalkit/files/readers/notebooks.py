"""Reads a notebook that is to be edited."""

# nbformat lacks annotations.
# mypy: allow-untyped-calls

from pathlib import Path
from typing import Any

import nbformat

from evalkit.util.errors import InputError
from evalkit.util.project import display_path


def read_notebook(path: Path) -> Any:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{display_path(path)} cannot be read as a notebook") from None


def parameters_cell(notebook: Any) -> Any:
    return next((cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())), None)
