"""`evalkit page`, on notebooks of a user's own."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from planted import markers_in, plant
from support import REPOSITORY, write_parameters

import evalkit
from evalkit.cli import main
from evalkit.report.page import WIDGET

PAGE = Path("site/page.html")


def own(*cells):
    nbformat.write(new_notebook(cells=list(cells)), "own.ipynb")


def executed(code, output=None):
    return new_code_cell(code, execution_count=1, outputs=[output] if output else [])


def printed(text):
    return new_output("stream", text=text)


def raised(name, message):
    return new_output("error", ename=name, evalue=message, traceback=[])


def render(*arguments, notebook="own.ipynb"):
    return main(["page", notebook, "--out", str(PAGE), *arguments])


def test_saved_outputs_are_shown_without_code_parameters_or_secrets(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "zqxsecret-8c1f4a7e92b3")
    own(
        new_markdown_cell("# Costs & *gains*"),
        executed("account = 'zqxparameter'"),
        executed("zqxcode()", printed("total 7, with zqxsecret-8c1f4a7e92b3")),
    )
    assert render() == 0
    assert "<title>Costs &amp; gains · evalkit</title>" in PAGE.read_text()
    assert "total 7" in PAGE.read_text()
    assert markers_in(PAGE) == []
    assert PAGE.stat().st_size < 50_000


def test_a_progress_bar_is_left_out_and_another_widget_is_named(project):
    texts = "Capturing:   0%| | 0/602 [00:00<?, ?call/s]", "IntSlider(value=7)"
    shown = ({"text/plain": text, WIDGET: {"model_id": "a"}} for text in texts)
    own(*(executed("a", new_output("display_data", data)) for data in shown))
    assert render() == 0
    assert re.findall("<pre>(.*?)</pre>", PAGE.read_text()) == ["IntSlider(value=7)"]


def test_a_notebook_that_ends_on_a_block_has_a_page(project):
    own(
        executed("a", printed("shown")),
        executed("b", raised("ReleaseNotPassed", "block")),
        new_code_cell("c"),
    )
    assert render() == 0
    assert "shown" in PAGE.read_text()


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (
            executed("1 / 0", raised("ZeroDivisionError", "by zero")),
            "own.ipynb failed in cell 2: ZeroDivisionE",
        ),
        (new_code_cell("later()"), "cell 2 was never executed"),
    ],
)
def test_a_failed_or_unfinished_notebook_removes_the_older_page(project, capsys, last, message):
    own(executed("a", printed("shown")))
    assert render() == 0
    own(executed("a", printed("shown")), last)
    assert render() == 2
    assert message in capsys.readouterr().err
    assert not PAGE.exists()


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\xfe{", b"[]", b'{"worksheets": [], "metadata": {}}', b'{"cells": [1], "metadata": {}}'],
)
def test_a_file_that_is_no_notebook_is_refused(project, capsys, content):
    Path("own.ipynb").write_bytes(content)
    assert render() == 2
    assert "own.ipynb is not a Jupyter notebook" in capsys.readouterr().err


def test_mistakes_on_the_command_line_are_named_and_delete_nothing(project, capsys):
    own(executed("a", printed("shown")))
    assert main(["page", "own.ipynb", "--out", "own.ipynb"]) == render(notebook="histroy") == 2
    assert Path("own.ipynb").exists()
    errors = capsys.readouterr().err
    assert "must end in .html" in errors
    assert "did you mean 'history'?" in errors


def test_in_a_project_that_redacts_only_the_bundled_cells_saved_outputs_are_trusted(project, capsys):
    write_parameters(redact={"patterns": ["email"]})
    own(executed("evalkit.load_run('outputs/a').outputs", printed("zqxraw")))
    assert render() == 2
    assert "Add --execute" in capsys.readouterr().err

    cells = json.loads((REPOSITORY / "notebooks/history.ipynb").read_text())["cells"]
    code = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    own(*(executed(source, printed("by zqx@example.invalid")) for source in code))
    assert render() == 0
    assert "by [redacted]" in PAGE.read_text()


@pytest.mark.slow
def test_it_is_executed_with_its_parameters_and_sees_only_redacted_runs(project, capsys):
    evalkit.evaluate(plant(), out="elsewhere")
    Path("parameters/release.yaml").unlink()
    own(
        new_code_cell("size = 1\nlabel = None", metadata={"tags": ["parameters"]}),
        new_code_cell("import evalkit\nrun = evalkit.load_run('elsewhere')\nprint(size * 2, label)"),
        new_code_cell("run.stepper()"),
        new_code_cell("run.outputs"),
        new_code_cell("import json\nrows = map(json.loads, open('elsewhere/trials.jsonl'))\n"
                      "{t for row in rows if 'zqxwhole' in (t := row['output'].get('text') or '')}"),
    )  # fmt: skip
    before = Path("own.ipynb").read_bytes()
    assert render("-p", "size", "21", "-p", "label", "007") == 0
    assert "42 007" in PAGE.read_text()
    assert markers_in(PAGE) == []
    assert Path("own.ipynb").read_bytes() == before

    assert render("-p", "sise", "21") == 2
    assert "has no parameter sise; did you mean 'size'?" in capsys.readouterr().err
