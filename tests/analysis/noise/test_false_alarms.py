import random
from statistics import fmean

import pytest
from support import case, recorded

import evalkit
from evalkit.analysis.noise.true_rates import RATES
from evalkit.workflows.noise import measure_noise

pytestmark = pytest.mark.usefixtures("project")


def studied(patterns, risk="high", **parameters):
    cases = [case(f"c{number}", risk) for number in range(len(patterns))]
    baseline = recorded({one["id"]: letters for one, letters in zip(cases, patterns, strict=True)})
    return measure_noise({"cases": cases, "baseline": baseline, **parameters})


def test_a_deterministic_system_is_not_stopped_and_costs_what_a_real_release_does():
    async def steady(request):
        return "ok"

    cases = [case(f"c{number}", "high" if number < 10 else "low") for number in range(50)]
    parameters = {"cases": cases, "baseline": steady, "candidate": steady, "remember": False}
    alarms = measure_noise(parameters).false_alarms(20)
    assert alarms.statuses == {"pass": 20}
    assert alarms.textbook_blocks == 0
    assert min(alarms.calls) == sum(evalkit.evaluate(parameters).verdict.calls.values())


def test_the_simulation_agrees_with_real_releases():
    dice = random.Random(0)

    async def flaky(request):
        return "ok" if dice.random() < 0.7 else "no"

    # So small a budget leaves cases unsettled, which makes alarms common enough to compare.
    parameters = {"cases": [case(f"c{n}", "high") for n in range(4)], "rerun_budget": 12, "concurrency": 1}
    parameters |= {"baseline": flaky, "candidate": flaky, "allow_self_comparison": True, "remember": False}
    alarms = measure_noise(parameters, repeats=40).false_alarms(300)
    real = [evalkit.evaluate(parameters).verdict for _ in range(60)]
    assert 0.1 < alarms.share("pass") < 0.9
    assert alarms.share("pass") == pytest.approx(fmean(v.status == "pass" for v in real), abs=0.15)
    assert fmean(alarms.calls) == pytest.approx(fmean(sum(v.calls.values()) for v in real), rel=0.1)
    assert alarms.textbook_blocks / 300 == pytest.approx(1 - (1 - 0.7 * 0.3) ** 4, abs=0.1)


def test_without_reruns_the_gates_block_as_the_textbook_does():
    patterns = ["PPPFPP"] * 10
    plain, confirmed = (studied(patterns, confirm=confirm).false_alarms(60) for confirm in (False, True))
    assert plain.statuses["block"] == plain.textbook_blocks > 30
    assert set(plain.calls) == {20}
    assert confirmed.statuses["block"] < 10
    assert fmean(confirmed.calls) > 20


def test_a_case_that_never_failed_is_doubted_only_among_flaky_ones():
    def chance_to_fail(patterns):
        rates = studied(patterns).true_rates
        return 1 - rates.chances[0] @ RATES

    assert chance_to_fail(["PPPP"] * 60 + ["FFFF"] * 40) < 0.002
    # These are the counts to expect if every case fails one time in ten.
    assert chance_to_fail(["PPPP"] * 66 + ["PPPF"] * 29 + ["PPFF"] * 5) == pytest.approx(0.1, abs=0.03)


def test_every_gate_takes_part_except_the_improvement_floor():
    dice = random.Random(0)
    rows = [
        {"caseId": f"c{number}", "trial": trial, "text": "ok", "latencyMs": dice.uniform(100, 200)}
        for number in range(10)
        for trial in range(6)
    ]
    cases, gates = [case(f"c{n}", "low") for n in range(10)], {"max_latency_increase": 0, "min_fixed": 3}
    alarms = measure_noise({"cases": cases, "baseline": {"recorded": rows}, "gates": gates}).false_alarms(100)
    assert {name for name, _ in alarms.gates} == {"latency"}
    assert 0 < alarms.share("block", "review") < 0.1


def test_the_same_study_gives_the_same_figures():
    study = studied(["PPF", "PPP", "FPF"])
    assert study.false_alarms(20) == study.false_alarms(20)


def test_a_system_that_reports_its_tool_calls_is_not_taken_for_one_that_hides_them():
    async def agent(request):
        return {"text": "ok", "toolCalls": ["search"]}

    cases = [case("a", "high", expectations={"forbiddenToolNames": ["refund"]})]
    assert measure_noise({"cases": cases, "baseline": agent}).false_alarms(5).share("invalid") == 0
