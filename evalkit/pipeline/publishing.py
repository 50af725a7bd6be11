"""Executes the release notebook on a stored run with papermill, and renders it as one page."""

import json
import logging
import tempfile
from pathlib import Path

from evalkit.analysis.stored_run import StoredRun
from evalkit.errors import InputError
from evalkit.pipeline.reports import write_text_reports
from evalkit.project import bundled_folder, display_path, project_folder
from evalkit.views.page import drop_widgets, render_page

_NOTEBOOK = "notebooks/release.ipynb"
_ERROR_BANNER = "papermill-error-cell-tag"


def publish(run: StoredRun) -> Path:
    """Uses the project's own notebook if it has one. Returns the page's path."""
    import papermill
    from papermill.exceptions import PapermillExecutionError

    logging.getLogger("papermill").setLevel(logging.ERROR)
    project, folder = project_folder(), run.folder
    source = next(path for path in (project / _NOTEBOOK, bundled_folder() / _NOTEBOOK) if path.exists())
    with folder.writing(wait=60), tempfile.TemporaryDirectory(prefix="evalkit-") as scratch:
        executed, failure = Path(scratch, "release.ipynb"), None
        try:
            papermill.execute_notebook(
                source, executed, {"stored_run": display_path(folder.path)},
                cwd=project, progress_bar=False, request_save_on_cell_execute=False, autosave_cell_every=0,
                extra_arguments=["--IPKernelApp.log_level=ERROR", "--HistoryManager.enabled=False"],
            )  # fmt: skip
        except PapermillExecutionError as error:
            # The last cell fails on purpose unless the verdict is `pass`.
            if error.ename != "ReleaseNotPassed":
                failure = f"{display_path(source)} failed: {error.ename}: {error.evalue}"
        notebook = json.loads(executed.read_bytes())
        notebook["cells"] = [
            c for c in notebook["cells"] if _ERROR_BANNER not in c["metadata"].get("tags", ())
        ]
        notebook["metadata"]["papermill"] |= {"input_path": _NOTEBOOK, "output_path": "release.ipynb"}
        drop_widgets(notebook)
        folder.write_report("release.ipynb", json.dumps(notebook, indent=1))
        folder.write_report("report.html", render_page(notebook, run.verdict))
        if not folder.report("summary.md").exists():
            write_text_reports(folder, run.verdict, run)
    if failure:
        raise InputError(failure)
    return folder.report("report.html")
