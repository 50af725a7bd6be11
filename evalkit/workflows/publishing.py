"""Executes a stage's notebook on a stored run, and renders it as the run's page."""

import json
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.stages import notebook_of
from evalkit.report.page import fit_to_publish, render_page
from evalkit.util.errors import InputError
from evalkit.util.project import bundled_folder, display_path, project_folder, scratch_folder
from evalkit.workflows.executing import execute, failure_in
from evalkit.workflows.kernel import Kernel
from evalkit.workflows.runs.linked_stages import SECONDS_TO_WAIT_FOR_OTHERS
from evalkit.workflows.runs.verdict_files import write_text_reports


def publish(folder: RunFolder, kernel: Kernel | None = None) -> Path:
    """Uses the project's own notebook if it has one. Returns the page's path."""
    with folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS), scratch_folder() as scratch:
        run = RunData.open(folder)
        project, stored_run = project_folder(), display_path(folder.path)
        if project.resolve().is_relative_to(folder.path.resolve()):
            # A kernel imports from its working folder, and a run folder may be untrusted.
            project, stored_run = scratch, str(folder.path)
        name = f"notebooks/{notebook_of(run.manifest.stage)}"
        source = next(path for path in (project / name, bundled_folder() / name) if path.exists())
        folder.report("report.html").unlink(missing_ok=True)
        notebook = execute(source, {"stored_run": stored_run}, project, kernel).notebook
        notebook["metadata"]["papermill"] |= {"input_path": name, "output_path": "release.ipynb"}
        notebook = fit_to_publish(
            notebook, folder.secrets, [run.publishable] if run.manifest.redaction else []
        )
        folder.write_report("release.ipynb", json.dumps(notebook, indent=1))
        folder.write_report("report.html", render_page(notebook, run.verdict))
        if not (folder.report("summary.md").exists() and folder.report("junit.xml").exists()):
            write_text_reports(folder, run.verdict, run.published())
    if failure := failure_in(notebook):
        raise InputError(f"{display_path(source)} {failure}")
    return folder.report("report.html")
