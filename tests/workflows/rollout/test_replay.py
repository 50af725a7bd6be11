from collections import Counter

import pytest
from sdk_replies import response
from support import completion, gate_named
from traffic import FORMATS, as_chat, first, log

import evalkit

TOOL = {"type": "function", "function": {"name": "refund"}}


def replay(production, candidate, out=None, reuse=False, **settings):
    settings = {"sample": 20, "min_pairs": 10, "ignore": ["latency"]} | settings
    parameters = {"baseline": {"recorded": production}, "candidate": candidate, "shadow": settings}
    return evalkit.shadow(parameters, out, reuse=reuse)


@pytest.mark.parametrize("form", FORMATS)
def test_a_sample_is_sent_as_its_user(project, server, form):
    run = replay([FORMATS[form](record) for record in log(100)], server.side("new"))
    bodies = [request["body"] for request in server.requests]
    assert (run.verdict.status, run.verdict.calls["candidate"], len(bodies)) == ("pass", 20, 20)
    assert {(body["model"], body["user"]) for body in bodies} == {("new", "u1")}
    assert len({body["messages"][0]["content"] for body in bodies}) == 20


def test_the_logged_settings_are_passed_on_and_a_logged_key_is_not(project, server):
    production = [as_chat(record) | {"tenant_id": "t1"} for record in log(20)]
    for line in production:
        line["request"] |= {"max_tokens": 64, "temperature": 1, "stream": True, "api_key": "a-key"}
        line["request"] |= {"top_k": 20, "repetition_penalty": 1.1, "min_p": 0.1}
    replay(production, server.side("new", sampling={"temperature": 0, "min_p": None}))
    body = server.requests[0]["body"] | {"messages": None}
    assert body == {
        "model": "new",
        "messages": None,
        "user": "u1",
        "max_tokens": 64,
        "temperature": 0,
        "top_k": 20,
        "repetition_penalty": 1.1,
    }


def with_session(record):
    export = FORMATS["spans"](record)
    span = export["resourceSpans"][0]["scopeSpans"][0]["spans"][1]
    span["attributes"].append({"key": "session.id", "value": {"stringValue": "s1"}})
    return export


def with_user_id(record):
    line = as_chat(record)
    return line | {"user_id": line["request"].pop("user"), "roles": ["admin"]}


def as_responses(record):
    request = {"input": record["input"]["messages"][0]["content"], "user": "u1", "truncation": "auto"}
    return as_chat(record) | {"request": request, "response": response(record["text"])}


@pytest.mark.parametrize("form", [with_session, with_user_id, as_responses])
def test_an_endpoint_gets_only_fields_that_its_api_takes(project, server, form):
    run = replay(list(map(form, log(20))), server.side("new"))
    assert run.verdict.status == "pass"
    assert {(*sorted(r["body"]), r["body"]["user"]) for r in server.requests} == {
        ("messages", "model", "user", "u1")
    }


def test_requests_that_can_act_go_only_to_a_test_system(project, server):
    production = [as_chat(record) for record in log(20)]
    production[0]["request"]["tools"] = [TOOL]
    production[1]["request"]["messages"].append({"role": "tool", "content": "refunded"})
    production[2]["response"] = completion(None, "tool_calls", tool_calls=[TOOL])
    run = replay(production, server.side("new"))
    asked = {request["body"]["messages"][0]["content"] for request in server.requests}
    assert asked == {f"Question {number}" for number in range(3, 20)}
    assert any("Left out 3 that can use tools" in note for note in run.verdict.notes)

    server.requests.clear()
    replay(production, server.side("new"), test_system=True)
    assert (len(server.requests), sum("tools" in request["body"] for request in server.requests)) == (20, 1)


def test_nothing_is_sent_when_every_request_can_act(project, server):
    for production, candidate in ((log(20, tool_calls=["refund"]), {}), (log(20), {"tools": [TOOL]})):
        with pytest.raises(evalkit.InputError, match="test_system"):
            replay(production, server.side("new", **candidate))
    assert server.requests == []


def test_a_function_that_fails_on_live_requests_is_blocked(project):
    def answer(request):
        if int(request.question.split()[1]) % 2:
            raise KeyError(request.question)
        return {"text": request.vars["user"], "finishReason": "stop"}

    run = replay(log(20, first(1, {"error": "exception"})), answer)
    assert (run.verdict.status, run.verdict.movement["regressed"]) == ("block", 10)
    assert len(gate_named(run, "errors").cases) == 10


def test_retries_do_not_smooth_over_a_failing_candidate(project, server):
    tries = Counter()

    def reply(request):
        tries[question := request["body"]["messages"][0]["content"]] += 1
        return completion() if tries[question] > 1 else (503, {}, {})

    server.reply = reply
    reasons = replay(log(20), server.side("new")).verdict.reasons
    assert [(gate.name, gate.status) for gate in reasons] == [("retries", "review")]


def test_a_stopped_replay_resumes_and_a_finished_one_is_not_reused_by_surprise(project, server):
    server.reply = lambda request: completion() if len(server.requests) <= 8 else (401, {}, {})
    candidate = server.side("new", serial=True)
    assert replay(log(20), candidate, "out").verdict.status == "invalid"
    server.reply = lambda request: completion()
    assert replay(log(20), candidate, "out").verdict.status == "pass"
    with pytest.raises(evalkit.InputError, match="already has a verdict"):
        replay(log(20), candidate, "out")
    with pytest.raises(evalkit.InputError, match="another candidate"):
        replay(log(20), server.side("newer"), "out", reuse=True)
    assert replay(log(20), candidate, "out", reuse=True).verdict.status == "pass"
    assert len(server.requests) == 21
