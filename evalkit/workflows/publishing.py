"""Executes the release notebook on a stored run with papermill, and renders it as one page."""

import json
import logging
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.privacy import PUBLISHING
from evalkit.report.cell_outputs import redact_output
from evalkit.report.page import drop_widgets, render_page
from evalkit.util.errors import InputError
from evalkit.util.project import bundled_folder, display_path, project_folder, scratch_folder
from evalkit.workflows.runs.linked_stages import SECONDS_TO_WAIT_FOR_OTHERS
from evalkit.workflows.runs.verdict_files import write_text_reports

_ERROR_BANNER = "papermill-error-cell-tag"
_KERNEL_ENVIRONMENT = {
    PUBLISHING: "1",
    # Otherwise the user's own settings could send a figure to a window, or nowhere, instead of the page.
    "PLOTLY_RENDERER": "plotly_mimetype",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}
_KERNEL_ARGUMENTS = [
    "--IPKernelApp.log_level=ERROR",
    "--HistoryManager.enabled=False",
    f"--IPKernelApp.exec_lines=__import__('os').environ.update({_KERNEL_ENVIRONMENT!r})",
]


def publish(folder: RunFolder) -> Path:
    """Uses the project's own notebook if it has one. Returns the page's path."""
    with folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS), scratch_folder() as scratch:
        run = RunData.open(folder)
        project, stored_run = project_folder(), display_path(folder.path)
        if project.resolve().is_relative_to(folder.path.resolve()):
            # A kernel imports from its working folder, and a run folder may be untrusted.
            project, stored_run = scratch, str(folder.path)
        executed = scratch / "release.ipynb"
        name = f"notebooks/{'release' if run.manifest.stage == 'offline' else 'rollout'}.ipynb"
        failure = _execute(name, project, stored_run, executed)
        notebook = json.loads(folder.secrets.hide(executed.read_text("utf-8")))
        cells = notebook["cells"]
        notebook["cells"] = [cell for cell in cells if _ERROR_BANNER not in cell["metadata"].get("tags", ())]
        notebook["metadata"]["papermill"] |= {"input_path": name, "output_path": "release.ipynb"}
        drop_widgets(notebook)
        if run.manifest.redaction:
            for cell in notebook["cells"]:
                for output in cell.get("outputs", ()):
                    redact_output(output, run.publishable)
        folder.write_report("release.ipynb", json.dumps(notebook, indent=1))
        folder.write_report("report.html", render_page(notebook, run.verdict))
        if not (folder.report("summary.md").exists() and folder.report("junit.xml").exists()):
            write_text_reports(folder, run.verdict, run.published())
    if failure:
        raise InputError(run.publishable(failure))
    return folder.report("report.html")


def _execute(name: str, project: Path, stored_run: str, executed: Path) -> str | None:
    """Returns what went wrong in the notebook, if anything did."""
    import papermill

    logging.getLogger("papermill").setLevel(logging.ERROR)
    source = next(path for path in (project / name, bundled_folder() / name) if path.exists())
    try:
        papermill.execute_notebook(
            source, executed, {"stored_run": stored_run},
            cwd=project, progress_bar=False, request_save_on_cell_execute=False, autosave_cell_every=0,
            shutdown_kernel="immediate", coalesce_streams=True, extra_arguments=list(_KERNEL_ARGUMENTS),
        )  # fmt: skip
    except papermill.PapermillExecutionError as error:
        # The last cell fails on purpose unless the verdict is `pass`.
        if error.ename != "ReleaseNotPassed":
            return f"{display_path(source)} failed: {error.ename}: {error.evalue}"
    return None
