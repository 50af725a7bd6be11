import random

import pytest
from support import case, gate_named

import evalkit

pytestmark = pytest.mark.usefixtures("project")
GATE = "metric:ttft_ms"


def evaluate(before, after, out=None, **settings):
    def side(timings):
        rows = [{"caseId": str(n), "text": "ok", "ttftMs": ms} for n, ms in enumerate(timings)]
        return {"recorded": rows}

    cases = [case(str(n)) for n in range(len(before))]
    return evalkit.evaluate(
        {"cases": cases, "baseline": side(before), "candidate": side(after), **settings}, out
    )


def timings(seed, median=400):
    dice = random.Random(seed)
    return [median * dice.lognormvariate(0, 0.5) for _ in range(60)]


def test_it_is_shown_and_stored_but_not_gated_until_it_is_listed():
    run = evaluate([100] * 12, [900] * 12, "run")
    assert run.verdict.status == "pass"
    assert (run.verdict.metrics["ttft_ms"].baseline, run.verdict.metrics["ttft_ms"].candidate) == (100, 900)
    assert set(evalkit.load_run("run").results.candidate_ttft_ms) == {900}


def test_noise_passes_and_a_real_rise_does_not():
    def statuses(median):
        runs = (evaluate(timings(n), timings(-n, median), metrics=["ttft_ms"]) for n in range(1, 6))
        return {run.verdict.status for run in runs}

    assert (statuses(400), statuses(1200)) == ({"pass"}, {"block"})


@pytest.mark.parametrize(
    ("before", "after", "settings", "status"),
    [
        (100, 119, {}, "pass"),
        (100, 130, {}, "block"),
        (2, 15, {}, "pass"),
        (100, 150, {"margin": 50}, "pass"),
        (100, 110, {"margin": 5}, "block"),
        (900, 900, {"threshold": 800}, "block"),
        (None, 700, {"threshold": 800, "gated": False}, "pass"),
        (None, 100, {}, "review"),
        (100, None, {}, "review"),
        (None, None, {}, "review"),
    ],
)
def test_margin_threshold_and_missing_timings(before, after, settings, status):
    run = evaluate([before] * 12, [after] * 12, metrics=[{"name": "ttft_ms", **settings}])
    assert gate_named(run, GATE).status == status
    assert ("stream: true" in gate_named(run, GATE).detail) == (status == "review")


def test_a_score_of_that_name_is_still_a_score():
    def side(score):
        return {
            "recorded": [{"caseId": str(n), "text": "ok", "scores": {"ttft_ms": score}} for n in range(12)]
        }

    cases = [case(str(n)) for n in range(12)]
    run = evalkit.evaluate(cases=cases, baseline=side(100), candidate=side(110), metrics=["ttft_ms"])
    assert gate_named(run, GATE).status == "block"
