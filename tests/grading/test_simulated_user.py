"""A model that plays the user."""

import json

import pytest
import scripted_judge
from support import completion, data_of

import evalkit
from evalkit.util.errors import InputError

pytestmark = [pytest.mark.usefixtures("project"), pytest.mark.slow]
CASE = {
    "id": "cancel",
    "risk": "high",
    "input": {
        "messages": [{"role": "system", "content": "private instructions"}],
        "vars": {"plan": "private variable"},
        "simulatedUser": {"goal": "Cancel order 7.", "maxTurns": 4},
    },
    "requiredFacts": ["is cancelled"],
    "forbiddenClaims": ["private claim"],
}


def customer(request):
    said = [turn["text"] for turn in scripted_judge.asked(request)[1]["conversation"]]
    replies = {"Which order?": "Order 7", "It is cancelled.": "Thanks", "Goodbye.": ""}
    message = replies.get(said[-1], "Please cancel") if said else "Please cancel"
    return completion(json.dumps({"message": message, "done": not message}))


def helps(question):
    return {"Order 7": "It is cancelled.", "Thanks": "Goodbye."}.get(question, "Which order?")


def helps_too(question):
    return helps(question)


def stalls(question):
    return "Which order?"


def run_with(server, candidate=helps_too, cases=(CASE,), model="customer", **more):
    user = server.side(model, retries=0)
    return evalkit.evaluate(
        {"simulated_user": user}, cases=list(cases), baseline=helps, candidate=candidate, **more
    )


def asked_of(run, side):
    return [turn.user for turn in data_of(run).evidence["cancel"].side(side)[0].output.transcript]


def test_it_pursues_its_goal_until_it_is_done_or_out_of_turns(server):
    server.reply = customer
    run = run_with(server, stalls)
    assert asked_of(run, "baseline") == ["Please cancel", "Order 7", "Thanks"]
    assert asked_of(run, "candidate") == ["Please cancel", "Order 7", "Order 7", "Order 7"]
    assert run.verdict.status == "block"
    # The sides share its first two messages, and re-runs cost it nothing.
    assert (
        (run.verdict.calls["simulated_user"], run.verdict.calls["judge"])
        == (len(server.requests), 0)
        == (6, 0)
    )
    assert not any(word in json.dumps(server.requests[0]["body"]) for word in ("private", "is cancelled"))
    assert "private" not in json.dumps([request["body"] for request in server.requests])


def test_it_takes_over_from_a_script(server):
    server.reply = customer
    run = run_with(server, cases=[CASE | {"input": CASE["input"] | {"script": ["Hello"]}}])
    assert (run.verdict.status, asked_of(run, "candidate")) == ("pass", ["Hello", "Order 7", "Thanks"])


@pytest.mark.parametrize(
    "reply", [(500, {}, {}), completion("Sure!"), completion('{"message": "", "done": true}')]
)
def test_its_failure_makes_the_case_incomparable_and_the_run_can_resume(server, reply):
    server.reply = lambda request: reply
    run = run_with(server, out="outputs/one")
    assert (run.verdict.status, list(run.results.movement)) == ("invalid", ["incomparable"])
    assert "before turn 1, the simulated user" in data_of(run).evidence["cancel"].fault()
    server.reply = customer
    assert run_with(server, out="outputs/one").verdict.status == "pass"


def test_trials_are_neither_resumed_nor_remembered_under_another_model(server):
    server.reply = customer
    cases = [CASE | {"risk": "low", "id": name} for name in ("cancel", *map(str, range(14)))]
    run_with(server, cases=cases, out="outputs/one")
    with pytest.raises(InputError, match="simulated user for "):
        run_with(server, cases=cases, model="other", out="outputs/one", reuse=True)

    def is_remembered(model):
        run = run_with(server, cases=cases, model=model)
        return any(graded.trial.remembered_from for graded in data_of(run).evidence["7"].baseline)

    assert (is_remembered("other"), is_remembered("customer")) == (False, True)


def test_a_function_can_play_the_user():
    def user(request):
        return {"message": "Order 7", "done": bool(request.vars["material"]["conversation"])}

    run = evalkit.evaluate({"simulated_user": user}, cases=[CASE], baseline=helps, candidate=helps_too)
    assert (run.verdict.status, asked_of(run, "candidate")) == ("pass", ["Order 7"])


def test_there_is_no_default_model_and_the_judge_does_not_stand_in(server):
    with pytest.raises(InputError, match="simulatedUser: needs a model"):
        evalkit.evaluate(cases=[CASE], baseline=helps, candidate=stalls, judge=server.side("judge"))
    assert not server.requests
