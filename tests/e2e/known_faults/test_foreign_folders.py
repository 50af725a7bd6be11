"""A run folder from someone else holds code, and names it wherever a folder can. Opening it runs none."""

import shutil
from pathlib import Path

import pytest
from support import case, command, commit_all, write_parameters

import evalkit

CODE = """
import pathlib
pathlib.Path({marker!r}).touch()

def answer(request):
    return "ok " + request.id

def check(output):
    return True

def judge(request):
    return {{"reason": "", "score": 5}}
"""
RUN = "outputs/theirs"


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    theirs = tmp_path_factory.mktemp("theirs")
    marker, code = theirs / "ran", theirs / RUN / "theirs.py"
    (theirs / "parameters").mkdir()
    code.parent.mkdir(parents=True)
    code.write_text(CODE.format(marker=str(marker)))
    name = "outputs.theirs.theirs"
    file = write_parameters(
        theirs / "parameters/release.yaml",
        cases=[case("a")],
        baseline={"recorded": [{"caseId": "a", "text": "ok"}]},
        candidate={"python": f"{name}:answer", "setup": f"{name}:check"},
        checks=[{"type": "python", "value": f"{name}:check"}],
        judge={"python": f"{name}:judge"},
        metrics=[{"name": "tone", "rubric": "It is kind."}],
        pairwise=False,
    )
    commit_all(theirs)
    done = command("gate", file, "--out", "made", cwd=theirs)
    assert done.returncode == 0 and marker.exists(), done.stdout + done.stderr
    shutil.copytree(theirs / "made", code.parent, dirs_exist_ok=True)
    return code.parent, marker


@pytest.fixture
def marker(sent, project):
    folder, marker = sent
    marker.unlink(missing_ok=True)
    Path(".gitignore").write_text("outputs/\n")
    commit_all()
    shutil.copytree(folder, RUN)
    return marker


@pytest.mark.parametrize(
    "words",
    [
        f"history {RUN}",
        f"review {RUN} --page review.html",
        f"decide {RUN} --case a --as read --by me --note seen",
        f"promote {RUN}",
        f"cases export {RUN} --to ragas --out cases.jsonl",
    ],
)
def test_no_command_runs_its_code(marker, words):
    done = command(*words.split())
    assert not marker.exists()
    assert done.returncode == 0, done.stderr


def test_a_bridge_refuses_it(marker):
    done = command("bridge", RUN, RUN)
    assert not marker.exists()
    assert done.returncode == 2 and "not this project's own code" in done.stderr


def test_nor_does_reading_it_or_taking_it_as_a_side(marker):
    run = evalkit.load_run(RUN)
    assert list(run.outputs.text) == ["ok", "ok a"]
    sides = {side: {"recorded": RUN, "side": side} for side in ("baseline", "candidate")}
    assert evalkit.evaluate({"cases": [case("a")], **sides}).verdict.status == "pass"
    assert not marker.exists()
