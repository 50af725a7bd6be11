"""Ordinary mistakes with a baseline from git, after which both sides look alike."""

import shutil
from pathlib import Path

import pytest
from support import case, command, commit_all, data_of, gate_named, git, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
SIDE = {"python": "hidden_app:answer"}
MAIN = SIDE | {"git": "main"}
CASES = [case("a", "high"), case("easy", "high", expectations={"requiredFacts": ["hello"]})]
APP = "def answer(request): return 'hello ' + open('word.txt').read()"
CACHING_APP = """from pathlib import Path
def answer(request):
    file = Path('FOLDER', request.id)
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text('hello ' + open('word.txt').read())
    return file.read_text()
"""


def start(app=APP, word="ok", ignored=""):
    Path(".gitignore").write_text(f"outputs/\n__pycache__/\n{ignored}")
    Path("hidden_app.py").write_text(app)
    say(word)
    commit_all()


def say(word):
    Path("word.txt").write_text(word)


def release(baseline=MAIN, candidate=SIDE, **more):
    settings = {"cases": CASES, "concurrency": 1} | more
    return evalkit.evaluate(write_parameters(baseline=baseline, candidate=candidate, **settings))


def reasons(run):
    return {gate.name: gate.status for gate in run.verdict.reasons}


def decide(run, gate, decision="accepted"):
    done = command(
        "decide", data_of(run).folder.path, "--gate", gate, "--as", decision, "--by", "QA", "--note", "Seen"
    )
    assert done.returncode != 2, done.stderr


@pytest.mark.parametrize("ignored", ["", "word.txt"], ids=["committed", "ignored"])
def test_sides_that_break_together_need_review_until_a_person_accepts_it(ignored):
    start(ignored=ignored)
    good = release()
    Path("outputs/foreign").mkdir()
    Path("outputs/foreign/verdict.json").write_text("[")
    say("no")
    commit_all()
    assert str(data_of(good).folder) in gate_named(release(), "baseline_works").detail
    again = release()
    assert reasons(again) == {"baseline_works": "review"}
    decide(again, "baseline_works")
    assert reasons(release()) == {}


def test_a_changed_case_and_another_parameter_file_are_not_held_to_the_last_pass():
    start(ignored="word.txt")
    release()
    say("no")
    assert reasons(release(path="parameters/other.yaml")) == {}
    assert reasons(release(cases=[case("a", "high", "Another question"), CASES[1]])) == {}


def test_the_baseline_is_not_held_to_a_fix_that_was_never_merged():
    start(word="no")
    say("ok")
    assert reasons(release()) == {}
    say("no")
    assert reasons(release()) == {}


def test_a_flaky_case_is_run_again_before_it_counts_as_lost():
    app = """from itertools import count
calls = count()
def answer(request):
    is_unlucky = request.id == 'a' and next(calls) < 2 and open('word.txt').read() == 'flaky'
    return 'hello' if is_unlucky else 'hello ok'
"""
    start(app, ignored="word.txt")
    release()
    say("flaky")
    assert reasons(release(candidate=SIDE | {"isolate": True})) == {}


def test_swapped_sides_need_review():
    start()
    say("no")
    assert reasons(release(SIDE, MAIN)) == {"sides_in_order": "review"}


def test_a_local_main_that_is_behind_hides_no_regression():
    start(word="no")
    git("switch", "--create", "change")
    say("ok")
    commit_all()
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    say("never")
    assert "behind the remote's" in gate_named(release(), "baseline_files").detail
    assert release(SIDE).verdict.status == "block"


def test_an_approval_needs_review_once_its_waiver_is_withdrawn():
    start(ignored="parameters/")
    git("switch", "--create", "change")
    say("no")
    commit_all()
    run = release()
    for gate in reasons(run):
        decide(run, gate)
    assert command("promote", data_of(run).folder.path).returncode == 0
    assert reasons(release("approved")) == {}
    decide(run, "high_risk_regressions", "withdrawn")
    assert "from pass to block" in gate_named(release("approved"), "approval_stands").detail


@pytest.mark.parametrize("folder", [".cache", "answers"])
def test_answers_replayed_from_a_cache_need_review(folder):
    start(CACHING_APP.replace("FOLDER", folder), ignored=folder)
    release()
    Path("README.md").write_text("No part of the system.")
    git("add", "README.md")
    assert reasons(release()) == {}
    say("no")
    assert reasons(release()) == {"answers_fresh": "review"}
    shutil.rmtree(folder)
    assert release().verdict.status == "block"


def test_an_index_that_the_system_quotes_is_no_cache():
    start("def answer(request): return open('word.txt').read()", "hello ok", ignored="word.txt")
    release()
    Path("hidden_app.py").write_text("def answer(request): return open('word.txt').read().strip()")
    assert reasons(release()) == {}


def test_errors_say_what_the_repository_lacks():
    git("init", "--initial-branch=master")
    with pytest.raises(evalkit.InputError, match="no commit yet"):
        release()
    start()
    with pytest.raises(evalkit.InputError, match="has a branch 'master'"):
        release()
    git("mv", "hidden_app.py", "renamed_app.py")
    renamed = {"python": "renamed_app:answer"}
    with pytest.raises(evalkit.InputError, match=r"master has no renamed_app\.py"):
        release(renamed | {"git": "master"}, renamed)
