"""Both sides name the same files, and nobody has said where the baseline comes from."""

from pathlib import Path

import pytest
from support import case, command, commit_all, git, write_parameters

import evalkit
from evalkit.verdict.evidence.system_changes import known_differences

pytestmark = pytest.mark.usefixtures("project")
SIDE = {"python": "trunk_app:answer"}


def release(baseline=SIDE, candidate=SIDE):
    return evalkit.evaluate(
        write_parameters(cases=[case("a", "high")], baseline=baseline, candidate=candidate)
    )


def write_app(word):
    Path("trunk_app.py").write_text("def answer(request): return open('word.txt').read()")
    Path("word.txt").write_text(word)


def test_the_starter_blocks_a_changed_answer_and_the_summary_says_where_to_look():
    command("init")
    commit_all()
    path = Path("parameters/stand_in.py")
    path.write_text(path.read_text().replace("30 days", "14 days"))
    assert command("gate", "parameters/release.yaml", "--out", "run").returncode == 1
    assert "any file changed since" in Path("run/summary.md").read_text()


def test_a_branch_is_compared_with_where_it_left_main():
    write_app("ok")
    commit_all()
    git("branch", "change")
    write_app("worse on main")
    commit_all()
    git("switch", "change")
    write_app("no")
    commit_all()
    assert release(candidate=SIDE | {"name": "new", "timeout": 9}).verdict.status == "block"


def test_a_checkout_without_the_main_branch_is_refused():
    write_app("ok")
    commit_all()
    git("branch", "--move", "change")
    with pytest.raises(evalkit.InputError, match="no main branch"):
        release()
    assert release(SIDE | {"git": "HEAD"}).verdict.status == "pass"


def test_an_unchanged_system_passes_only_once_it_is_in_git():
    write_app("ok")
    assert [gate.name for gate in release().verdict.reasons] == ["sides_differ"]
    commit_all()
    assert release().verdict.status == "pass"


def test_an_endpoint_gets_the_main_branchs_prompt(server):
    Path("prompt.md").write_text("old")
    commit_all()
    Path("prompt.md").write_text("new")
    side = server.side("m", system_prompt_file="prompt.md")
    manifest = release(side, side).manifest
    assert [change.name for change in known_differences(manifest.baseline, manifest.candidate)] == ["prompt"]
