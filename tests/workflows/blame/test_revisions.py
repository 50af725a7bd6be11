"""Blaming a file or a commit, where the baseline comes from git."""

import subprocess
from pathlib import Path

import pytest
from support import case, commit_all, completion, git, write_parameters

import evalkit

pytestmark = pytest.mark.slow
APP = """
import json, sys
from pathlib import Path
import limits
asked = json.load(sys.stdin)["id"]
fails = limits.K < 5 if asked == "a" else Path("flags/terse.txt").exists()
print(json.dumps({"text": "no" if fails else "ok"}))
"""


def working_tree():
    files = (path for path in Path().rglob("*") if path.parts[0] not in ("outputs", ".git", "__pycache__"))
    return {path: path.read_bytes() for path in [*files, Path(".git/index")] if path.is_file()}


@pytest.fixture
def parameters(project):
    """One harmful commit among three, and a harmful file that is not committed."""
    Path("app.py").write_text(APP)
    Path("limits.py").write_text("K = 5\n")
    Path("old.md").write_text("Old")
    side = {"command": "python -S app.py"}
    file = write_parameters(
        cases=[case("a", "high"), case("b", "high")], baseline=side | {"git": "main"}, candidate=side
    )
    commit_all()
    git("switch", "--create", "change")
    Path("old.md").unlink()
    for name, text in (("notes.md", "New"), ("limits.py", "K = 2\n"), ("app.py", APP + "# Tidied\n")):
        Path(name).write_text(text)
        commit_all()
    Path("flags").mkdir()
    Path("flags/terse.txt").write_text("on")
    git("add", "flags")
    assert evalkit.evaluate(file, "outputs/run").verdict.status == "block"
    return file


def test_a_file_is_blamed_and_the_working_tree_is_left_alone(parameters):
    before = working_tree()

    found = evalkit.blame(parameters, "outputs/run")

    assert {culprit.cases[0]: culprit.changes for culprit in found.culprits} == {
        "a": ["file: limits.py"],
        "b": ["file: flags/terse.txt"],
    }
    assert found.changes == [
        f"file: {n}" for n in ("app.py", "flags/terse.txt", "limits.py", "notes.md", "old.md")
    ]
    assert sorted(found.variant.recovered) == ["a", "b"]
    assert working_tree() == before


def test_a_line_of_a_prompt_file_is_blamed_where_both_sides_name_that_file(project, server):
    server.reply = lambda request: completion("no" if "Rhyme" in str(request["body"]) else "ok")
    Path("system.md").write_text("Help.\nBe kind.\n")
    side = server.side("m", system_prompt_file="system.md")
    file = write_parameters(cases=[case("a", "high")], baseline=side, candidate=dict(side))
    commit_all()
    Path("system.md").write_text("Help.\nRhyme.\nSign off.\n")
    evalkit.evaluate(file, "outputs/run")

    found = evalkit.blame(file, "outputs/run")

    assert found.changes == [f"system_prompt: {line}" for line in ("Be kind.", "Rhyme.", "Sign off.")]
    assert found.culprits[0].changes == ["system_prompt: Rhyme."]


def test_a_commit_is_blamed(parameters):
    harmful = subprocess.check_output(["git", "rev-parse", "HEAD~"], text=True).strip()

    found = evalkit.blame(parameters, "outputs/run", by_commit=True)

    assert {culprit.cases[0]: culprit.changes for culprit in found.culprits} == {
        "a": [f"commit: {harmful}"],
        "b": ["commit: uncommitted"],
    }
