"""Runs a bundled notebook's cells in this process, which is many times faster than a kernel."""

import ast
import re
import warnings
from unittest.mock import patch

import nbformat
import plotly.graph_objects as go
from support import REPOSITORY


class Cells:
    """`shown[CELL_ID]` lists what that cell displayed."""

    def __init__(self, name, **parameters):
        cells = nbformat.read(REPOSITORY / f"notebooks/{name}.ipynb", as_version=4).cells
        self.sources = {cell.id: cell.source for cell in cells if cell.cell_type == "code"}
        self.name, self.variables, self.shown = name, {}, {}
        for cell_id in self.sources:
            self.run(cell_id)
            if cell_id == "parameters":
                self.variables |= parameters

    def run(self, cell_id, old="", new=""):
        """Run a cell, with `old` changed to `new`. A warning is an error, since a reader would see it."""
        assert old in self.sources[cell_id]
        tree = ast.parse(self.sources[cell_id].replace(old, new, 1))
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
        shown = self.shown[cell_id] = []
        self.variables["display"] = shown.append
        with (
            warnings.catch_warnings(action="error"),
            patch(f"evalkit.notebook.{self.name}.display", shown.append),
            patch("evalkit.notebook._parameters.display", shown.append),
        ):
            # Python shows no reader those of a library.
            warnings.simplefilter("ignore", DeprecationWarning)
            exec(compile(tree, cell_id, "exec"), self.variables)
            if (value := eval(ast.unparse(last), self.variables)) is not None:
                shown.append(value)
        return shown

    def text(self, *cell_ids):
        """What these cells showed, or all of them."""
        shown = (value for cell_id in cell_ids or self.shown for value in self.shown[cell_id])
        return "\n".join(map(_as_text, shown))

    def nonsense(self):
        """The words in sentences and formatted tables that only a missing check would put there."""
        sentences = (
            value for shown in self.shown.values() for value in shown if not hasattr(value, "columns")
        )
        texts = (repr(value) for value in sentences if not isinstance(value, go.Figure))
        return re.findall(r"\b(?:nan|inf|None(?! of))\b", " ".join(texts))


def _as_text(value):
    if isinstance(value, go.Figure):
        return value.to_json()
    return value.to_csv() if hasattr(value, "columns") else repr(value)
