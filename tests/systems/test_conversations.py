"""A script of user turns, answered by every kind of system."""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support import completion, data_of

import evalkit

pytestmark = pytest.mark.usefixtures("project")
SCRIPT = {"id": "order", "input": {"script": ["One", "Two", "Three"]}, "requiredFacts": ["Three"]}
HISTORY = ["One", "Re: One", "Two", "Re: Two", "Three"]


def replying(request):
    return f"Re: {request.question}"


def run_with(candidate, cases=(SCRIPT,), **more):
    return evalkit.evaluate(cases=list(cases), baseline=replying, candidate=candidate, confirm=False, **more)


def trial_of(run, case_id="order"):
    return data_of(run).evidence[case_id].candidate[0].trial


def said(messages):
    return [message["content"] for message in messages]


def reply_to(request):
    return completion(f"Re: {request['body']['messages'][-1]['content']}")


def test_an_endpoint_gets_its_own_earlier_answers_and_the_turns_add_up(server):
    server.reply = reply_to
    run = run_with(server.side("m", prices={"input": 1e6, "output": 2e6}))
    assert said(server.requests[-1]["body"]["messages"]) == HISTORY
    trial = trial_of(run)
    output = trial.output
    assert (run.verdict.status, trial.calls, output.text) == ("pass", 3, "Re: Three")
    assert (output.usage.input_tokens, output.usage.output_tokens, output.cost) == (30, 6, 42)
    assert [(turn.user, turn.cost) for turn in output.transcript] == [("One", 14), ("Two", 14), ("Three", 14)]
    assert output.latency_ms == pytest.approx(sum(turn.latency_ms for turn in output.transcript))


def test_a_service_can_use_the_trial_id_as_its_session(server):
    server.reply = lambda request: {"answer": f"Re: {request['body']['say']}"}
    request = {"session": "{{trial_id}}", "say": "{{question}}"}
    run_with({"http": {"url": server.url, "request": request, "text": "answer"}}, repeats=2)
    sessions = defaultdict(list)
    for request in server.requests:
        sessions[request["body"]["session"]].append(request["body"]["say"])
    assert list(sessions.values()) == [["One", "Two", "Three"]] * 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["command", "isolated"])
def test_a_process_keeps_its_folder_for_the_whole_conversation(kind):
    Path("notes.py").write_text(
        "import json, os, sys\n"
        "def answer(question):\n"
        "    with open('notes.txt', 'a') as notes: notes.write(question)\n"
        "    return {'text': open('notes.txt').read(), 'metadata': {'process': os.getpid()}}\n"
        "if __name__ == '__main__':\n"
        "    print(json.dumps(answer(json.load(sys.stdin)['messages'][-1]['content'])))\n"
    )
    side = {"command": [sys.executable, "notes.py"]} if kind == "command" else {"python": "notes:answer"}
    run = run_with(side | {"fresh_folder": True}, repeats=3)
    for graded in data_of(run).evidence["order"].candidate:
        assert graded.output.text == "OneTwoThree"
        assert kind == "command" or len({turn.metadata["process"] for turn in graded.output.transcript}) == 1


def test_hooks_run_once_and_a_function_sees_no_expectation_and_cannot_change_the_history():
    events = []

    def answer(request):
        assert "secret fact" not in repr(request)
        events.append(said(request.messages))
        reply = replying(request)
        request.messages[0]["content"] = "changed"
        return reply

    script = [{"user": "One", "forbiddenClaims": ["secret fact"]}, "Two", "Three"]
    hooks = {"setup": lambda request: events.append("up"), "teardown": lambda request: events.append("down")}
    run_with({"python": answer, **hooks}, [SCRIPT | {"input": {"script": script}}])
    assert events == ["up", HISTORY[:1], HISTORY[:3], HISTORY, "down"]


def test_a_prompt_template_applies_to_each_user_turn(server):
    run_with(server.side("m", prompt="Q: {{question}}"))
    assert said(server.requests[-1]["body"]["messages"]) == ["Q: One", "ok", "Q: Two", "ok", "Q: Three"]


def test_thinking_is_left_out_of_the_history_and_a_lone_tool_call_becomes_text(server):
    call = {"type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
    replies = iter([completion("<think>Hm.</think>Hello"), completion(None, "tool_calls", tool_calls=[call])])
    server.reply = lambda request: next(replies, completion("Three"))
    run_with(server.side("m"))
    assert said(server.requests[-1]["body"]["messages"])[1::2] == ["Hello", '[called find with {"order":7}]']


def test_a_failed_turn_is_retried_alone(server):
    failures = iter([(503, {}, {"Retry-After": "0.01"})])
    server.reply = lambda request: (
        (len(request["body"]["messages"]) == 3 and next(failures, None)) or reply_to(request)
    )
    run = run_with(server.side("m"))
    assert Counter(said(r["body"]["messages"])[-1] for r in server.requests) == {
        "One": 1,
        "Two": 2,
        "Three": 1,
    }
    assert (run.verdict.status, trial_of(run).calls, trial_of(run).output.usage.input_tokens) == (
        "pass",
        4,
        30,
    )


def test_a_turn_that_keeps_failing_makes_the_case_incomparable_and_keeps_the_earlier_turns():
    def answer(request):
        return {"error": "down"} if request.question == "Two" else {"text": "Three", "cost": 2}

    run = run_with(answer)
    output = trial_of(run).output
    assert (run.verdict.status, run.results.movement.iloc[0]) == ("invalid", "incomparable")
    assert (str(output.error), output.text, output.cost) == ("error: in turn 2, down", None, 2)
    assert [turn.user for turn in output.transcript] == ["One"]


def test_a_cost_that_one_turn_lacks_is_unknown_for_the_conversation():
    run = run_with(lambda request: {"text": "Three", "cost": None if request.question == "Two" else 1})
    assert trial_of(run).output.cost is None


def test_a_stored_conversation_serves_as_a_recorded_side():
    output = json.loads(evalkit.util.encoding.to_json(trial_of(run_with(lambda request: "Three")).output))
    assert run_with({"recorded": [output]}).verdict.status == "pass"


def test_the_outputs_have_the_transcript_also_when_saved():
    sides = {"baseline": lambda question: question, "candidate": lambda question: f"Re: {question}"}
    outputs = evalkit.evaluate(cases=[SCRIPT], **sides).outputs
    turns = outputs.query("side == 'candidate'").transcript.iloc[0]
    assert [turn[key] for turn in turns for key in ("user", "text")] == [*HISTORY, "Re: Three"]
    outputs.to_csv("saved.csv", index=False)
    saved = {side: {"recorded": "saved.csv", "side": side} for side in sides}
    assert evalkit.evaluate(cases=[SCRIPT], **saved).verdict.status == "pass"
