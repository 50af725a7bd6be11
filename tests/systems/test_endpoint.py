import json
import random
import socket
import threading
from pathlib import Path

import pytest
from page_text import page_text
from support import case, command, completion, gate_named, write_lines, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
KEY = "sk-test-4f9a1c77e2"


def evaluate(server, cases=None, out=None, baseline=None, concurrency=16, **settings):
    sides = {"baseline": baseline or (lambda request: "ok"), "candidate": server.side("new", **settings)}
    return evalkit.evaluate(
        {"cases": cases or [case("a")], "confirm": False, "concurrency": concurrency, **sides}, out
    )


def candidate(run):
    return run.outputs.query("side == 'candidate'").iloc[0]


def test_the_request_carries_the_settings_and_never_the_expectations(server, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("corpus").mkdir()
    Path("corpus/refunds.md").write_text("Thirty days.")
    Path("corpus/other.md").write_text("Unrelated.")
    Path("system.md").write_text("Be brief.\n")
    asked = case("a", expectations={"forbiddenClaims": ["hidden-expectation"]})
    asked["input"]["contextRefs"] = ["refunds"]
    run = evaluate(
        server, [asked], system_prompt_file="system.md", corpus="corpus", tools=[{"name": "search"}],
        sampling={"temperature": 0}, extra_body={"cache_prompt": False}, headers={"X-Team": "${TEAM}"},
        prices={"input": 1e6, "output": 2e6},
    )  # fmt: skip
    (request,) = server.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["body"] == {
        "model": "new",
        "temperature": 0,
        "cache_prompt": False,
        "tools": [{"type": "function", "function": {"name": "search"}}],
        "messages": [
            {"role": "system", "content": "Be brief.\n\nPassages:\n\n[refunds]\nThirty days."},
            {"role": "user", "content": "Question a"},
        ],
    }
    assert request["headers"]["X-Team"] == "blue"
    assert "Authorization" not in request["headers"]
    assert candidate(run).contexts == [{"id": "refunds", "text": "Thirty days."}]
    assert candidate(run).cost == 14
    assert {"model", "prompt", "sampling", "tools", "corpus"} <= run.manifest.candidate.components.keys()


def test_an_azure_address_keeps_its_query_and_names_its_key_header(server, monkeypatch):
    monkeypatch.setenv("AZURE", KEY)
    evaluate(server, endpoint=f"{server.url}/d?api-version=1", api_key_env="AZURE", api_key_header="api-key")
    assert server.requests[0]["path"] == "/v1/d/chat/completions?api-version=1"
    assert server.requests[0]["headers"]["api-key"] == KEY


def test_missing_usage_is_an_unknown_cost(server):
    server.reply = lambda request: completion() | {"usage": {"prompt_tokens": 5}}
    run = evaluate(server, prices={"input": 1, "output": 1})
    assert candidate(run).cost is None
    assert "cost" not in run.verdict.metrics


def test_tool_calls_without_content_are_a_valid_output(server):
    calls = [
        {"id": "1", "function": {"name": name, "arguments": text}}
        for name, text in (("a", '{"q": 1}'), ("b", "{"))
    ]
    server.reply = lambda request: completion(None, "tool_calls", tool_calls=calls)
    assert candidate(evaluate(server)).tool_calls == [
        {"name": "a", "input": {"q": 1}},
        {"name": "b", "input": "{"},
    ]


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, "length"),
        completion("<think>ok</think>no"),
        completion("<think>ok", "length"),
        completion("maybe ok?</think>no"),
        {"choices": [{"finish_reason": "content_filter: RECITATION"}]},
        (400, {"error": {"code": "content_filter", "message": "blocked"}}, {}),
    ],
)
def test_answers_that_count_against_the_system(server, reply):
    server.reply = lambda request: reply
    assert evaluate(server).results.movement.tolist() == ["regressed"]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ({"choices": []}, "bad_reply: the reply holds no chat completion"),
        (completion(None, None), "bad_reply: the reply holds no chat completion"),
        (b"<html>Sign in</html>", "bad_reply: the reply is not JSON: <html>Sign in"),
        ((400, [{"error": {"message": "unknown field"}}], {}), "http_400: unknown field"),
        ((500, {}, {"x-should-retry": "false"}), "http_500"),
        ((429, {}, {"Retry-After": "3600"}), "asks to wait 3600 s"),
        ((307, {}, {"Location": "/elsewhere"}), "never follows"),
    ],
)
def test_lasting_errors_are_named_and_not_retried(server, reply, error):
    server.reply = lambda request: reply
    run = evaluate(server)
    assert run.verdict.status == "invalid"
    assert error in candidate(run).error
    assert len(server.requests) == 1


def test_one_failed_call_in_five_changes_nothing(server):
    faults = [None, (200, b'{"choices": [', {}), *((status, {}, {}) for status in (408, 409, 429, 500, 503))]
    dice = random.Random(0)
    server.reply = lambda request: dice.choice(faults) if dice.random() < 0.2 else completion()
    run = evaluate(server, [case(str(n)) for n in range(200)])
    assert run.verdict.movement["preserved_pass"] == 200
    assert run.verdict.calls["candidate"] == len(server.requests) > 220


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After": "1.5"}, 1.5), ({"Retry-After": "9", "retry-after-ms": "250"}, 0.25)],
)
def test_it_waits_as_told_and_gives_up_after_the_stated_retries(server, monkeypatch, headers, seconds):
    waits = []

    async def note_wait(seconds, stopping):
        waits.append(seconds)

    monkeypatch.setattr("evalkit.systems.calls.retries.pause", note_wait)
    server.reply = lambda request: (429, {"error": {"message": "slow down"}}, headers)
    assert "slow down (after 3 attempts)" in candidate(evaluate(server, retries=2)).error
    assert waits == [seconds] * 2


def test_a_hang_times_out(server):
    release = threading.Event()
    server.reply = lambda request: release.wait(30) and None
    assert "timeout: no answer within 0.1 s" in candidate(evaluate(server, timeout=0.1, retries=0)).error
    release.set()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {"error": {"message": "bad key"}}, {}), "the key was refused"),
        ((429, {"error": {"type": "insufficient_quota", "message": "pay up"}}, {}), "the quota is spent"),
        ((404, {"error": "no such model"}, {}), "no such model"),
    ],
)
def test_it_stops_early_when_no_call_can_succeed(server, reply, cause):
    server.reply = lambda request: reply
    run = evaluate(server, [case(str(n)) for n in range(500)], concurrency=4)
    assert run.verdict.status == "invalid"
    assert cause in gate_named(run, "invalid_pairs").detail
    assert len(server.requests) < 30


def test_a_wrong_address_can_be_mended_in_the_same_folder(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = evaluate(server, out="run", endpoint=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert "unreachable" in gate_named(run, "invalid_pairs").detail
    assert evaluate(server, out="run").verdict.status == "pass"


@pytest.mark.slow
def test_a_key_reaches_only_its_endpoint_and_no_file(server):
    def reply(request):
        sent, question = request["headers"].get("Authorization"), request["body"]["messages"][0]["content"]
        if not sent:
            return completion()
        return completion(f"ok {sent}") if "leak" in question else (400, {"error": f"bad {sent}"}, {})

    server.reply = reply
    cases = write_lines("cases.jsonl", [case("leak"), case("error")])
    write_parameters(
        cases=cases, baseline=server.side("old"), candidate=server.side("new", api_key_env="MINE")
    )
    done = command("run", "parameters/release.yaml", "--out", "run", env={"MINE": KEY})
    assert {(r["body"]["model"], r["headers"].get("Authorization")) for r in server.requests} == {
        ("old", None),
        ("new", f"Bearer {KEY}"),
    }
    assert KEY not in done.stdout + done.stderr
    assert Path("run/report.html").exists()
    assert [path.name for path in Path("run").iterdir() if KEY in page_text(path)] == []
    assert evalkit.load_run("run").results.movement.tolist() == ["regressed", "incomparable"]


@pytest.mark.parametrize(
    "settings",
    [
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"headers": {"X-Api-Key": KEY}},
        {"extra_body": {"auth": {"api_key": KEY}}},
        {"api_key": KEY},
        {"headers": {"Proxy-Key": KEY}},
        {"endpoint": None, "command": f"true --api-key {KEY}"},
        {"endpoint": None, "python": lambda request, api_key: "ok", "arguments": {"api_key": KEY}},
        {"api_key_env": KEY},
        {"endpoint": f"http://user:{KEY}@127.0.0.1:1/v1"},
        {"endpoint": f"http://127.0.0.1:1/v1?key={KEY}"},
    ],
)
def test_a_key_written_into_the_parameters_is_refused_and_not_repeated(server, settings):
    with pytest.raises(evalkit.InputError) as raised:
        evaluate(server, **settings)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("normal.http200", {"finish_reason": "stop", "error": None}),
        ("length.http200", {"finish_reason": "length", "output_tokens": 8}),
        ("tool_call.http200", {"tool_calls": [{"name": "get_weather", "input": {"city": "Paris"}}]}),
        ("error_no_messages.http400", {"error": "http_400: 'messages' is required"}),
    ],
)
def test_real_llama_server_replies(server, reference_data, name, expected):
    body = json.loads((reference_data / f"other-tools/llama-cpp/{name}.json").read_text())
    server.reply = lambda request: (int(name[-3:]), body, {})
    row = candidate(evaluate(server))
    assert {key: row[key] for key in expected} == expected


def test_an_http_service_fills_its_template_and_reads_its_reply(server, monkeypatch):
    monkeypatch.setenv("TENANT", "t1")
    server.reply = lambda request: {
        "data": {"answer": "ok", "docs": [{"ref": "d1", "body": "text"}]},
        "steps": ["find"],
    }
    asked = case("a", question='say "${TENANT}" {{id}}')
    asked["input"]["vars"] = {"user": "a/b?c", "level": 3}
    http = {
        "url": server.url + "/ask/{{vars.user}}",
        "request": {"q": "Q: {{question}}", "level": "{{vars.level}}", "tenant": "${TENANT}"},
        "text": "data.answer",
        "contexts": "data.docs[].{id: ref, text: body}",
        "tool_calls": "steps",
    }
    row = candidate(evaluate(server, [asked], endpoint=None, http=http))
    assert server.requests[0]["path"] == "/v1/ask/a%2Fb%3Fc"
    assert server.requests[0]["body"] == {"q": 'Q: say "${TENANT}" {{id}}', "level": 3, "tenant": "t1"}
    assert (row.text, row.contexts, row.tool_calls) == (
        "ok",
        [{"id": "d1", "text": "text"}],
        [{"name": "find"}],
    )

    with pytest.raises(evalkit.InputError, match=r"input\.vars\.user: is missing"):
        evaluate(server, endpoint=None, http=http)
    server.reply = lambda request: {"data": {}}
    assert (
        "nothing at text: data.answer" in candidate(evaluate(server, [asked], endpoint=None, http=http)).error
    )


def test_a_bare_http_service_gets_the_request_and_returns_an_output_record(server):
    server.reply = lambda request: {"text": f"ok {request['body']['id']}", "cost": 0.5}
    row = candidate(evaluate(server, endpoint=None, http=server.url))
    assert (row.text, row.cost) == ("ok a", 0.5)


def test_a_variable_that_is_no_secret_is_part_of_the_system_and_may_be_said(server, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "created_at")
    monkeypatch.setenv("ADAPTER", "support-2024")
    server.reply = lambda request: completion(f"ok {request['body']['adapter']} created_at")
    run = evaluate(server, out="run", extra_body={"adapter": "${ADAPTER}"})
    assert (run.verdict.status, candidate(run).text) == ("pass", "ok support-2024 created_at")
    monkeypatch.setenv("ADAPTER", "support-2025")
    with pytest.raises(evalkit.InputError, match="changed in ADAPTER"):
        evaluate(server, out="run", extra_body={"adapter": "${ADAPTER}"})


def test_a_run_that_stops_during_its_reruns_is_invalid_whatever_the_allowance(server):
    server.reply = lambda request: completion() if len(server.requests) < 3 else (401, {}, {})
    sides = {"baseline": lambda request: "ok", "candidate": server.side("new")}
    parameters = {"cases": [case("a", "high"), case("b")], **sides, "gates": {"invalid_pairs": 3}}
    assert evalkit.evaluate(parameters, "run").verdict.status == "invalid"
    server.reply = lambda request: completion()
    assert evalkit.evaluate(parameters, "run").verdict.status == "pass"


@pytest.mark.parametrize(("finish", "calls"), [("abort", 2), ("TIMEOUT", 2), ("malformed_function_call", 1)])
def test_a_server_s_failure_is_retried_and_the_model_s_own_is_not(server, finish, calls):
    server.reply = lambda request: completion("ok", finish if len(server.requests) == 1 else "stop")
    evaluate(server)
    assert len(server.requests) == calls
