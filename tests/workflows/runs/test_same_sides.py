"""Two sides that are one system by mistake, and baselines that protect too little."""

import random
import shutil
from functools import partial
from pathlib import Path

import pytest
from support import (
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

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(name) for name in "abcd"]
APP = {"python": "same_app:answer"}


def answer(request, style=None):
    return "ok"


def closure():
    return lambda request: "ok"


def evaluate(baseline, candidate, **parameters):
    return evalkit.evaluate({"cases": CASES, "baseline": baseline, "candidate": candidate} | parameters)


def reasons(run):
    return {gate.name: gate.status for gate in run.verdict.reasons}


@pytest.fixture
def files(project):
    Path("same_app.py").write_text("def answer(request): return 'ok'")
    Path("reply.json").write_text('"ok"')
    write_lines("old.jsonl", [{"caseId": name, "text": "ok"} for name in "abcd"])
    shutil.copy("old.jsonl", "new.jsonl")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("baseline", "candidate"),
    [
        (answer, answer),
        (partial(answer, style=["terse"]), {"python": answer, "arguments": {"style": ["terse"]}}),
        (APP, APP | {"isolate": True, "name": "new", "timeout": 9}),
        (APP | {"model": "m1", "revisions": {"index": "v1"}}, APP | {"model": "m2"}),
        ({"command": "cat reply.json"}, {"command": ["cat", "./reply.json"]}),
        ({"recorded": "old.jsonl"}, {"recorded": "parameters/../old.jsonl", "name": "new"}),
    ],
)
def test_one_system_on_both_sides_needs_review_unless_asked_for(baseline, candidate):
    assert reasons(evaluate(baseline, candidate)) == {"sides_differ": "review"}
    assert evaluate(baseline, candidate, allow_self_comparison=True).verdict.status == "pass"


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("baseline", "candidate"),
    [
        (closure(), closure()),
        (answer, partial(answer, style="terse")),
        ({"recorded": "old.jsonl"}, {"recorded": "new.jsonl"}),
        (recorded(dict.fromkeys("abcd", "P")),) * 2,
    ],
)
def test_two_things_that_only_look_alike_pass(baseline, candidate):
    assert evaluate(baseline, candidate).verdict.status == "pass"


@pytest.mark.usefixtures("files")
def test_git_on_both_sides_does_not_hide_the_working_trees_change():
    commit_all()
    side = APP | {"git": "main"}
    assert evaluate(side, side).verdict.status == "pass"
    Path("same_app.py").write_text("def answer(request): return 'no'")
    assert reasons(evaluate(side, side)) == {"sides_differ": "review"}


def test_one_address_passes_only_if_git_shows_the_system_unchanged(server):
    Path("prompt.md").write_text("Be kind.")
    bare, prompted = server.side("m"), server.side("m", system_prompt_file="prompt.md")
    assert reasons(evaluate(prompted, prompted)) == {"sides_differ": "review"}
    commit_all()
    assert evaluate(prompted, prompted).verdict.status == "pass"
    assert evaluate(bare | {"git": "HEAD"}, bare).verdict.status == "pass"
    for baseline, candidate in [
        (bare, bare | {"endpoint": f"{server.url}/chat/completions"}),
        (bare | {"git": "main"}, bare),
        (prompted | {"git": "main"}, prompted | {"revisions": {"weights": "v2"}}),
    ]:
        assert reasons(evaluate(baseline, candidate)) == {"sides_differ": "review"}


def test_one_served_model_needs_review_unless_something_else_differs(server):
    old, new = server.side("m1"), server.side("m2")
    server.reply = lambda request: completion() | {"model": "m1"}
    assert "'m1' for both names" in gate_named(evaluate(old, new), "sides_differ").detail
    assert evaluate(old, new | {"system_prompt": "Be brief."}).verdict.status == "pass"
    server.reply = lambda request: completion() | {"model": request["body"]["model"]}
    assert evaluate(old, new).verdict.status == "pass"
    server.reply = lambda request: completion(f"ok, says {request['body']['model']}") | {"model": "mock"}
    assert evaluate(old, new).verdict.status == "pass"


@pytest.mark.parametrize("repeats", [1, 2])
def test_one_served_model_is_noticed_although_it_samples(server, repeats):
    words, draw = [f"word{n}" for n in range(40)], random.Random(0)
    server.reply = lambda request: completion(" ".join(["ok", *draw.sample(words, 12)])) | {"model": "x.gguf"}
    run = evaluate(server.side("m1"), server.side("m2"), repeats=repeats, concurrency=1)
    assert reasons(run) == {"sides_differ": "review"}


@pytest.mark.usefixtures("files")
def test_a_pull_request_cannot_allow_its_own_self_comparison():
    sides = {"cases": CASES, "baseline": {"recorded": "old.jsonl"}, "candidate": {"recorded": "old.jsonl"}}
    write_parameters(**sides)
    commit_all()
    git("switch", "--create", "change")
    done = command("gate", write_parameters(**sides, allow_self_comparison=True), "--gates-from", "main")
    assert done.returncode == 3
    assert "allow_self_comparison was turned on" in done.stdout


def test_the_starter_passes_outside_git_only_until_it_is_edited():
    command("init")
    assert "allow_self_comparison" not in Path("parameters/release.yaml").read_text()
    assert command("gate", "parameters/release.yaml").returncode == 0
    path = Path("parameters/stand_in.py")
    path.write_text(path.read_text().replace("9:00", "10:00"))
    assert command("gate", "parameters/release.yaml").returncode == 3


def passing(count, high=()):
    letters = {str(n): "P" if n < count else "F" for n in range(100)}
    cases = [case(name, "high" if int(name) in high else "low") for name in letters]
    return evaluate(recorded(letters), recorded(letters), cases=cases)


@pytest.mark.parametrize(
    ("count", "high", "status"),
    [(0, (), "invalid"), (1, (), "review"), (19, (), "review"), (20, (), "pass"), (40, (0, 99), "pass"),
     (90, (98, 99), "review")],
)  # fmt: skip
def test_a_baseline_must_pass_enough_to_protect_something(count, high, status):
    assert passing(count, high).verdict.status == status


def test_a_person_can_accept_a_weak_baseline():
    folder = passing(5).path
    done = command(
        "decide", folder, "--gate", "baseline_works", "--as", "accepted", "--by", "QA", "--note", "Hard"
    )
    assert done.returncode == 0, done.stderr


def test_a_baseline_that_passes_far_less_than_when_approved_needs_review(server):
    cases = [case(str(n), "low", question=str(n)) for n in range(40)]

    def run_passing(count, baseline, cases):
        def reply(request):
            is_right = int(request["body"]["messages"][-1]["content"]) < count
            return completion("ok" if is_right else "no") | {"model": request["body"]["model"]}

        server.reply = reply
        return evaluate(baseline, server.side("m2"), cases=cases)

    evalkit.promote(run_passing(38, server.side("m1"), cases).path, by="QA")
    harder = [case(str(n), "low", question=str(n)) for n in range(40, 80)]
    assert run_passing(35, "approved", cases + harder).verdict.status == "pass"
    assert "when it was approved" in gate_named(run_passing(20, "approved", cases), "baseline_works").detail


def test_an_approved_endpoint_that_got_worse_behind_its_name_needs_review(server):
    cases = [case(str(n), "high", question=str(n)) for n in range(10)]
    evalkit.promote(evaluate(server.side("m1"), server.side("m2"), cases=cases).path, by="QA")
    assert evaluate("approved", server.side("m2"), cases=cases).verdict.status == "pass"
    server.reply = lambda request: completion(
        "no" if request["body"]["messages"][0]["content"] == "3" else "ok"
    )
    assert reasons(evaluate("approved", server.side("m2"), cases=cases)) == {"baseline_works": "review"}
