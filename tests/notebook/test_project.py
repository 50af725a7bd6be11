"""An unedited notebook uses its project's parameters and runs, and the demo only where there are none."""

import json
from pathlib import Path

import nbformat
import pytest
from page_text import page_text
from support import REPOSITORY, case, command, recorded, write_lines, write_parameters

import evalkit
from evalkit.files.store import RunFolder
from evalkit.notebook import _parameters
from evalkit.notebook._parameters import RunOptions, options_and_source, run_to_read
from evalkit.notebook.history import open_history
from evalkit.notebook.release import open_release
from evalkit.workflows.demo_parameters import demo_parameters
from evalkit.workflows.project import parameter_file

pytestmark = pytest.mark.usefixtures("project")
SIDES = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "PP"})}
RELEASE = {"cases": [case("a")], **SIDES}
PROMETHEUS = {"canary": {"prometheus": {"url": "http://127.0.0.1:1"}}}


@pytest.fixture
def said(monkeypatch):
    shown = []
    monkeypatch.setattr(_parameters, "display", lambda block: shown.append(repr(block)))
    return shown


@pytest.mark.parametrize(
    ("files", "job", "chosen"),
    [
        ({"parameters/release.yaml": RELEASE, "parameters/other.yaml": RELEASE}, "release", "release"),
        ({"parameters/release.yaml": RELEASE, "parameters/other.yaml": RELEASE}, "noise", "release"),
        ({"parameters/bot.yml": RELEASE, "parameters/live.yaml": SIDES}, "release", "bot"),
        ({"parameters/bot.yml": RELEASE, "parameters/live.yaml": SIDES}, "shadow", "live"),
        ({"bot.yaml": RELEASE, "environment.yml": {"name": "baseline"}}, "release", "bot"),
        ({"parameters/a.yaml": PROMETHEUS, "parameters/shadow-eu.yaml": SIDES}, "canary", "a"),
        ({"parameters/a.yaml": PROMETHEUS, "parameters/shadow-eu.yaml": SIDES}, "shadow", "shadow-eu"),
        ({"parameters/cases.yaml": [case("baseline")], "parameters/shadow.yaml": SIDES}, "release", None),
        ({"parameters/release.yaml": RELEASE, "parameters/shadow.yaml": SIDES}, "canary", None),
    ],
)
def test_each_notebook_finds_the_file_that_is_meant_for_it(files, job, chosen):
    for name, content in files.items():
        Path(name).write_text(json.dumps(content))
    found = parameter_file(job)
    assert (found and Path(found).stem) == chosen


def test_several_files_are_named_and_none_is_guessed():
    for name in "ab":
        write_parameters(f"parameters/{name}.yaml", **RELEASE)
    with pytest.raises(evalkit.InputError, match=r"a\.yaml, parameters/b\.yaml.*-p parameters_file"):
        options_and_source({}, RunOptions)
    _, source = options_and_source({"parameters_file": "parameters/b.yaml", "repeats": 3}, RunOptions)
    assert (source.file.name, source["repeats"]) == ("b.yaml", 3)


def test_a_file_with_a_typing_error_is_reported_and_not_replaced_by_the_demo():
    Path("parameters/bot.yaml").write_text("baseline: [\n")
    with pytest.raises(evalkit.InputError, match=r"bot\.yaml"):
        run_to_read(None)


def test_some_parameters_change_the_projects_and_a_whole_set_replaces_them(said):
    write_parameters(**RELEASE, seed=7)
    _, source = options_and_source({"candidate": recorded({"a": "F"})}, RunOptions)
    assert (source["seed"], source["candidate"]) == (7, recorded({"a": "F"}))
    assert "parameters/release.yaml, with candidate as set" in said.pop()
    assert options_and_source(RELEASE, RunOptions)[1] == RELEASE
    assert not said


def test_without_a_parameter_file_the_projects_one_run_is_shown(said):
    run = evalkit.evaluate(RELEASE)
    assert options_and_source({}, RunOptions)[0].stored_run == run_to_read(None) == str(run.path)
    assert len(open_history({})[0]) == 1
    assert "demo" not in "".join(said)


@pytest.mark.slow
@pytest.mark.parametrize("out", [None, "outputs/mine"])
def test_the_demo_says_so_and_stays_apart_from_the_projects_runs(project, said, out):
    options, source = options_and_source({"out": out}, RunOptions)
    open_release({"stored_run": str(evalkit.evaluate(source, options.out).path)})
    assert ["evalkit's demo, not your system" in text for text in said] == [True, True]
    assert RunFolder.latest(project / "outputs") is None
    assert len(evalkit.load_history()) == 0
    asked_for = evalkit.evaluate(demo_parameters())
    assert not any(trial.remembered_from for trial in RunFolder(asked_for.path).trials)
    assert RunFolder.latest(project / "outputs").path == asked_for.path
    assert len(evalkit.load_history()) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "start"), [("release", "notebooks"), ("noise", ".")])
def test_an_unedited_notebook_runs_the_project_that_init_wrote(project, name, start):
    command("init")
    notebook = REPOSITORY / f"notebooks/{name}.ipynb"
    command(notebook, project / "done.ipynb", program="papermill", cwd=project / start)
    cells = nbformat.read("done.ipynb", as_version=4).cells
    first = next(cell.outputs[0] for cell in cells if cell.get("outputs"))
    assert "runs the project's parameters/release.yaml" in first.data["text/plain"]
    (manifest,) = project.glob("outputs/**/manifest.json")
    assert RunFolder(manifest.parent).manifest().cases.source.endswith("cases.jsonl")
    assert "stand_in" in manifest.read_text()


@pytest.mark.slow
def test_the_projects_redaction_rules_cover_what_papermill_is_given():
    write_lines("cases.jsonl", [case("a")])
    write_parameters(cases="cases.jsonl", **SIDES, redact={"patterns": ["email"]})
    given = json.dumps({"cases": [case("a", question="I am someone@example.com")]})
    command(REPOSITORY / "notebooks/release.ipynb", "done.ipynb", "-y", given, program="papermill")
    assert len(evalkit.load_history()) == 1
    assert "someone@example.com" not in page_text(Path("done.ipynb"))
