"""A side from git has the working tree's data, and none of its code."""

import os
import sys
from pathlib import Path

import pytest
from support import case, command, commit_all, completion, gate_named, git, write_parameters

import evalkit
from evalkit.systems import untracked_files

pytestmark = pytest.mark.usefixtures("project")
CASES = [case("a", "high"), case("easy", "high", expectations={"requiredFacts": ["hello"]})]
FUNCTION, PYTHON = {"python": "rev_app:answer"}, {"command": [sys.executable, "rev_app.py"]}
SHELL = {"command": "sh app.sh"}
READS_INDEX = "Path('data/index.txt').read_text() if Path('data/index.txt').exists() else ''"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_app(expression, before="pass"):
    write(
        "rev_app.py",
        f"import json\nfrom pathlib import Path\ndef answer(request):\n    {before}\n"
        f"    return 'hello ' + ({expression})\nif __name__ == '__main__': print(json.dumps(answer(None)))",
    )


def gate(side, env=None, **parameters):
    parameters = {"cases": CASES, "confirm": False, "concurrency": 1} | parameters
    file = write_parameters(baseline=side | {"git": "main"}, candidate=side, **parameters)
    out = f"outputs/{os.urandom(4).hex()}"
    done = command("gate", file, "--out", out, env=env)
    assert Path(out, "manifest.json").exists(), done.stderr
    return evalkit.load_run(out)


def baseline_text(run):
    return run.outputs.text.tolist()[0]


@pytest.mark.parametrize("ignored", ["data/", ""], ids=["ignored", "untracked"])
@pytest.mark.parametrize("side", [FUNCTION, SHELL], ids=["function", "shell"])
def test_the_baseline_keeps_its_index(side, ignored):
    write(".gitignore", ignored)
    write_app(READS_INDEX)
    write("app.sh", 'echo "\\"hello $(cat data/index.txt)\\""')
    commit_all()
    write("data/index.txt", "ok")
    assert gate(side).verdict.status == "pass"
    write_app("'wrong'")
    write("app.sh", "echo '\"hello wrong\"'")
    assert gate(side).verdict.status == "block"


@pytest.mark.parametrize("side", [FUNCTION, SHELL], ids=["function", "shell"])
def test_a_new_file_that_breaks_both_sides_needs_review(side):
    write_app("Path('override.txt').read_text() if Path('override.txt').exists() else 'ok'")
    write("app.sh", 'echo "\\"hello $(cat override.txt || echo ok)\\""')
    commit_all()
    write("notes.txt", "Nothing reads this.")
    assert (
        gate(side, cases=[*CASES, case("hard", expectations={"requiredFacts": ["x"]})]).verdict.status
        == "pass"
    )
    write("override.txt", "wrong")
    run = gate(side)
    assert run.verdict.status == "review"
    assert "It read override.txt, which" in gate_named(run, "baseline_files").detail
    git("add", "override.txt")
    assert gate(side).verdict.status == "block"


@pytest.mark.parametrize("side", [FUNCTION, PYTHON], ids=["function", "command"])
def test_no_import_reaches_the_working_trees_code(project, side):
    """As with an editable install, the path leads to the working tree, and is first used in a call."""
    write("lib/rev_words.py", "WORD = 'ok'")
    load = (
        f"import sys; sys.path.insert(0, {str(project / 'lib')!r}); import rev_words as words\n"
        "    try: import rev_plugin as words\n    except ImportError: pass"
    )
    write_app("words.WORD", load)
    commit_all()
    write("lib/rev_words.py", "WORD = 'edited'")
    write("lib/rev_plugin.py", "WORD = 'new'")
    run = gate(side)
    assert (run.verdict.status, baseline_text(run)) == ("block", "hello ok")


def test_reading_the_working_tree_by_an_absolute_path_needs_review(project):
    write("prompt.txt", "ok")
    write_app(f"Path({str(project / 'prompt.txt')!r}).read_text()")
    commit_all()
    write("prompt.txt", "wrong")
    assert "absolute path" in gate_named(gate(FUNCTION), "baseline_files").detail


@pytest.mark.parametrize("most_bytes", [0, 2**20], ids=["linked", "copied"])
def test_a_baseline_that_writes_leaves_the_working_tree_alone(monkeypatch, most_bytes):
    monkeypatch.setattr(untracked_files, "MOST_BYTES_COPIED", most_bytes)
    write(".gitignore", "data/")
    spoil = "open('data/index.txt', 'a').write('!'); Path('data/cache').write_text(''); open('data/new', 'w')"
    write_app(READS_INDEX, spoil)
    commit_all()
    write("data/index.txt", "ok")
    write("data/cache", "precious")
    sides = {"baseline": FUNCTION | {"git": "main"}, "candidate": lambda request: "hello ok"}
    run = evalkit.evaluate({"cases": CASES[:1], "confirm": False} | sides)
    assert baseline_text(run) == "hello ok!"
    assert {path.name: path.read_text() for path in Path("data").iterdir()} == {
        "index.txt": "ok",
        "cache": "precious",
    }


def test_a_large_file_is_there_and_is_not_copied():
    write(".gitignore", "*.bin")
    write_app("f\"ok {Path('weights.bin').stat().st_size >> 30} {Path('weights.bin').is_symlink()}\"")
    commit_all()
    with Path("weights.bin").open("wb") as file:
        file.truncate(3 * 2**30)
    assert baseline_text(gate(FUNCTION)) == "hello ok 3 True"


def test_a_submodule_is_at_the_revisions_commit(tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    write(library / "index.txt", "ok")
    commit_all(library)
    write_app(READS_INDEX)
    commit_all()
    git("-c", "protocol.file.allow=always", "submodule", "add", str(library), "data")
    commit_all()
    write("data/index.txt", "wrong")
    assert gate(FUNCTION).verdict.status == "block"
    Path("data/.git").unlink()
    assert "lacks the submodule data" in gate_named(gate(FUNCTION), "baseline_files").detail


def test_an_ignored_module_that_the_baseline_needs_is_named():
    write(".gitignore", "rev_settings.py")
    write("rev_app.py", "import rev_settings\ndef answer(request): return 'ok'")
    write("rev_settings.py", "")
    commit_all()
    with pytest.raises(evalkit.InputError, match=r"git ignores rev_settings\.py"):
        evalkit.evaluate({"cases": CASES, "baseline": FUNCTION | {"git": "main"}, "candidate": FUNCTION})


def test_a_git_lfs_pointer_is_named():
    write("data/index.txt", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 6\n")
    write_app(READS_INDEX)
    commit_all()
    write("data/index.txt", "wrong")
    assert "LFS pointer for data/index.txt" in gate_named(gate(FUNCTION), "baseline_files").detail


@pytest.mark.parametrize("revision", [{"git": "main"}, {}], ids=["named", "main by default"])
def test_each_side_gets_its_own_prompt_of_a_promptfoo_config(server, revision):
    tests = [{"vars": {"q": word}, "assert": [{"type": "contains", "value": "ok"}]} for word in "ab"]
    write("prompt.txt", "Old: {{q}}")
    config = write_parameters("promptfooconfig.yaml", prompts=["file://prompt.txt"], tests=tests[:1])
    side = server.side("m")
    file = write_parameters(cases=config, baseline=side | revision, candidate=side, confirm=False)
    commit_all()
    assert evalkit.evaluate(file).verdict.status == "pass"
    write("prompt.txt", "New: {{q}}")
    write_parameters(config, prompts=["file://prompt.txt"], tests=tests)
    server.reply = lambda request: completion(f"ok {request['body']['messages'][0]['content']}")
    run = evalkit.evaluate(file, gates_from=revision.get("git"))
    assert run.outputs.text.tolist() == ["ok Old: a", "ok New: a", "ok Old: b", "ok New: b"]
    assert run.verdict.status == "pass"
