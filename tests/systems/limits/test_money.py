import json
import random
import re
import socket
import time
from pathlib import Path

import pytest
from support import case, completion, recorded, verdict_in, write_parameters

import evalkit
from evalkit.cli import main
from evalkit.systems.http_client import HttpClient

pytestmark = pytest.mark.usefixtures("project")
# The server's replies have ten tokens in, so each costs 1.
PRICES = {"input": 1e5, "output": 0}
CASES = [case(str(n)) for n in range(10)]


def release(server, **more):
    sides = {"baseline": server.side("old", prices=PRICES), "candidate": server.side("new", prices=PRICES)}
    return {"cases": CASES, "confirm": False, **sides, **more}


def judged(server):
    verdict = json.dumps({"reason": "It is clear.", "score": 5})
    server.reply = lambda request: completion(verdict if request["body"]["model"] == "judge" else "ok")
    metrics = [{"name": "clarity", "rubric": "It is clear."}]
    return {"judge": server.side("judge", prices={"input": 5e4, "output": 0}), "metrics": metrics}


def test_reports_give_the_total_with_the_judge(server, capsys):
    main(["gate", write_parameters(**release(server, **judged(server))), "--out", "run"])
    assert verdict_in("run")["spend"] == {"baseline": 10, "candidate": 10, "judge": 5}
    total = "Total cost $25.00 (baseline $10.00, candidate $10.00, judge $5.00)"
    assert total in capsys.readouterr().out
    assert total in Path("run/summary.md").read_text()


def test_recorded_outputs_cost_nothing_and_unknown_costs_are_counted(server, capsys):
    baseline = {"recorded": [{"caseId": one["id"], "text": "ok", "cost": 9} for one in CASES]}
    server.reply = lambda request: completion() | ({"usage": None} if "Question 3" in str(request) else {})
    main(["gate", write_parameters(**release(server, baseline=baseline))])
    assert "Total cost $9.00 (candidate $9.00), without 1 answer of unknown cost" in capsys.readouterr().out


@pytest.mark.parametrize("most", [7.5, 22])
def test_max_spend_stops_the_sides_or_the_judge_and_the_run_resumes(server, most):
    parameters = release(server, **judged(server), gates={"invalid_pairs": 10})
    for _ in range(2):
        stopped = evalkit.evaluate(parameters, "run", max_spend=most).verdict
        assert stopped.status == "invalid"
        assert "`max_spend`" in stopped.reasons[0].detail
        assert most - 1 <= sum(stopped.spend.values()) <= most
    finished = evalkit.evaluate(parameters, "run", max_spend=25).verdict
    assert (finished.status, sum(finished.spend.values()), len(server.requests)) == ("pass", 25, 30)


@pytest.mark.parametrize("slow_side", ["baseline", "candidate"])
def test_a_quick_side_leaves_money_for_the_first_call_of_a_slow_one(slow_side):
    def slow_and_expensive(request):
        time.sleep(0.3)
        return {"text": "ok", "cost": 4}

    sides = dict.fromkeys(["baseline", "candidate"], lambda request: {"text": "ok", "cost": 1})
    run = evalkit.evaluate(cases=CASES, **sides | {slow_side: slow_and_expensive}, max_spend=7.5)
    assert 4 < sum(run.verdict.spend.values()) <= 7.5


def test_a_run_that_is_stopped_in_its_reruns_is_invalid(server):
    parameters = release(server, cases=[case("a", "high")], confirm=True)
    assert evalkit.evaluate(parameters, "run", max_spend=3).verdict.status == "invalid"
    assert evalkit.evaluate(parameters, "run").verdict.status == "pass"


@pytest.mark.parametrize("seed", range(3))
def test_uneven_costs_pass_the_limit_by_less_than_a_call(seed):
    dice = random.Random(seed)
    sides = {
        "baseline": recorded({str(n): "P" for n in range(200)}),
        "candidate": lambda request: {"text": "ok", "cost": dice.random() ** 3},
    }
    run = evalkit.evaluate(cases=[case(str(n)) for n in range(200)], **sides, concurrency=64, max_spend=10)
    assert 9 < run.verdict.spend["candidate"] < 11


def test_max_spend_is_refused_without_prices(server):
    parameters = release(
        server, candidate=server.side("new"), **judged(server) | {"judge": lambda request: ""}
    )
    with pytest.raises(
        evalkit.InputError, match=r"(?s)max_spend: the candidate's prices.*the judge's prices"
    ):
        evalkit.evaluate(parameters, max_spend=5)
    assert server.requests == []


def test_and_after_one_call_to_a_function_that_reports_no_cost(server):
    verdict = evalkit.evaluate(release(server, candidate=lambda request: "ok"), max_spend=50).verdict
    assert (verdict.status, verdict.calls["candidate"]) == ("invalid", 1)
    assert "the candidate's reply has no cost" in verdict.reasons[0].detail


@pytest.mark.slow
def test_a_sweep_has_one_budget(server):
    candidates = {name: server.side(name, prices=PRICES) for name in "abc"}
    evalkit.sweep(release(server), candidates, max_spend=25)
    assert len(server.requests) == 25


def estimated(parameters, capsys):
    assert main(["gate", write_parameters(**parameters), "--dry-run"]) == 0
    printed = capsys.readouterr().out
    found = re.search(r"Estimated cost: \$([\d.,]+) for the first trials, and \$([\d.,]+) if", printed)
    return found and [float(cost.replace(",", "")) for cost in found.groups()], printed


def test_a_dry_run_estimates_the_cost_from_what_is_sent(server, capsys):
    prices = {"input": 1000, "output": 2000}
    candidate = server.side("new", prices=prices, system_prompt="word " * 800, sampling={"max_tokens": 50})
    parameters = release(server, **judged(server), baseline=server.side("old"), candidate=candidate)
    (first, most), printed = estimated(parameters, capsys)
    assert first == pytest.approx(10 * (1000 * 1000 + 50 * 2000) / 1e6, rel=0.02)
    assert most > first
    assert "Left out for lack of `prices`: baseline." in printed
    assert server.requests == []


def test_a_provider_s_own_address_has_its_list_prices_offline(server, capsys, monkeypatch):
    def offline(*arguments, **named):
        raise AssertionError("it went online")

    monkeypatch.setattr(socket, "getaddrinfo", offline)
    monkeypatch.setattr(socket.socket, "connect", offline)
    monkeypatch.setattr(HttpClient, "request", offline)
    for address, is_priced in (("https://api.openai.com/v1", True), ("https://models.invalid/v1", False)):
        old, new = ({"endpoint": address, "model": model} for model in ("gpt-4o-mini", "gpt-4o"))
        found, _ = estimated(release(server, baseline=old, candidate=new), capsys)
        # Ten answers of 300 tokens from each, at 0.6 and 10 dollars a million.
        assert (found[0] == pytest.approx(0.032, rel=0.02)) if is_priced else found is None


def test_the_turns_of_a_conversation_that_was_stopped_still_count(server):
    talk = {"id": "a", "input": {"script": ["One", "Two", "Three"]}, "requiredFacts": ["ok"]}
    parameters = release(server, cases=[talk], remember=False)
    for most in (4, 5, 30):
        verdict = evalkit.evaluate(parameters, "run", max_spend=most).verdict
        assert sum(verdict.spend.values()) == len(server.requests) <= most
    assert verdict.status == "pass"
