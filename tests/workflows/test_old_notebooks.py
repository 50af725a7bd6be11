"""Copies of the notebooks from before 0.3.0 fail with advice, and one command renews them."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from support import REPOSITORY, case, command, recorded, verdict_in, write_parameters

import evalkit
from evalkit.cli import main

ADVICE = "evalkit init --renew-notebooks"
RELEASE = Path("notebooks/release.ipynb")
BLOCKED = {"cases": [case("a", "high")], "baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}


@pytest.fixture(autouse=True)
def old_copies(project):
    shutil.copytree(REPOSITORY / "tests/fixtures/old-notebooks", "notebooks")


def cells_of(path):
    return nbformat.read(path, as_version=4).cells


def sources(path):
    return [cell.source for cell in cells_of(path)]


def edit(change, path=RELEASE):
    notebook = nbformat.read(path, as_version=4)
    change(notebook.cells, {cell.id: cell for cell in notebook.cells})
    nbformat.write(notebook, path)


def renew():
    return main(["init", "--renew-notebooks"])


def test_run_keeps_its_verdict_and_says_how_to_upgrade():
    done = command("run", write_parameters(**BLOCKED), "--out", "run")
    assert (done.returncode, done.stdout[:5], verdict_in("run")["status"]) == (2, "BLOCK", "block")
    assert ADVICE in done.stderr and "Traceback" not in done.stderr
    page = Path("run/report.html").read_text()
    assert ADVICE in page and "<title>BLOCK" in page


def test_papermill_fails_before_any_call_and_leaves_an_invalid_verdict():
    file = write_parameters(**BLOCKED)
    done = command(RELEASE, "out.ipynb", "-f", file, "-p", "out", "run", program="papermill")
    assert (done.returncode, ADVICE in done.stderr, verdict_in("run")["status"]) == (1, True, "invalid")


@pytest.mark.parametrize("options", [[], ["--review"]])
def test_lab_says_how_to_upgrade(options, capsys):
    evalkit.evaluate(BLOCKED)
    assert main(["lab", "--no-browser", *options]) == 2
    assert ADVICE in capsys.readouterr().err


@pytest.mark.parametrize("renumbered", [False, True])
def test_an_unedited_copy_becomes_the_bundled_notebook_once(renumbered):
    if renumbered:
        edit(lambda cells, _: [cell.update(id=str(number)) for number, cell in enumerate(cells)])
    before = RELEASE.read_bytes()
    Path(f"{RELEASE}.bak").write_text("an earlier backup")
    assert renew() == renew() == 0
    for name in ("release", "review", "shadow", "canary"):
        assert sources(f"notebooks/{name}.ipynb") == sources(REPOSITORY / f"notebooks/{name}.ipynb")
    backups = [path.read_bytes() for path in sorted(RELEASE.parent.glob("release.ipynb.bak*"))]
    assert backups == [b"an earlier backup", before]


def test_the_user_s_cells_lines_and_values_are_kept_and_run(capsys):
    def change(cells, by_id):
        by_id["parameters"].source = by_id["parameters"].source.replace("out = None", "out = 'mine'")
        by_id["verdict"].source = f"team = 'Quokka'\n{by_id['verdict'].source}\nprint(team, 'opened')"
        cells[0].source = "# Our own title"
        cells.remove(by_id["flow"])
        cells[4:4] = [new_markdown_cell("Our notes"), new_code_cell("print(len(run.results), 'of ours')")]

    edit(change)
    assert renew() == 0
    assert "names that are gone" not in capsys.readouterr().out
    nbformat.validate(nbformat.read(RELEASE, as_version=4))
    code = "\n".join(sources(RELEASE))
    assert "out = 'mine'" in code and "allow_self_comparison = None" in code and "plots.flow" not in code
    assert code.index("team = ") < code.index("open_release(globals())") < code.index("print(team")
    assert command("run", write_parameters(**BLOCKED), "--out", "run").returncode == 1
    page = Path("run/report.html").read_text()
    assert all(words in page for words in ("Our own title", "Our notes", "1 of ours", "Quokka opened"))


def test_own_code_that_uses_old_names_is_kept_and_named(capsys):
    edit(lambda cells, _: cells.insert(3, new_code_cell("%time pass\nblocks.gates(run)")))
    assert renew() == 0
    assert "in cell 4." in capsys.readouterr().out
    assert sources(RELEASE)[3] == "%time pass\nblocks.gates(run)"


def test_rollout_becomes_two_notebooks_that_both_keep_the_user_s_work(capsys):
    def change(cells, by_id):
        by_id["parameters"].source = by_id["parameters"].source.replace("seed = None", "seed = 7")
        cells[3:3] = [new_code_cell("print(run.path)"), new_code_cell("print(rollout.runs)")]

    edit(change, "notebooks/rollout.ipynb")
    assert renew() == 0
    assert capsys.readouterr().out.count("in cell 5.") == 2
    for name in ("shadow", "canary"):
        _, parameters, opening, own, *_ = sources(f"notebooks/{name}.ipynb")
        assert "seed = 7" in parameters and f"open_{name}(globals())" in opening and own == "print(run.path)"
    assert [path.name for path in Path("notebooks").glob("rollout*")] == ["rollout.ipynb.bak"]


def test_a_file_that_cannot_be_renewed_is_left_alone_and_stops_no_other(capsys):
    Path("notebooks/broken.ipynb").write_text("<<<<<<< HEAD")
    own = nbformat.v4.new_notebook(cells=[new_code_cell("from evalkit.views import blocks")])
    nbformat.write(own, "notebooks/own.ipynb")
    assert renew() == 2
    printed = capsys.readouterr()
    assert "broken.ipynb cannot be read" in printed.err and "own.ipynb is not a copy" in printed.err
    assert "renewed  notebooks/release.ipynb" in printed.out
    assert sources("notebooks/own.ipynb") == ["from evalkit.views import blocks"]
