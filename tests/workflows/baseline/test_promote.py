import json
import shutil
import sys
from pathlib import Path

import pytest
from support import (
    REPOSITORY,
    case,
    command,
    commit_all,
    completion,
    gate_named,
    git,
    recorded,
    write_lines,
    write_parameters,
)

import evalkit
from evalkit import InputError

pytestmark = pytest.mark.usefixtures("project")
CASES = [case("a", "high"), case("b")]
ALWAYS_OK = recorded({"a": "P", "b": "P"})
# What it answers is in a file that no fingerprint covers.
APP = "def answer(request): return open('word.txt').read()"
SCRIPT = "import json; print(json.dumps({'text': open('word.txt').read()}))"
FUNCTION, COMMAND = {"python": "approved_app:answer"}, {"command": [sys.executable, "script.py"]}


def release(candidate, baseline="approved", cases=CASES, **more):
    return evalkit.evaluate(
        {"cases": cases, "baseline": baseline, "candidate": candidate, "confirm": False} | more
    )


def approve(candidate, **more):
    return evalkit.promote(release(candidate, ALWAYS_OK, **more).path)


def write_app(word="ok"):
    for name, text in {"approved_app.py": APP, "script.py": SCRIPT, "word.txt": word}.items():
        Path(name).write_text(text)


def approved_files():
    return "".join(path.read_text() for path in Path("parameters").rglob("*") if path.is_file())


def test_the_command_records_who_when_and_why_and_refuses_a_run_that_did_not_pass():
    commit_all_with_name("Some Name")
    passed, blocked = (release(recorded({"a": a, "b": "P"}), ALWAYS_OK) for a in "PF")
    refused = command("promote", blocked.path)
    assert (refused.returncode, "--reason" in refused.stderr, approved_files()) == (2, True, "")
    assert command("promote", passed.path).returncode == 0
    record = json.loads(Path("parameters/approved.json").read_text())
    assert (record["by"], record["reason"], record["run_id"]) == (
        "Some Name",
        "it passed every gate",
        passed.manifest.run_id,
    )
    assert record["time"] >= passed.manifest.created_at
    assert command("promote", blocked.path, "--reason", "a is obsolete", "--by", "Other").returncode == 0
    # The last approval counts, and not the best score.
    assert release(ALWAYS_OK).verdict.metrics["pass_rate"].baseline == 0.5


def commit_all_with_name(name):
    write_app()
    commit_all()
    git("config", "user.name", name)


@pytest.mark.parametrize("system", [FUNCTION, COMMAND])
def test_code_runs_from_its_commit_and_answers_new_cases(system):
    write_app()
    commit_all()
    Path("parameters/trial.yaml").write_text("litter")
    assert approve(system).approval.frozen_as == "git revision"
    write_app("no")
    commit_all()
    run = release(system, cases=[*CASES, case("c")])
    assert (run.verdict.movement["regressed"], run.verdict.calls["baseline"]) == (3, 3)


def test_a_project_inside_a_larger_repository_is_frozen_too(project, monkeypatch):
    (project / "evals/parameters").mkdir(parents=True)
    monkeypatch.chdir(project / "evals")
    Path("word.txt").write_text("ok")
    Path("inner_app.py").write_text(
        "from pathlib import Path\nWORD = Path(__file__).parent / 'word.txt'\n"
        "def answer(request): return WORD.read_text()"
    )
    commit_all(project)
    assert approve({"python": "inner_app:answer"}).approval.frozen_as == "git revision"
    Path("word.txt").write_text("no")
    assert release({"python": "inner_app:answer"}).verdict.status == "block"


def test_changes_that_were_committed_after_the_run_are_found():
    write_app("no")
    commit_all()
    write_app()
    run = release(FUNCTION, ALWAYS_OK)
    git("commit", "--all", "--message", "As it ran")
    assert evalkit.promote(run.path).approval.frozen_as == "git revision"
    write_app("no")
    assert release(FUNCTION).verdict.status == "block"


@pytest.mark.parametrize(
    ("state", "obstacle"),
    [
        ("no git", "not in git"),
        ("edited", "not committed (word.txt)"),
        ("untracked", "not committed (word.txt)"),
    ],
)
def test_code_that_git_does_not_hold_is_approved_as_its_outputs(state, obstacle):
    write_app("no")
    if state == "untracked":
        Path("word.txt").unlink()
    if state != "no git":
        commit_all()
    write_app()
    assert obstacle in approve(FUNCTION).obstacle
    shutil.rmtree("outputs")
    write_app("no")
    run = release(FUNCTION)
    assert (run.verdict.status, run.verdict.calls["baseline"]) == ("block", 0)
    assert any("from its stored outputs" in note for note in run.verdict.notes)
    for cases in ([*CASES, case("c")], [CASES[0], case("b", question="Other")]):
        with pytest.raises(InputError, match="approved as stored outputs"):
            release(FUNCTION, cases=cases)


def test_nothing_that_cannot_be_put_back_is_called_as_the_baseline(server):
    write_app()
    commit_all()
    server.reply = lambda request: completion() if "chat" in request["path"] else {"text": "ok"}
    systems = {
        "objects from a notebook": lambda request: "ok",
        "whatever is deployed": {"http": server.url},
        "put its weights back": server.side("m", revisions={"weights": "v1"}),
        "today's at any commit": {"command": [*COMMAND["command"], f"--prompt={Path.cwd() / 'word.txt'}"]},
        "not in the repository": {"command": ["echo", '{"text": "ok"}']},
    }
    for obstacle, system in systems.items():
        assert obstacle in approve(system).obstacle
        assert release(ALWAYS_OK).verdict.calls["baseline"] == 0


def test_a_label_for_something_outside_git_does_not_pass_for_the_old_system():
    write_app()
    commit_all()
    old, new = (FUNCTION | {"revisions": {"index": label}} for label in ("v1", "v2"))
    run = release(old, ALWAYS_OK)
    evalkit.promote(run.path)
    with pytest.raises(InputError, match="only index has changed"):
        release(new)
    evalkit.promote(run.path, as_outputs=True)
    assert release(new).verdict.calls["baseline"] == 0


def test_a_run_of_the_first_format_is_approved_as_its_outputs():
    shutil.copytree(REPOSITORY / "tests/fixtures/run-format-1", "old")
    promoted = evalkit.promote("old", reason="It is live")
    assert promoted.approval.frozen_as == "stored outputs"


@pytest.mark.parametrize("in_git", [False, True])
def test_an_endpoint_gets_the_prompt_tools_and_corpus_of_then_and_no_key_is_kept(server, monkeypatch, in_git):
    def write(word):
        Path("prompt.md").write_text(f"{word} prompt")
        Path("tools.json").write_text(json.dumps([{"name": f"{word}_tool"}]))
        write_lines("corpus.jsonl", [{"id": "p", "text": f"{word} passage"}])

    monkeypatch.setenv("SERVICE_LOGIN", "sk-4f9a8b7c6d5e4f3a2b1c")
    files = {"system_prompt_file": "prompt.md", "tools": "tools.json", "corpus": "corpus.jsonl"}
    side = server.side("m", api_key_env="SERVICE_LOGIN", revisions={"prompt": "prompt.md"}, **files)
    cases = [one | {"input": one["input"] | {"contextRefs": ["p"]}} for one in CASES]
    write("old")
    if in_git:
        commit_all()
    first = release(side, ALWAYS_OK, cases)
    Path("prompt.md").write_text("edited before the promotion")
    assert evalkit.promote(first.path).approval.frozen_as == ("git revision" if in_git else "snapshot")
    assert "sk-4f9a" not in approved_files()
    write("new")
    server.requests.clear()
    run = release(ALWAYS_OK, cases=cases)
    sent = json.dumps(server.requests)
    assert (
        all(text in sent for text in ("old prompt", "old_tool", "old passage", "sk-4f9a"))
        and "new" not in sent
    )
    assert in_git or run.manifest.baseline.hash == first.manifest.candidate.hash


def test_a_secret_among_the_arguments_reaches_no_file():
    Path("keyed_app.py").write_text("def answer(request, config): return 'ok'")
    commit_all()
    approve({"python": "keyed_app:answer", "arguments": {"config": [{"api_key": "sk-4f9a8b7c6d5e4f3a2b1c"}]}})
    assert not any(b"sk-4f9a" in path.read_bytes() for path in Path().rglob("*.json*"))


def test_a_redacted_runs_outputs_stay_out_of_git():
    approve(lambda request: "ok, private", redact="everything")
    assert "private" not in approved_files()
    assert release(ALWAYS_OK).verdict.status == "pass"


def test_a_system_that_is_no_longer_the_approved_one_is_refused(server, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    approve(server.side("m", system_prompt="old", extra_body={"region": "${REGION}"}))
    monkeypatch.setenv("REGION", "south")
    with pytest.raises(InputError, match="other REGION than when it was approved"):
        release(ALWAYS_OK)
    monkeypatch.setenv("REGION", "north")
    file = Path("parameters/approved.json")
    file.write_text(file.read_text().replace('"old"', '"new"'))
    with pytest.raises(InputError, match="other prompt than when it was approved"):
        release(ALWAYS_OK)


def test_bad_input_is_explained():
    with pytest.raises(InputError, match="nothing is approved yet"):
        release(ALWAYS_OK)
    approve(ALWAYS_OK)
    with pytest.raises(InputError, match="model cannot go with `approved`"):
        release(ALWAYS_OK, {"approved": "parameters/approved.json", "model": "other"})
    Path("package.json").write_text("{}")
    with pytest.raises(InputError, match="not as `evalkit promote` wrote it"):
        evalkit.promote(release(ALWAYS_OK).path, to="package.json")
    Path("parameters/approved.json").write_text("<<<<<<< HEAD")
    with pytest.raises(InputError, match="restore it from git"):
        release(ALWAYS_OK)


def test_a_run_says_when_the_measure_has_changed_since_the_approval(server):
    side = server.side("m")
    approve(side)
    assert "no longer compare" not in " ".join(release(side).verdict.notes)
    cases = [case("a", question="Other", revision="2"), case("b", question="Other")]
    notes = " ".join(release(side, cases=cases, checks=[{"type": "contains", "value": "o"}]).verdict.notes)
    assert "The case set and the evaluator changed" in notes and "evalkit bridge" in notes
    assert "under the same id and revision: b." in notes


def test_a_pull_request_cannot_approve_itself():
    write_app()
    approve(FUNCTION)
    parameters = write_parameters(cases=CASES, baseline="approved", candidate=FUNCTION)
    commit_all()
    assert evalkit.evaluate(parameters, gates_from="main").verdict.status == "pass"
    write_app("no")
    evalkit.promote(evalkit.evaluate(parameters).path, reason="Trust me")
    run = evalkit.evaluate(parameters, gates_from="main")
    assert run.verdict.status == "block"
    assert "approves another baseline" in gate_named(run, "cases_kept").detail


def test_the_first_approval_goes_to_review():
    parameters = write_parameters(cases=CASES, baseline="approved", candidate=ALWAYS_OK)
    commit_all()
    approve(ALWAYS_OK)
    assert evalkit.evaluate(parameters, gates_from="main").verdict.status == "review"


def test_a_target_is_shown_and_gates_nothing(server):
    worse = recorded({"a": "F", "b": "P"})
    run = release(worse, worse, target=server.side("best"))
    summary = (run.path / "summary.md").read_text()
    assert [gate.name for gate in run.verdict.reasons] == ["baseline_works"]
    assert len(server.requests) == 2
    assert "The target, best, gates nothing. The candidate fails 1 case that it passes" in summary
    assert len(evalkit.load_history()) == 1


def test_no_decision_turns_a_targets_folder_into_a_pass(server):
    target = evalkit.load_run(release(ALWAYS_OK, ALWAYS_OK, target=server.side("best")).path / "target")
    assert target.manifest.kind == "measurement"
    with pytest.raises(evalkit.InputError, match="nothing to decide"):
        target.decide({"decision": "read", "case_id": target.results.case_id[0], "by": "A", "note": "n"})
    assert evalkit.load_run(target.path).verdict.status == "invalid"


def test_a_target_that_fails_gates_nothing_either(server):
    server.reply = lambda request: (401, {"error": "bad key"}, {})
    for target in (server.side("best"), {"python": "absent:answer"}, "approved"):
        run = release(ALWAYS_OK, ALWAYS_OK, target=target)
        assert run.verdict.status == "pass"
        assert "could not be compared" in (run.path / "summary.md").read_text()


def test_an_approval_holds_nothing_that_the_runs_rules_hide():
    run = release(ALWAYS_OK, ALWAYS_OK, redact={"patterns": ["email"]})
    done = command("promote", run.path, "--reason", "kim@example.com asked")
    assert "[redacted] asked" in approved_files()
    assert "kim@" not in approved_files() + done.stdout


def test_an_approval_says_that_a_case_was_waived_and_its_sides_keep_apart_by_name():
    run = release(recorded({"a": "F", "b": "P"}), ALWAYS_OK)
    run.decide({"case_id": "a", "decision": "accepted", "by": "Someone", "note": "Fine"})
    assert evalkit.promote(run.path).approval.reason == "The pass rests on waivers: Someone waived 1 case"
    manifest = release(ALWAYS_OK).manifest
    assert manifest.baseline.name != manifest.candidate.name
