"""Rate limits and outages, on a real server and a simulated clock."""

import asyncio
import importlib
import random
import socket
from pathlib import Path

import pytest
from aiohttp import web
from limited_server import LimitedServer, per_minute, skipping_waits, token_bucket
from support import case, completion, gate_named

import evalkit

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def clock(monkeypatch):
    with skipping_waits() as now:
        monkeypatch.setattr("time.perf_counter", now)
        yield now


def evaluate(url, cases=30, **more):
    sides = {"baseline": {"endpoint": url, "model": "old"}, "candidate": {"endpoint": url, "model": "new"}}
    return evalkit.evaluate({"cases": [case(str(n)) for n in range(cases)], "confirm": False} | sides | more)


@pytest.mark.parametrize("header", ["retry-after-ms", pytest.param("none", marks=pytest.mark.slow)])
def test_it_finds_the_rate_of_a_token_bucket(clock, capsys, header):
    with LimitedServer(token_bucket(5, 5), header) as server:
        run = evaluate(server.url, cases=100)
    assert run.verdict.movement["preserved_pass"] == 100
    assert server.seconds <= 1.2 * 195 / 5
    assert sum(run.verdict.calls.values()) == len(server.requests) <= 1.3 * 200
    assert run.outputs.latency_ms.max() < 470
    assert "limits the rate of calls (HTTP 429). The run waits" in capsys.readouterr().err


def test_it_waits_out_a_limit_by_the_minute_and_says_so_under_redaction(clock, capsys):
    with LimitedServer(per_minute(25)) as server:
        run = evaluate(server.url, redact={"patterns": ["Question"]})
    assert run.verdict.status == "pass"
    assert 120 < server.seconds < 140
    assert capsys.readouterr().err.count("The run waits") > 4


def test_no_call_starts_while_the_server_has_asked_all_to_wait(clock):
    with LimitedServer(lambda now: max(30 - now, 0), "Retry-After") as server:
        assert evaluate(server.url, cases=10).verdict.status == "pass"
    assert [time for time in server.requests if 1 < time < 30] == []


@pytest.mark.slow
def test_the_judge_starts_at_the_rate_that_the_sides_found(clock):
    with LimitedServer(token_bucket(2, 2)) as server:
        judge = {"endpoint": server.url, "model": "judge"}
        run = evaluate(server.url, judge=judge, metrics=[{"name": "clarity", "rubric": "It is clear."}])
    assert run.verdict.status == "pass"
    judged = server.requests[-run.verdict.calls["judge"] :]
    assert judged[5] - judged[0] > 1


@pytest.mark.slow
def test_it_follows_a_limit_that_falls(clock):
    fast, slow = token_bucket(10, 5), token_bucket(2, 2)
    with LimitedServer(lambda now: fast(now) if now < 10 else slow(now)) as server:
        assert evaluate(server.url, cases=200).verdict.status == "pass"
    assert len(server.requests) <= 1.3 * 400


@pytest.mark.slow
def test_refusals_at_random_are_not_taken_for_a_limit(clock):
    dice = random.Random(0)
    with LimitedServer(lambda now: dice.random() < 0.2) as server:
        assert evaluate(server.url, cases=300).verdict.status == "pass"
    assert server.seconds < 1.4 * 600 * 0.3 / 16


@pytest.mark.slow
@pytest.mark.parametrize("broken", [["2"], ["0", "1"]])
def test_a_case_that_breaks_the_server_is_no_outage(clock, broken):
    class Breaking(LimitedServer):
        async def _answer(self, request):
            if (await request.json())["messages"][0]["content"].split()[-1] in broken:
                return web.Response(status=500)
            return await super()._answer(request)

    with Breaking(lambda now: 0, latency=0.001, trip=0.001) as server:
        began = clock()
        run = evaluate(server.url, cases=6, concurrency=6)
    assert gate_named(run, "invalid_pairs").cases == broken
    assert clock() - began < 25


@pytest.mark.slow
@pytest.mark.parametrize("status", [500, 503])
def test_it_waits_out_a_minute_of_errors(clock, capsys, status):
    with LimitedServer(lambda now: 0.5 < now < 60) as server:
        server.refusal = status
        assert evaluate(server.url, cases=12, concurrency=4).verdict.status == "pass"
    assert f"server does not answer (http_{status}). The run waits" in capsys.readouterr().err


def test_and_a_minute_in_which_the_server_is_gone(clock):
    async def restart():
        await server.stop()
        await asyncio.sleep(60)
        await server.start()

    def limit(now):
        if now > 1 and not restarts:
            restarts.append(asyncio.create_task(restart()))
        return 0

    restarts = []
    with LimitedServer(limit) as server:
        assert evaluate(server.url, concurrency=4).verdict.status == "pass"
    assert 60 < server.seconds < 75


@pytest.mark.slow
@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_never_recovers_ends_the_run(clock, status):
    with LimitedServer(lambda now: 1) as server:
        server.refusal = status
        run = evaluate(server.url, cases=100, concurrency=4)
    assert f"http_{status}" in gate_named(run, "invalid_pairs").detail
    assert run.verdict.status == "invalid"
    assert server.requests[-1] < 200


def test_a_wrong_address_is_not_waited_for(clock):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        began = clock()
        run = evaluate(f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert "unreachable" in gate_named(run, "invalid_pairs").detail
    assert clock() - began < 1


@pytest.mark.slow
@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_function_s_rate_limit_error_slows_the_calls_too(server, sdk):
    message = {"type": "message", "content": [{"type": "text", "text": "ok"}]}
    refusal = 429, {"error": {"message": "slow down"}}, {"retry-after-ms": "20"}
    server.reply = lambda request: refusal if len(server.requests) <= 12 else completion() | message
    settings = {"base_url": server.url, "api_key": "none", "max_retries": 0}
    library = importlib.import_module(sdk)
    client = library.OpenAI(**settings) if sdk == "openai" else library.Anthropic(**settings)
    create = client.chat.completions.create if sdk == "openai" else client.messages.create

    def answer(request):
        return create(model="new", max_tokens=9, messages=request.messages) and "ok"

    run = evaluate(server.url, cases=8, candidate=answer, baseline=lambda request: "ok")
    assert run.verdict.status == "pass"
    assert run.verdict.calls["candidate"] == len(server.requests) == 20


@pytest.mark.slow
def test_functions_share_a_limit_and_their_other_errors_are_not_retried(clock):
    class RateLimitError(Exception):
        status_code = 429

    bucket, began = token_bucket(2, 2), clock()

    async def answer(request):
        if bucket(clock() - began):
            raise RateLimitError
        if request.id == "7":
            raise ValueError
        return "ok"

    sides = {"baseline": answer, "candidate": answer, "allow_self_comparison": True}
    run = evaluate("", cases=60, **sides)
    assert gate_named(run, "invalid_pairs").cases == ["7"]
    assert sum(run.verdict.calls.values()) <= 1.3 * 120


@pytest.mark.slow
def test_so_does_a_function_in_its_own_process():
    Path("limited.py").write_text(
        "class RateLimitError(Exception): ...\n"
        "calls = []\n"
        "def answer(request):\n"
        "    calls.append(1)\n"
        "    if len(calls) < 3:\n"
        "        raise RateLimitError\n"
        "    return 'ok'\n"
    )
    candidate = {"python": "limited:answer", "isolate": True}
    run = evaluate("", cases=1, baseline=lambda request: "ok", candidate=candidate)
    assert (run.verdict.status, run.verdict.calls["candidate"]) == ("pass", 3)
