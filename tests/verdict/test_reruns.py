from itertools import cycle
from pathlib import Path

import pytest
from support import case, gate_named, recorded, scripted

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def evaluate(risks, baseline, candidate, out=None, reuse=False, **parameters):
    cases = [case(name, risk) for name, risk in risks.items()] + [case(f"steady-{n}") for n in range(5)]
    parameters = {"cases": cases, "baseline": baseline, "candidate": candidate, "concurrency": 1} | parameters
    return evalkit.evaluate(parameters, out, reuse=reuse)


@pytest.mark.parametrize(
    ("baseline", "candidate", "movement", "status", "evidence"),
    [
        ("P", "P", "preserved_pass", "pass", "baseline 1 of 1, candidate 6 of 6"),
        ("P", "F", "regressed", "block", "baseline 4 of 4, candidate 0 of 3"),
        ("P", "PPP|FP", "regressed", "block", None),
        ("P", "F|P", "suspect", "review", "baseline 150 of 150, candidate 21 of 22"),
        ("PF", "FP", "flaky", "pass", None),
        ("F|P", "F", "regressed", "block", None),
        ("PF|P", "F", "regressed", "block", None),
        ("F", "F", "still_failing", "pass", "baseline 0 of 2, candidate 0 of 1"),
        ("P", "F|E", "incomparable", "invalid", None),
    ],
)
def test_a_high_risk_case_is_run_until_it_is_settled(baseline, candidate, movement, status, evidence):
    # A baseline that fails its only high-risk case would need review for that.
    risks = {"x": "high", "held": "high"} if baseline == "F" else {"x": "high"}
    run = evaluate(risks, scripted(x=baseline), scripted(x=candidate))
    result = run.results.iloc[0]
    assert (result.movement, run.verdict.status) == (movement, status)
    assert evidence in (None, result.evidence)
    assert result.confirmed == (movement == "regressed")


def test_means_use_first_trials_only():
    run = evaluate({"x": "high"}, scripted(), scripted(x="P|F"))
    assert run.verdict.movement["regressed"] == 1
    assert run.verdict.metrics["pass_rate"].candidate == 1


def test_flaky_medium_risk_cases_do_not_use_up_the_budget():
    risks = dict.fromkeys("abcd", "medium")
    systems = [scripted(**dict.fromkeys("abcd", script)) for script in ("PF", "FP", "PF", "FP")]
    assert evaluate(risks, *systems[:2]).verdict.status == "pass"
    assert evaluate(risks, *systems[2:], confirm=False).verdict.status == "block"


@pytest.mark.parametrize(("candidate", "movement"), [("F", "regressed"), ("F|P", "suspect")])
def test_the_budget_caps_the_calls_and_clears_nothing(candidate, movement):
    run = evaluate({"x": "high"}, scripted(), scripted(x=candidate), rerun_budget=3)
    assert run.verdict.reruns == 3
    assert (run.results.movement[0], run.results.confirmed[0]) == (movement, False)


def test_reruns_stop_once_the_verdict_is_certain_unless_all_are_wanted():
    broken = {f"c{n}": "F" for n in range(30)}
    risks = dict.fromkeys(broken, "medium")
    assert evaluate(risks, scripted(), scripted(**broken)).verdict.reruns == 0
    assert evaluate(risks, scripted(), scripted(**broken), confirm="all").results.confirmed.sum() == 30

    run = evaluate({"x": "high", "y": "high"}, scripted(), scripted(x="F", y="F|P"))
    assert run.results.confirmed.tolist()[:2] == [True, False]
    assert run.verdict.reruns <= 16


def test_reruns_are_stored_and_resumed_and_a_second_gate_cannot_clear_a_suspect():
    sides = scripted(), scripted(x="FPPE|P")
    assert evaluate({"x": "high"}, *sides, "run").verdict.status == "invalid"
    resumed = evaluate({"x": "high"}, *sides, "run")
    assert resumed.results.evidence[0] == "baseline 150 of 150, candidate 17 of 18"
    assert resumed.verdict.calls["candidate"] == 5 + 19
    again = evaluate({"x": "high"}, *sides, "run", reuse=True)
    assert (again.verdict.status, again.verdict.calls) == ("review", resumed.verdict.calls)


@pytest.mark.parametrize(
    ("baseline", "candidate", "movement"),
    [("P", "F", "regressed"), ("P", "F|P", "suspect"), ("P" * 20, "PF", "regressed"), ("PF", "FP", "flaky")],
)
def test_with_a_recorded_baseline_only_the_candidate_is_rerun(baseline, candidate, movement):
    stored = recorded({"x": baseline} | {f"steady-{n}": "P" for n in range(5)})
    run = evaluate({"x": "high"}, stored, scripted(x=candidate))
    assert run.results.movement[0] == movement
    assert run.verdict.calls["baseline"] == 0 < run.verdict.reruns


@pytest.mark.parametrize("gates", [{"min_fixed": 1}, {"must_fix": ["x"]}])
@pytest.mark.parametrize(("baseline", "candidate", "status"), [("F", "P", "pass"), ("F", "P|F", "block")])
def test_an_improvement_floor_is_not_met_by_a_lucky_flip(gates, baseline, candidate, status):
    run = evaluate({"x": "low"}, scripted(x=baseline), scripted(x=candidate), gates=gates)
    assert gate_named(run, "improvement_floor").status == status


def test_a_fix_that_the_budget_left_unproven_needs_review():
    run = evaluate({"x": "low"}, scripted(x="F"), scripted(), gates={"min_fixed": 1}, rerun_budget=2)
    assert gate_named(run, "improvement_floor").status == "review"


@pytest.mark.parametrize(("scores", "status"), [([0.2, 0.25], "review"), ([0.2, *[0.9, 0.85] * 4], "pass")])
def test_a_score_that_fell_on_a_metric_only_high_risk_case_is_rerun(scores, status):
    def system(values):
        stream = cycle(values)
        return lambda request: {"text": "", "scores": {"quality": next(stream) if request.id == "x" else 0.9}}

    cases = [case("x", "high", expectations={}), *(case(name, expectations={}) for name in "abcde")]
    run = evalkit.evaluate({"cases": cases, "baseline": system([0.9, 0.85]), "candidate": system(scores)})
    assert run.verdict.status == status
    assert run.verdict.reruns >= 2


def test_a_stored_noise_run_sets_the_band_only_for_the_same_baseline():
    def rated(request, shift=0.0):
        return {
            "text": "ok",
            "scores": {"quality": 0.5 + shift + int(request.trial_id[:4], 16) / 0xFFFF / 10},
        }

    risks = {f"c{n}": "low" for n in range(20)}
    evaluate(risks, rated, rated, "noise", repeats=2)
    run = evaluate(risks, rated, {"python": rated, "arguments": {"shift": -0.2}}, noise="noise")
    assert run.verdict.metrics["quality"].noise_source == "noise run"
    assert 0.01 < run.verdict.metrics["quality"].noise < 0.03
    assert gate_named(run, "metric:quality").status == "block"

    other = evaluate(risks, {"python": rated, "arguments": {"shift": 0.1}}, rated, noise="noise")
    assert "was not used, because its baseline is another" in Path(other.path, "summary.md").read_text()
    assert "paired test" in gate_named(other, "metric:quality").detail


def test_high_risk_cases_are_probed_even_under_a_block_that_a_person_may_waive():
    broken = {f"c{n}": "F" for n in range(10)}
    risks = {"x": "high", "y": "medium"} | dict.fromkeys(broken, "low")
    sides = scripted(y="PF"), scripted(x="PP|FP", y="FP", **broken)
    run = evaluate(risks, *sides, "run", gates={"medium_risk_regressions": 0})
    assert run.results.movement.tolist()[:2] == ["regressed", "regressed"]
    assert run.results.confirmed.tolist()[:2] == [True, False]

    run.decide({"gate": "pass_rate", "decision": "accepted", "by": "me", "note": "known"})
    run.decide({"case_id": "x", "decision": "accepted", "by": "me", "note": "known"})
    resumed = evaluate(risks, *sides, "run", reuse=True, gates={"medium_risk_regressions": 0})
    assert resumed.results.movement.tolist()[:2] == ["regressed", "flaky"]
    assert gate_named(resumed, "pass_rate").waived


def test_gating_again_after_a_decision_calls_nothing_more():
    sides = scripted(), scripted(x="F")
    run = evaluate({"x": "high", "y": "high"}, *sides, "run")
    run.decide({"case_id": "x", "decision": "accepted", "by": "me", "note": "known"})
    again = evaluate({"x": "high", "y": "high"}, *sides, "run", reuse=True)
    assert (again.verdict.status, again.verdict.calls) == ("pass", run.verdict.calls)
