"""The notebooks rely on the public API alone, and declare every parameter."""

import ast
from importlib import import_module

import nbformat
import pytest
from public_api import PUBLIC_MODULES
from support import REPOSITORY

from evalkit.records.parameters import Parameters
from evalkit.workflows.rollout.settings import RolloutParameters

FILE_PARAMETERS = {
    "release": Parameters,
    "noise": Parameters,
    "shadow": RolloutParameters,
    "canary": RolloutParameters,
}
each_notebook = pytest.mark.parametrize(
    "name", ["release", "explore", "noise", "history", "review", "shadow", "canary"]
)


def code_cells(name):
    cells = nbformat.read(REPOSITORY / f"notebooks/{name}.ipynb", as_version=4).cells
    return {cell.id: ast.parse(cell.source) for cell in cells if cell.cell_type == "code"}


@each_notebook
def test_it_uses_only_public_names(name):
    for node in (node for cell in code_cells(name).values() for node in ast.walk(cell)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("evalkit"):
            assert node.module in PUBLIC_MODULES
            assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)
        elif isinstance(node, ast.Import):
            assert all(a.name in PUBLIC_MODULES for a in node.names if a.name.startswith("evalkit"))
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")


@each_notebook
def test_its_parameters_cell_has_every_parameter(name):
    module = import_module(f"evalkit.notebook.{name}")
    expected = set((getattr(module, "StageOptions", None) or module._Options).__struct_fields__)
    # The same `out` always carries a canary on.
    expected -= {"reuse"} if name == "canary" else set()
    if name in FILE_PARAMETERS:
        expected.update(FILE_PARAMETERS[name].__struct_fields__)
    assert {line.targets[0].id for line in code_cells(name)["parameters"].body} == expected
