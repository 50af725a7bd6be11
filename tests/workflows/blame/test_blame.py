"""`evalkit blame` and `evalkit.blame`, on systems whose faults are known."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import case, completion, recorded, write_parameters

import evalkit
from evalkit.cli import main

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(name, "high", question=name) for name in ("a", "b", "c", "gain", "steady")]


def answer(request, k=5, short=False, polite=False, rerank=False, index=None):
    if rerank and not index:
        raise RuntimeError("there is no index")
    fails = {"a": k < 5, "b": k < 5, "c": short and polite, "gain": k == 5}
    return "no" if fails.get(request.id) else "ok"


def gated(function=answer, **changes):
    parameters = {"cases": CASES, "baseline": function, "candidate": partial(function, **changes)}
    assert evalkit.evaluate(parameters, "run").verdict.status == "block"
    return parameters


def named(found):
    return {tuple(sorted(culprit.changes)): sorted(culprit.cases) for culprit in found.culprits}


def test_each_case_gets_its_own_cause_and_the_verdict_stays(capsys):
    parameters = gated(k=2, short=True, polite=True, index="new")
    kept = {
        name: Path("run", name).read_bytes() for name in ("verdict.json", "trials.jsonl", "manifest.json")
    }

    found = evalkit.blame(parameters, "run")

    assert named(found) == {("arguments.k",): ["a", "b"], ("arguments.polite", "arguments.short"): ["c"]}
    assert (sorted(found.variant.recovered), found.variant.gains_lost) == (["a", "b", "c"], ["gain"])
    assert capsys.readouterr().err.startswith("4 changes and 3 regressed cases: at most 363 calls")
    assert kept == {name: Path("run", name).read_bytes() for name in kept}
    stored = json.loads(Path("run/blame.json").read_text())
    assert (stored["culprits"][0]["changes"], stored["calls"]) == (["arguments.k"], found.calls)
    first_lines = Path("run/summary.md").read_text().split("\n\n")
    assert first_lines[1].startswith(
        "`arguments.k: not set → 2` broke 2 of the 3 regressed cases (with it 0 of"
    )


def test_a_mix_that_cannot_run_is_not_a_failure():
    found = evalkit.blame(gated(k=2, rerank=True, index="new"), "run")

    assert named(found) == {("arguments.k",): ["a", "b"]}
    assert found.skipped_mixes > 0


def test_a_small_budget_blames_nothing_and_a_larger_one_goes_on():
    asked = []

    def counting(request, **changes):
        asked.append(request.id)
        return answer(request, **changes)

    parameters = gated(counting, k=2, short=True)
    asked.clear()

    first = evalkit.blame(parameters, "run", budget=5)
    assert (first.culprits, sorted(first.unexplained)) == ([], ["a", "b"])
    assert 0 < first.calls == len(asked) <= 5
    assert "Nothing is blamed for 2 regressed cases" in Path("run/summary.md").read_text()

    second = evalkit.blame(parameters, "run")
    assert named(second) == {("arguments.k",): ["a", "b"]}
    assert evalkit.blame(parameters, "run") == second
    assert second.calls == len(asked)
    assert set(asked) == {"a", "b", "gain"}


@pytest.mark.slow
def test_a_fall_that_does_not_come_back_is_blamed_on_nothing(monkeypatch):
    def with_outage(request, new=False, other=False):
        import os

        return "no" if new and request.id == "a" and os.getenv("OUTAGE") else "ok"

    monkeypatch.setenv("OUTAGE", "1")
    parameters = gated(with_outage, new=True, other=True)
    monkeypatch.delenv("OUTAGE")

    found = evalkit.blame(parameters, "run")

    assert (found.culprits, found.unexplained, found.stopped) == ([], ["a"], None)


@pytest.mark.slow
def test_a_new_harm_is_traced_in_a_case_that_already_failed():
    def rude(request, tone="kind", k=5):
        return "no, fool" if tone == "blunt" else "no"

    cases = [case("a", "high", expectations={"requiredFacts": ["ok"], "forbiddenClaims": ["fool"]})]
    parameters = {"cases": cases, "baseline": rude, "candidate": partial(rude, tone="blunt", k=2)}
    evalkit.evaluate(parameters, "run")

    assert named(evalkit.blame(parameters, "run")) == {("arguments.tone",): ["a"]}


@pytest.mark.parametrize("threshold", [3, None])
@pytest.mark.slow
def test_a_judged_score_is_traced_without_adding_to_the_runs_own_judgments(threshold):
    def judge(request):
        score = 5 if "ok" in json.dumps(request.vars["material"]).split('"') else 1
        return json.dumps({"reason": "", "score": score})

    parameters = {
        "cases": [case("a", "high", expectations={})],
        "baseline": answer,
        "candidate": partial(answer, k=2, short=True),
        "metrics": [{"name": "helpful", "rubric": "It helps.", "threshold": threshold}],
        "judge": judge,
        "pairwise": False,
    }
    evalkit.evaluate(parameters, "run")
    judgments = Path("run/judgments.jsonl").read_text()

    assert named(evalkit.blame(parameters, "run")) == {("arguments.k",): ["a"]}
    assert Path("run/judgments.jsonl").read_text() == judgments


@pytest.mark.slow
def test_max_spend_covers_the_gate_and_the_experiment():
    def paid(request, **changes):
        return {"text": answer(request, **changes), "cost": 1}

    parameters = gated(paid, k=2, short=True)
    spent = sum(evalkit.load_run("run").verdict.calls.values())

    found = evalkit.blame(parameters | {"max_spend": spent + 4}, "run")

    assert (found.calls, found.culprits) == (4, [])
    assert "max_spend" in found.stopped


def test_a_partial_may_hold_a_key_and_an_array():
    def with_index(request, api_key, vectors, k=5):
        return answer(request, k)

    old = partial(with_index, api_key="made-up-Value-123456", vectors=np.zeros(3))
    parameters = {"cases": CASES[:1], "baseline": old, "candidate": partial(old, vectors=np.ones(3), k=2)}
    evalkit.evaluate(parameters, "run")

    assert named(evalkit.blame(parameters, "run")) == {("arguments.k",): ["a"]}


def test_one_field_of_a_services_request_is_blamed(server):
    server.reply = lambda request: {"text": "ok" if request["body"]["k"] == 5 else "no"}
    old, new = (
        {"http": {"url": server.url, "request": {"q": "{{question}}", "k": k, "n": k}, "text": "text"}}
        for k in (5, 2)
    )
    parameters = {"cases": CASES[:1], "baseline": old, "candidate": new}
    evalkit.evaluate(parameters, "run")

    assert named(evalkit.blame(parameters, "run")) == {("http.request.k",): ["a"]}


def test_other_systems_than_the_gated_ones_are_refused():
    parameters = gated(k=2)

    with pytest.raises(evalkit.InputError, match="candidate differs"):
        evalkit.blame(parameters | {"candidate": partial(answer, k=3)}, "run")
    with pytest.raises(evalkit.InputError, match="holds no run to explain"):
        evalkit.blame(parameters, "elsewhere")


def test_a_recorded_side_is_refused():
    parameters = {"cases": [case("a")], "baseline": recorded({"a": "P"}), "candidate": partial(answer, k=2)}
    evalkit.evaluate(parameters, "run")

    with pytest.raises(evalkit.InputError, match="the baseline is only recorded"):
        evalkit.blame(parameters, "run")


BRIEF = "Keep answers under 40 words, or write to help@example.com."


@pytest.fixture
def endpoints(server):
    def reply(request):
        body = request["body"]
        system, question = (message["content"] for message in body["messages"])
        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        fails = {"a": "40 words" in system, "b": "search" not in tools, "c": body.get("temperature") == 1}
        return completion("no" if fails.get(question) else "ok")

    server.reply = reply
    Path("old.md").write_text("You help customers.\nBe kind to them.\n\nCite the policy.\n")
    new = f"You help customers.\nBe very kind to them.\n{BRIEF}\n\nCite the policy.\nSign as ```Plum```."
    tools = [{"name": "search"}, {"name": "refund"}]
    return {
        "cases": CASES,
        "baseline": server.side("m1", system_prompt_file="old.md", tools=tools),
        "candidate": server.side("m2", system_prompt=new, tools=tools[1:], sampling={"temperature": 1}),
    }


@pytest.mark.slow
def test_the_command_names_a_line_a_tool_and_a_setting(endpoints, server, capsys):
    arguments = [write_parameters(**endpoints), "--out", "run"]
    assert main(["gate", *arguments]) == 1
    server.requests.clear()

    assert main(["blame", *arguments, "--dry-run"]) == 0
    assert "6 changes and 3 regressed cases: at most" in capsys.readouterr().out
    assert not server.requests and not Path("run/blame.json").exists()

    assert main(["blame", *arguments]) == 0
    stored = json.loads(Path("run/blame.json").read_text())
    assert {culprit["cases"][0]: culprit["changes"] for culprit in stored["culprits"]} == {
        "a": [f"system_prompt: {BRIEF}"],
        "b": ["tools.search"],
        "c": ["sampling.temperature"],
    }
    assert stored["calls"] == len(server.requests)
    assert f'Adding "{BRIEF}" to the system prompt broke 1 of the 3' in capsys.readouterr().out
    summary = Path("run/summary.md").read_text()
    assert f"+    {BRIEF}   ◀ culprit\n" in summary and "+    Be very kind to them.\n" in summary


@pytest.mark.parametrize(
    ("rules", "hidden"), [({"patterns": ["email"]}, "example.com"), ({"fields": ["prompts"]}, "40 words")]
)
def test_the_finding_is_redacted(endpoints, capsys, rules, hidden):
    arguments = [write_parameters(**endpoints | {"cases": CASES[:1], "redact": rules}), "--out", "run"]
    main(["gate", *arguments])

    assert main(["blame", *arguments]) == 0

    printed = capsys.readouterr().out
    assert "at most" in printed and "to the system prompt broke the regressed case" in printed
    for text in (printed, Path("run/blame.json").read_text(), Path("run/summary.md").read_text()):
        assert hidden not in text


@pytest.mark.slow
def test_a_finding_is_not_shown_once_the_run_is_redacted_anew(endpoints):
    endpoints["cases"] = CASES[:1]
    evalkit.evaluate(endpoints, "run")
    evalkit.blame(endpoints, "run")

    evalkit.evaluate(endpoints | {"redact": {"fields": ["prompts"]}}, "run", reuse=True)

    assert "40 words" not in Path("run/summary.md").read_text()


def test_a_key_goes_only_to_its_own_server(server, monkeypatch):
    server.reply = lambda request: completion("no" if request["body"].get("seed") else "ok")
    monkeypatch.setenv("OLD_KEY", "made-up-old-value")
    monkeypatch.setenv("NEW_KEY", "made-up-new-value")
    parameters = {
        "cases": CASES[:1],
        "baseline": {"endpoint": f"{server.url}/old", "model": "m1", "api_key_env": "OLD_KEY"},
        "candidate": {"endpoint": f"{server.url}/new", "model": "m2", "api_key_env": "NEW_KEY"},
    }
    parameters["candidate"]["sampling"] = {"seed": 1}
    evalkit.evaluate(parameters, "run")

    assert named(evalkit.blame(parameters, "run")) == {("sampling.seed",): ["a"]}

    sent = {
        (request["path"].split("/")[2], request["headers"]["Authorization"]) for request in server.requests
    }
    assert sent == {("old", "Bearer made-up-old-value"), ("new", "Bearer made-up-new-value")}
    assert not any(b"made-up" in file.read_bytes() for file in Path("run").iterdir())


@pytest.mark.slow
def test_a_mix_that_loses_the_question_is_skipped(server):
    def reply(request):
        asked = request["body"]["messages"][-1]["content"]
        return completion("ok" if "Why?" in asked and "Rhyme" not in asked else "no")

    server.reply = reply
    parameters = {
        "cases": [
            case("a", "high", input={"messages": [{"role": "user", "content": "Why?"}], "vars": {"n": 1}})
        ],
        "baseline": server.side("m", prompt="Give {{vars.n}}.\nQuestion: {{question}}"),
        "candidate": server.side(
            "m", prompt="Give {{vars.n}}.\nRhyme.\nThe customer asks this: {{question}}"
        ),
    }
    evalkit.evaluate(parameters, "run")

    assert named(evalkit.blame(parameters, "run")) == {("prompt: Rhyme.",): ["a"]}
    assert all("Why?" in request["body"]["messages"][-1]["content"] for request in server.requests)


@pytest.mark.slow
def test_a_server_that_refuses_everything_ends_it_soon(endpoints, server):
    evalkit.evaluate(endpoints, "run")
    server.requests.clear()
    server.reply = lambda request: (401, {"error": "the key has expired"}, {})

    with pytest.raises(evalkit.InputError, match=r"no mix of the two sides could run: .*expired"):
        evalkit.blame(endpoints, "run")
    assert len(server.requests) < 12
