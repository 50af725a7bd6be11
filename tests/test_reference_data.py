"""Published figures that evalkit must reproduce from public data."""

import pytest
from support import command, verdict_in, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def sides(folder, baseline, candidate):
    recorded = [{"recorded": str(folder / f"{name}.jsonl")} for name in (baseline, candidate)]
    return {"cases": str(folder / "cases.jsonl"), "baseline": recorded[0], "candidate": recorded[1]}


def test_gpt_4_on_primes(reference_data):
    parameters = write_parameters(**sides(reference_data / "llmdrift/prime", "gpt-4-0314", "gpt-4-0613"))
    assert command("run", parameters, "--out", "run").returncode == 1
    verdict = verdict_in("run")
    rate = verdict["metrics"]["pass_rate"]
    assert (rate["baseline"], rate["candidate"]) == (0.840, 0.511)
    assert (verdict["movement"]["regressed"], verdict["movement"]["fixed"]) == (476, 147)
    tags = evalkit.load_run("run").slices().query("by == 'tag'").set_index("slice")
    assert tags[["baseline", "candidate"]].round(3).values.tolist() == [[0.976, 0.024], [0.704, 0.998]]
    assert tags.index.tolist() == ["prime", "composite"]
    assert tags.moved.all()


def test_gpt_4_on_leetcode(reference_data):
    verdict = evalkit.evaluate(
        sides(reference_data / "llmdrift/leetcode", "gpt-4-0314", "gpt-4-0613")
    ).verdict
    assert (verdict.metrics["pass_rate"].baseline, verdict.metrics["pass_rate"].candidate) == (0.52, 0.10)
    assert (verdict.status, verdict.movement["regressed"], verdict.movement["fixed"]) == ("block", 23, 2)


def test_required_tools_on_tau_bench(reference_data):
    run = evalkit.evaluate(
        sides(reference_data / "tau-bench", "gpt-4o", "gpt-4o") | {"allow_self_comparison": True}
    )
    assert (run.results.candidate_passes.sum(), run.results.candidate_trials.sum()) == (129, 200)
    assert run.verdict.metrics["reward"].candidate == pytest.approx(0.42)
    assert run.verdict.status == "pass"


def test_chain_of_thought_on_cruxeval(reference_data):
    rate = evalkit.evaluate(
        sides(reference_data / "cruxeval", "gpt-4-0613", "gpt-4-0613-cot")
    ).verdict.metrics["pass_rate"]
    assert (rate.baseline, rate.candidate) == pytest.approx((0.6870, 0.7711), abs=5e-5)
    assert 0 < rate.noise < rate.high - rate.delta
