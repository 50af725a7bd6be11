"""The explore notebook's cells, on the demo and on awkward runs."""

import json
from pathlib import Path

import nbformat
import pytest
from support import REPOSITORY, case, command, completion, recorded, write_lines, write_parameters

import evalkit
from evalkit.report import live

NOTEBOOK = REPOSITORY / "notebooks/explore.ipynb"
SECRET = "a-private-phrase"


@pytest.fixture
def run_all(project, monkeypatch):
    """Runs the cells in this process, each edited by `change`. Gives what each displayed, by its id."""

    def run_cells(change=("", ""), **parameters):
        shown, namespace = {}, {"display": lambda value: outputs.append(value)}
        monkeypatch.setattr(live, "_display", lambda value, **_: outputs.append(value))
        for cell in nbformat.read(NOTEBOOK, as_version=4).cells:
            if cell.cell_type == "code":
                outputs = shown[cell.id] = []
                exec(cell.source.replace(*change), namespace)
            if cell.id == "parameters":
                namespace |= parameters
        return shown

    return run_cells


def drawn_for(output, case_ids):
    """What a browser gets when its filters leave these cases."""
    replies = []
    output.send = lambda reply, buffers: replies.append((reply.get("error"), buffers[0].decode()))
    output._handle_custom_msg({"id": "1", "kind": "draw", "about": case_ids}, [])
    assert replies[0][0] is None
    return replies[0][1]


def run_of(cases, candidate, **more):
    sides = (
        recorded(dict(zip((c["id"] for c in cases), x, strict=True))) for x in ("P" * len(cases), candidate)
    )
    return evalkit.evaluate(cases=cases, baseline=next(sides), candidate=next(sides), **more)


def scores_only():
    for name, drop in (("old", 0), ("new", 0.4)):
        rows = [
            {"id": f"c{n}", "input": f"Q{n}", "output": name, "score": 0.9 - drop * (n % 2)}
            for n in range(20)
        ]
        write_lines(f"{name}.jsonl", rows)
    return evalkit.compare("old.jsonl", "new.jsonl")


def odd_metadata():
    owners = [["a", "b"], [], None, "a", 7, 2.5, True, "", [{"team": "x"}], SECRET]
    names = dict.fromkeys(["label", "row", "worse", "baseline", "unit"], "taken")
    cases = [case(f"c{n}", metadata={"owner": owner, **names}) for n, owner in enumerate(owners)]
    return run_of([*cases, case("none")], "FPFPFPFPFFP", redact={"patterns": [SECRET]})


AWKWARD_RUNS = {
    "one case, with no tag, latency or regression": lambda: run_of([case("c0")], "P"),
    "nothing compared": lambda: run_of([case("c0"), case("c1")], "EE"),
    "500 tags": lambda: run_of([case(f"c{n}", tags=[f"{n}", f"{n + 250}"]) for n in range(250)], "PF" * 125),
    "scores only": scores_only,
    "odd metadata, redacted": odd_metadata,
}


@pytest.mark.parametrize("name", AWKWARD_RUNS)
def test_every_cell_survives_an_awkward_run_and_a_filter(run_all, name):
    run = AWKWARD_RUNS[name]()
    shown = run_all(change=('"tags"', '"owner"' if "owner" in run.results else '"tags"'))
    for output in (one for outputs in shown.values() for one in outputs if isinstance(one, live.LiveOutput)):
        drawings = json.dumps(output._repr_mimebundle_()[0]) + drawn_for(output, ["c0"])
        assert "could not be drawn" not in drawings
        assert SECRET not in drawings


def test_a_run_that_never_finished_is_shown_as_invalid(run_all):
    run = run_of([case("c0")], "P")
    (run.path / "verdict.json").unlink()
    assert "invalid" in repr(run_all(stored_run=str(run.path))["open"][0])


def test_the_bootstrap_is_centred_on_the_observed_change_and_draws_groups_whole(run_all):
    cases = [case(f"c{n}", group=f"g{n // 10}") for n in range(40)]
    run_of(cases, "F" * 10 + "P" * 30)
    figure = run_all()["bootstrap"][0]._value
    assert set(figure.data[0].x) <= {0, -0.25, -0.5, -0.75, -1}
    assert figure.data[0].x.mean() == pytest.approx(-0.25, abs=0.03)
    assert [shape.x0 for shape in figure.layout.shapes] == [-0.25, 0]


def test_models_are_called_only_when_asked_and_a_stored_finding_is_shown(run_all, server):
    server.reply = lambda request: completion("no" if request["body"]["model"] == "new" else "ok")
    cases = [case(f"c{n}", "high") for n in range(4)]
    evalkit.evaluate(write_parameters(cases=cases, baseline=server.side("old"), candidate=server.side("new")))
    server.requests.clear()
    shown = run_all()
    assert server.requests == []
    assert "find_culprits = True" in repr(shown["blame"][0])
    assert "set `variants`" in shown["variants"][0].data

    shown = run_all(find_culprits=True, variants={"model": ["new", "newer"]})
    assert shown["variants"][1].delta.tolist() == [0, -1]
    server.requests.clear()
    assert "model: old → new broke 4 of the 4" in repr(run_all()["blame"][0])
    assert server.requests == []


def test_with_no_run_it_explains_the_demo_by_retrieval_and_stays_small(project):
    done = command(NOTEBOOK, "out.ipynb", program="papermill")
    assert done.returncode == 0, done.stderr
    [causes] = (cell for cell in nbformat.read("out.ipynb", as_version=4).cells if cell.id == "causes")
    assert "retrieved passages" in causes.outputs[-1].data["text/plain"].split("against")[0]
    [chart] = (
        cell.outputs[0] for cell in nbformat.read("out.ipynb", as_version=4).cells if cell.id == "where"
    )
    assert chart.data.keys() == {"application/vnd.plotly.v1+json", "text/plain"}
    assert Path("out.ipynb").stat().st_size < 1_500_000


def test_a_misspelt_parameter_is_an_error(project):
    done = command(NOTEBOOK, "out.ipynb", "-p", "stored_rnu", "outputs/x", program="papermill")
    assert done.returncode == 1
    assert "did you mean 'stored_run'" in done.stderr
    assert not (project / "outputs").exists()


def test_each_cell_has_under_ten_lines_of_code():
    cells = (cell for cell in nbformat.read(NOTEBOOK, as_version=4).cells if cell.cell_type == "code")
    assert [cell.id for cell in cells if len(list(filter(None, cell.source.splitlines()))) > 9] == []
