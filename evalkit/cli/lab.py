"""`evalkit lab`: serves scratch copies of the notebooks, pointed at a stored run.

It never calls your models. With no run to show, the notebook opens unexecuted, and Run All makes one. A
notebook comes from the project's `notebooks/`, or else from evalkit, and never from the run folder. One whose
`parameters` cell lacks `stored_run` cannot be pointed at a run.

You edit a scratch copy. With `--keep`, each save also writes it to `notebooks/`, without its outputs or the
run's path. Otherwise the copy is deleted when you press Ctrl-C, unless you changed it, in which case its
place is printed.

The server listens on 127.0.0.1, needs the token in the printed address, and asks no other host for news,
updates, extensions or fonts. With `--present`, add `&theme=dark` to the address for a dark room.
"""

# Jupyter's libraries lack annotations.
# mypy: allow-untyped-calls

import shutil
import socket
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import nbformat

from evalkit.cli.lab_copies import for_project, is_changed, scratch_copy, without_outputs
from evalkit.cli.lab_server import Serving, serve
from evalkit.files.readers.notebooks import parameters_cell, read_notebook
from evalkit.files.store import RunFolder
from evalkit.records.stages import notebook_of
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import bundled_folder, display_path, locate, output_path, project_folder
from evalkit.workflows.old_notebooks.detect import is_outdated, outdated_message
from evalkit.workflows.project import Job, latest_run, parameter_files

_JOBS: dict[str, Job] = {"noise": "noise", "shadow": "shadow", "canary": "canary"}
_NOT_RUN = "**This notebook has not been run**, since it may call your models. Choose Run > Run All Cells."


def name_and_folder(first: str | None, second: str | None) -> tuple[str | None, str | None]:
    """Either argument may be given alone. A run folder comes before a notebook of the same name."""
    if first is None:
        return None, None
    name, known = Path(first).name.removesuffix(".ipynb"), _notebooks(project_folder())
    is_name = name in known and (first == name or first.endswith(".ipynb"))
    if second is None and (RunFolder(locate(first)).holds_run or (not is_name and locate(first).is_dir())):
        return None, first
    if not is_name:
        what = "notebook" if second else "notebook or run folder"
        raise InputError(f"there is no {what} named {first}; {suggest(name, known)}")
    return name, second


def open_lab(name: str | None, folder: str | None, serving: Serving, keep: bool = False) -> int:
    if serving.port is not None:
        _check_port(serving.port)
    run = None if name == "history" else _run_for(name, folder)
    # A run folder may come from anywhere, so a "project" that lies inside it gives no notebook and no module.
    is_foreign = folder and project_folder().resolve().is_relative_to(locate(folder).resolve())
    project = None if is_foreign else project_folder()
    if keep and (serving.present or not project):
        raise InputError("--keep needs JupyterLab and a project: it cannot go with --present or a run folder")
    known = _notebooks(project)
    names = [name] if name else [Path(notebook_of(run.manifest().stage if run else "offline")).stem]
    if not name and names == ["release"] and not serving.present:
        names.append("explore")
    originals, copies, to_run = {}, {}, []
    for source in (known[name] for name in names):
        original = originals[source.name] = _read(source)
        values = _values(source, original, run, folder, serving.present)
        if is_safe := bool(values) or _calls_no_model(source):
            to_run.append(source.name)
        copies[source.name] = scratch_copy(original, values, project, None if is_safe else _NOT_RUN)
    first = next(iter(copies))
    if serving.present and first not in to_run:
        raise InputError(f"there is no run for {first} to present; name a run folder, or make a run first")
    print(f"Opening {first}{f' on {run}' if run else ''} …", flush=True)

    def save_in_project(path: Path) -> None:
        if keep and path.parent == scratch and path.name in originals:
            notebook = for_project(nbformat.read(path, as_version=4), originals[path.name])
            _save_in(kept_in / path.name, without_outputs(notebook))

    scratch, kept_in = Path(tempfile.mkdtemp(prefix="evalkit-lab-")).resolve(), output_path("notebooks")
    try:
        for file, notebook in copies.items():
            nbformat.write(notebook, scratch / file)
        if keep:
            save_in_project(scratch / first)
            print(f"Your edits are saved in {display_path(kept_in / first)}.", flush=True)
        with chdir(scratch):
            serve(scratch, first, to_run, serving, save_in_project)
    finally:
        _clean_up(scratch, originals, keep)
    return 0


def _notebooks(project: Path | None) -> dict[str, Path]:
    """By name. The project's copy takes the place of evalkit's own."""
    folders = [bundled_folder(), project] if project else [bundled_folder()]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("notebooks/*.ipynb"))}


def _run_for(name: str | None, folder: str | None) -> RunFolder | None:
    if not folder:
        return latest_run(_JOBS.get(name, "release")) if name else RunFolder.latest(output_path("outputs"))
    run = RunFolder(locate(folder))
    # This refuses a folder that holds no run.
    run.manifest()
    return run


def _check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise InputError(f"port {port} is not free; choose another, or leave --port out") from None


def _read(source: Path) -> Any:
    notebook = read_notebook(source)
    if is_outdated(notebook):
        raise InputError(outdated_message(display_path(source)))
    return notebook


def _values(
    source: Path, notebook: Any, run: RunFolder | None, folder: str | None, present: bool
) -> dict[str, object]:
    """The parameters that point the notebook at what is stored, if it takes any."""
    if source.stem == "history":
        return {"folders": str(locate(folder))} if folder else {}
    cell = parameters_cell(notebook)
    if run is None:
        return {}
    if cell is None or "stored_run" not in cell.source:
        if folder or source.stem in _notebooks(None):
            raise InputError(f"{display_path(source)} needs a cell tagged `parameters` that has `stored_run`")
        return {}
    # Live traffic is withheld by default, which would leave the run's owner nothing to read.
    shows_text = run.manifest().stage != "offline" and not present
    return {"stored_run": str(run.path)} | ({"show_text": True} if shows_text else {})


def _calls_no_model(source: Path) -> bool:
    """Of a notebook that has no run to show: it is the history, or it falls back on the demo."""
    own = bundled_folder() / "notebooks" / source.name
    is_unedited = own.exists() and not is_changed(read_notebook(source), read_notebook(own))
    return source.stem == "history" or (
        is_unedited and not parameter_files(_JOBS.get(source.stem, "release"))
    )


def _save_in(target: Path, notebook: Any) -> None:
    if not target.exists() or is_changed(notebook, read_notebook(target)):
        target.parent.mkdir(exist_ok=True)
        nbformat.write(notebook, target)


def _clean_up(scratch: Path, originals: dict[str, Any], keep: bool) -> None:
    """Delete the copies, unless they hold work that is saved nowhere else."""
    holds_work = False
    for path in scratch.glob("[!.]*"):
        if path.name not in originals:
            holds_work = True
        elif not keep:
            notebook = for_project(read_notebook(path), originals[path.name])
            holds_work |= is_changed(notebook, originals[path.name])
            nbformat.write(notebook, path)
    if not holds_work:
        shutil.rmtree(scratch)
        return
    print(f"Your changes are in {scratch}")
    print("To keep a notebook, copy it to notebooks/ in your project. Next time, --keep saves it there.")
