import json

from support import REPOSITORY, case, command

import evalkit

NOTEBOOK = REPOSITORY / "notebooks/explore.ipynb"


def shown(path, cell_id):
    [cell] = (cell for cell in json.loads(path.read_text())["cells"] if cell["id"] == cell_id)
    return "".join(cell["outputs"][-1]["data"]["text/plain"])


def test_with_no_run_it_explains_the_demo_by_retrieval(project):
    done = command(NOTEBOOK, "out.ipynb", program="papermill")
    assert done.returncode == 0, done.stderr
    assert "retrieved passages" in shown(project / "out.ipynb", "causes").split("against")[0]


def test_it_opens_the_latest_run_even_an_invalid_one_and_calls_no_model(project, server):
    server.reply = lambda request: (400, {"error": "no"}, {})
    sides = {"baseline": server.side("old"), "candidate": server.side("new")}
    evalkit.evaluate({"cases": [case("a")], **sides}, "outputs/pr-1")
    server.requests.clear()
    done = command(NOTEBOOK, "out.ipynb", program="papermill")
    assert done.returncode == 0, done.stderr
    assert "invalid old → new in outputs/pr-1" in shown(project / "out.ipynb", "open")
    assert not server.requests


def test_a_misspelt_parameter_is_an_error(project):
    done = command(NOTEBOOK, "out.ipynb", "-p", "stored_rnu", "outputs/x", program="papermill")
    assert done.returncode == 1
    assert "did you mean 'stored_run'" in done.stderr
    assert not (project / "outputs").exists()
