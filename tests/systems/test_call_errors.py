import subprocess
from pathlib import Path

import pytest
from support import BIN, MockServer, case, completion, gate_named, verdict_in, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}


def evaluate(candidate, cases=1):
    cases = [case(str(n)) for n in range(cases)]
    return evalkit.evaluate(cases=cases, baseline=lambda _: "ok", candidate=candidate, confirm=False)


@pytest.mark.parametrize("error", [{"code": 429}, {"code": "502"}, {"type": "overloaded_error"}])
def test_a_server_s_failure_under_http_200_is_retried(server, error):
    server.reply = lambda request: completion() if len(server.requests) > 1 else {"error": error}
    assert evaluate(server.side("new")).verdict.status == "pass"
    assert len(server.requests) == 2


def test_a_service_s_own_error_code_is_not(server):
    server.reply = lambda request: {"error": {"code": 404, "message": "no such order"}}
    assert "no such order" in gate_named(evaluate({"http": server.url}), "invalid_pairs").detail
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        (402, {"error": {"message": "Insufficient credits"}}, {}),
        {"error": {"code": 402, "message": "Insufficient credits"}},
        (400, {"error": {"message": "Your credit balance is too low to access the Anthropic API."}}, {}),
        (429, [{"error": {"code": 429, "details": [DAILY]}}], {}),
        (429, {"error": {"details": [{"retryDelay": "7200s"}]}}, {}),
    ],
)
def test_a_spent_quota_stops_the_run_at_once(server, reply):
    server.reply = lambda request: reply
    run = evaluate(server.side("new"), cases=60)
    assert run.verdict.status == "invalid"
    assert "the quota is spent" in gate_named(run, "invalid_pairs").detail
    assert len(server.requests) <= 16


@pytest.mark.parametrize("isolate", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_so_does_one_that_a_function_raises(isolate):
    Path("out_of_credit.py").write_text(
        "class RateLimitError(Exception): ...\n"
        "def answer(request):\n"
        "    raise RuntimeError('the agent failed') from RateLimitError('insufficient_quota')\n"
    )
    run = evaluate({"python": "out_of_credit:answer", "isolate": isolate, "serial": True}, cases=60)
    assert "quota: RuntimeError: the agent failed" in gate_named(run, "invalid_pairs").detail
    assert run.verdict.calls["candidate"] == 1


def test_a_proxy_may_be_named_without_a_scheme(monkeypatch):
    # The name is never looked up: all goes to the proxy.
    for name in ("no_proxy", "NO_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    with MockServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy.server_port}")
        address = f"http://models.invalid:{proxy.server_port}/v1"
        assert evaluate({"endpoint": address}).verdict.status == "pass"
    assert proxy.requests[0]["path"] == f"{address}/chat/completions"


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["-Sn", "-n"])
def test_a_hundred_commands_at_once_work_with_256_open_files(limit):
    Path("answer.sh").write_text("""sleep 0.3; echo '{"text": "ok"}'""")
    sides = {side: {"command": f"sh answer.sh {side}"} for side in ("baseline", "candidate")}
    write_parameters("p.yaml", cases=[case(str(n)) for n in range(50)], concurrency=100, **sides)
    subprocess.run(["sh", "-c", f'ulimit {limit} 256; "$0" gate p.yaml --out run', BIN / "evalkit"])
    assert verdict_in("run")["movement"]["preserved_pass"] == 50
