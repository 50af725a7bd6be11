import json
import subprocess
import sys

import nbformat
from nbclient import NotebookClient
from support import REPOSITORY, case, command, recorded, verdict_in, write_lines, write_parameters

from evalkit.report.markup import PLOTLY
from evalkit.report.page import WIDGET, drop_widgets

NOTEBOOK = REPOSITORY / "notebooks/release.ipynb"


def papermill(*arguments):
    return command(NOTEBOOK, "out.ipynb", "-p", "out", "run", *arguments, program="papermill")


def parameters(candidate):
    return {
        "cases": write_lines("cases.jsonl", [case("a", "high"), case("b")]),
        "baseline": {"recorded": write_lines("old.jsonl", recorded({"a": "P", "b": "P"})["recorded"])},
        "candidate": {"recorded": write_lines("new.jsonl", recorded(candidate)["recorded"])},
    }


def outputs(project):
    cells = json.loads((project / "out.ipynb").read_text())["cells"]
    return {cell["id"]: cell.get("outputs") for cell in cells}


def test_papermill_succeeds_on_a_pass_and_keeps_the_verdict_as_html(project):
    done = papermill("-f", write_parameters(**parameters({"a": "P", "b": "P"})))
    assert done.returncode == 0, done.stderr
    assert "<strong>PASS</strong>" in "".join(outputs(project)["verdict"][-1]["data"]["text/html"])


def test_papermill_fails_on_a_block_only_after_drawing_everything(project):
    done = papermill("-f", write_parameters(**parameters({"a": "F", "b": "P"})))
    assert done.returncode == 1
    assert verdict_in("run")["status"] == "block"
    assert outputs(project)["files"]
    assert outputs(project)["require-pass"][0]["ename"] == "ReleaseNotPassed"


def test_one_parameter_changes_the_demo(project):
    papermill("-p", "confirm", "false")
    assert outputs(project)["files"]
    assert verdict_in("run")["reruns"] == 0
    assert verdict_in("run")["calls"]["candidate"] > 0


def test_a_misspelt_parameter_is_an_error(project):
    done = papermill("-p", "margn", "0.1")
    assert done.returncode == 1
    assert "margn: unknown key" in done.stderr
    assert not (project / "run/trials.jsonl").exists()


def test_a_missing_baseline_is_an_error_and_never_the_demos(project):
    given = parameters({"a": "P", "b": "P"})
    del given["baseline"]
    assert papermill("-f", write_parameters(**given)).returncode == 1
    error = outputs(project)["verdict"][-1]
    assert (error["ename"], "baseline" in error["evalue"]) == ("InputError", True)
    assert not (project / "run/trials.jsonl").exists()


def test_the_notebook_imports_neither_pandas_nor_scipy(project):
    command("gate", write_parameters(**parameters({"a": "F", "b": "P"})), "--out", "run")
    cells = [cell for cell in json.loads(NOTEBOOK.read_text())["cells"] if cell["cell_type"] == "code"]
    first, *shown, _ = ("".join(cell["source"]) for cell in cells)
    report = "import sys; print('loaded:', {'pandas', 'scipy'} & sys.modules.keys())"
    script = "\n".join([first, "stored_run = 'run'", *shown, report])
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("loaded: set()\n"), done.stdout + done.stderr


def test_show_displays_the_verdict_the_charts_and_the_stepper_which_outlast_their_widgets(project):
    source = f"import evalkit\nevalkit.evaluate({parameters({'a': 'F', 'b': 'P'})!r}).show()"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    NotebookClient(notebook, kernel_name="python3").execute()
    drop_widgets(notebook)
    shown = [output.data for output in notebook.cells[0].outputs if "data" in output]
    pieces = [data["text/html"] for data in shown if "text/html" in data]
    assert "<strong>BLOCK</strong>" in pieces[0]
    # No case has a tag, so the two charts of tags are left out.
    assert sum(PLOTLY in data for data in shown) == 4
    assert "Stepper" in shown[-1]["text/plain"]
    assert not any(WIDGET in data for data in shown)
