"""`evalkit lab`: serves scratch copies of the notebooks, pointed at a stored run."""

# Jupyter's libraries lack annotations.
# mypy: allow-untyped-calls

import shutil
import socket
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import nbformat

from evalkit.files.store import RunFolder
from evalkit.records.stages import notebook_of
from evalkit.util.errors import InputError
from evalkit.util.project import bundled_folder, display_path, locate, output_path, project_folder
from evalkit.workflows.old_notebooks.detect import is_outdated, outdated_message

NOTEBOOKS = ("release.ipynb", "explore.ipynb")


def open_lab(
    folder: str | None, present: bool, port: int | None, open_browser: bool, review: bool = False
) -> int:
    run = RunFolder(locate(folder)) if folder else RunFolder.latest(output_path("outputs"))
    if run is None:
        raise InputError("there is no run under outputs/; name a run folder, or make one with `evalkit demo`")
    notebooks = NOTEBOOKS if run.manifest().stage == "offline" else (notebook_of(run.manifest().stage),)
    if port is not None:
        _check_port(port)
    print(f"Opening {run} …", flush=True)

    from evalkit.cli.lab_server import serve

    # A run folder may come from anywhere, so a "project" that lies inside it gives no notebook and no module.
    project = None if project_folder().resolve().is_relative_to(run.path.resolve()) else project_folder()
    folders = [folder / "notebooks" for folder in (project, bundled_folder()) if folder]
    copies = {}
    # Beside the other notebooks, a reviewer would see which side is which.
    for name in ("review.ipynb",) if review else notebooks:
        if source := next((folder / name for folder in folders if (folder / name).exists()), None):
            copies[name] = _pointed_at(run, source, project, present)
    scratch = Path(tempfile.mkdtemp(prefix="evalkit-lab-"))
    try:
        for name, notebook in copies.items():
            nbformat.write(notebook, scratch / name)
        with chdir(scratch):
            serve(scratch, list(copies), present, port, open_browser)
    finally:
        if _holds_work(scratch, copies):
            print(f"Your changes to the notebooks are in {scratch}")
        else:
            shutil.rmtree(scratch)
    return 0


def _check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise InputError(f"port {port} is not free; choose another, or leave --port out") from None


def _pointed_at(run: RunFolder, source: Path, project: Path | None, present: bool) -> Any:
    notebook = nbformat.read(source, as_version=4)
    if is_outdated(notebook):
        raise InputError(outdated_message(display_path(source)))
    cells = [cell for cell in notebook.cells if "not-published" not in cell.metadata.get("tags", ())]
    parameters = next((cell for cell in cells if "parameters" in cell.metadata.get("tags", ())), None)
    # Any other notebook would make a run of its own, and call the models.
    if parameters is None or "stored_run" not in parameters.source:
        raise InputError(f"{display_path(source)} needs a cell tagged `parameters` that has `stored_run`")
    # In the same cell as the defaults, so that running that cell again cannot undo it.
    lines = [
        f"# Parameters, set to show {str(run)!r}",
        parameters.source,
        f"\nstored_run = {str(run.path)!r}",
    ]
    # Live traffic is withheld by default, which would leave the run's owner nothing to read.
    if run.manifest().stage != "offline" and not present:
        lines.append("show_text = True")
    if project:
        lines += ["import os", f"os.chdir({str(project)!r})"]
    parameters.source = "\n".join(lines)
    parameters.metadata["jupyter"] = {"source_hidden": True}
    notebook.cells = cells
    return notebook


def _holds_work(scratch: Path, copies: dict[str, Any]) -> bool:
    """Whether the person has changed a cell or added a file."""

    def sources(notebook: Any) -> list[str]:
        return [cell.source for cell in notebook.cells if cell.source]

    return any(
        path.name not in copies or sources(nbformat.read(path, as_version=4)) != sources(copies[path.name])
        for path in scratch.glob("[!.]*")
    )
