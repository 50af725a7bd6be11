"""Executes a notebook for a page, in a kernel that sees only redacted runs."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from jupyter_client.kernelspec import NoSuchKernel

from evalkit.report.page import pack_plotly_meanwhile
from evalkit.util.errors import InputError
from evalkit.util.wording import shorten
from evalkit.workflows.kernel import USUAL_KERNEL, Kernel, started_kernel

Notebook = dict[str, Any]


class _Stream(msgspec.Struct, tag_field="output_type", tag="stream"):
    text: str | list[str]


class _Error(msgspec.Struct, tag_field="output_type", tag="error"):
    ename: str
    evalue: str


class _Display(msgspec.Struct, tag_field="output_type", tag="display_data"):
    data: dict[str, Any]
    metadata: dict[str, Any]


class _Result(_Display, tag="execute_result"):
    pass


class _CellShape(msgspec.Struct):
    cell_type: str
    source: str | list[str]
    metadata: dict[str, Any]
    outputs: tuple[_Stream | _Error | _Display | _Result, ...] = ()


class _NotebookShape(msgspec.Struct):
    cells: list[_CellShape]
    metadata: dict[str, Any]


class Execution(NamedTuple):
    notebook: Notebook
    # The folders of the runs with redaction rules that the notebook opened.
    redacted_runs: set[Path]


def execute(
    source: Path, parameters: Mapping[str, Any], working_folder: Path, kernel: Kernel | None = None
) -> Execution:
    """A cell's error ends the execution and stays in the notebook, where `failure_in` finds it.

    `kernel` is one that was started earlier. It is used if it is the one that the notebook needs.
    """
    name = read_notebook(source)["metadata"].get("kernelspec", {}).get("name", USUAL_KERNEL)
    if kernel and (kernel.kernel_name, kernel.working_folder) == (name, working_folder):
        return _execute_in(kernel, source, parameters)
    try:
        with started_kernel(name, working_folder) as own:
            return _execute_in(own, source, parameters)
    except NoSuchKernel:
        raise InputError(
            f"{source.name} asks for the kernel {name}, which is not installed; "
            "install it, or save the notebook with the kernel python3"
        ) from None


def _execute_in(kernel: Kernel, source: Path, parameters: Mapping[str, Any]) -> Execution:
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    # Only now, since until now both this process and the kernel were busy with imports.
    pack_plotly_meanwhile()
    executed = kernel.opened.with_name("executed.ipynb")
    try:
        papermill.execute_notebook(
            source, executed, dict(parameters), kernel_name=kernel.kernel_name, language="python", km=kernel,
            cwd=kernel.working_folder, progress_bar=False, request_save_on_cell_execute=False,
            autosave_cell_every=0, coalesce_streams=True, store_widget_state=False,
        )  # fmt: skip
    except papermill.PapermillExecutionError:
        pass
    except DeadKernelError:
        raise InputError(f"{source.name} failed: its kernel died, perhaps for lack of memory") from None
    finally:
        kernel.end()
    return Execution(read_notebook(executed), set(map(Path, kernel.opened.read_text("utf-8").splitlines())))


def read_notebook(path: Path) -> Notebook:
    """Without the cells in which papermill announces an error."""
    try:
        notebook: Notebook = json.loads(path.read_bytes())
        msgspec.convert(notebook, _NotebookShape)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not a Jupyter notebook in format 4: {error}") from None
    notebook["cells"] = [cell for cell in notebook["cells"] if "papermill-error-cell-tag" not in _tags(cell)]
    return notebook


def failure_in(notebook: Notebook) -> str | None:
    """Why the notebook did not run to its end, if it did not."""
    number = 0
    for cell in notebook["cells"]:
        # As numbered in the original, which lacks the cell that papermill adds.
        number += "injected-parameters" not in _tags(cell)
        code = "".join(cell["source"]).strip()
        if cell["cell_type"] != "code" or not code or "skip-execution" in _tags(cell):
            continue
        errors = [output for output in cell.get("outputs", ()) if output["output_type"] == "error"]
        # `require_pass` fails on purpose unless the verdict is `pass`.
        if errors and errors[0]["ename"] == "ReleaseNotPassed":
            return None
        if errors and "raises-exception" not in _tags(cell):
            return f"failed in cell {number}: {errors[0]['ename']}: {shorten(errors[0]['evalue'], 2000)}"
        if cell.get("execution_count") is None:
            return f"is unfinished: cell {number} was never executed. Run all its cells, and save it"
    return None


def _tags(cell: dict[str, Any]) -> list[str]:
    return list(cell["metadata"].get("tags", ()))
