"""Executes a notebook for a page, in a kernel that sees only redacted runs."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.privacy import PUBLISHING
from evalkit.util.errors import InputError
from evalkit.util.project import scratch_folder
from evalkit.util.wording import shorten

Notebook = dict[str, Any]

_KERNEL_ENVIRONMENT = {
    # Otherwise the user's own settings could send a figure to a window, or nowhere, instead of the page.
    "PLOTLY_RENDERER": "plotly_mimetype",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}


class Execution(NamedTuple):
    notebook: Notebook
    # The folders of the runs with redaction rules that the notebook opened.
    redacted_runs: set[Path]


def execute(source: Path, parameters: Mapping[str, Any], working_folder: Path) -> Execution:
    """A cell's error ends the execution and stays in the notebook, where `failure_in` finds it."""
    import papermill
    from jupyter_client.kernelspec import NoSuchKernel
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    kernel = read_notebook(source)["metadata"].get("kernelspec", {}).get("name", "python3")
    with scratch_folder() as scratch:
        executed, opened = scratch / "executed.ipynb", scratch / "opened"
        opened.touch()
        environment = _KERNEL_ENVIRONMENT | {PUBLISHING: str(opened)}
        arguments = [
            "--IPKernelApp.log_level=ERROR",
            "--HistoryManager.enabled=False",
            f"--IPKernelApp.exec_lines=__import__('os').environ.update({environment!r})",
        ]
        try:
            papermill.execute_notebook(
                source, executed, dict(parameters), kernel_name=kernel, language="python",
                cwd=working_folder, progress_bar=False, request_save_on_cell_execute=False,
                autosave_cell_every=0, shutdown_kernel="immediate", coalesce_streams=True,
                extra_arguments=arguments,
            )  # fmt: skip
        except papermill.PapermillExecutionError:
            pass
        except NoSuchKernel:
            raise InputError(
                f"{source.name} asks for the kernel {kernel}, which is not installed; "
                "install it, or save the notebook with the kernel python3"
            ) from None
        except DeadKernelError:
            raise InputError(f"{source.name} failed: its kernel died, perhaps for lack of memory") from None
        return Execution(read_notebook(executed), set(map(Path, opened.read_text("utf-8").splitlines())))


def read_notebook(path: Path) -> Notebook:
    """Without the cells in which papermill announces an error."""
    try:
        notebook: Notebook = json.loads(path.read_bytes())
        notebook["metadata"] = dict(notebook["metadata"])
        notebook["cells"] = [
            cell | {"source": cell["source"], "cell_type": cell["cell_type"]}
            for cell in notebook["cells"]
            if "papermill-error-cell-tag" not in cell["metadata"].get("tags", ())
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path.name} is not a Jupyter notebook in format 4; open it and save it") from None
    return notebook


def failure_in(notebook: Notebook) -> str | None:
    """Why the notebook did not run to its end, if it did not."""
    for number, cell in enumerate(notebook["cells"], start=1):
        code = "".join(cell["source"]).strip()
        if cell["cell_type"] != "code" or not code:
            continue
        errors = [output for output in cell.get("outputs", ()) if output["output_type"] == "error"]
        # `require_pass` fails on purpose unless the verdict is `pass`.
        if errors and errors[0]["ename"] == "ReleaseNotPassed":
            return None
        if errors and "raises-exception" not in cell["metadata"].get("tags", ()):
            return f"failed in cell {number}: {errors[0]['ename']}: {shorten(errors[0]['evalue'], 2000)}"
        if cell.get("execution_count") is None:
            return f"was not run to its end: cell {number} was never executed"
    return None
