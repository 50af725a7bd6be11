import pytest
from support import case, gate_named, scripted

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def suite(*risks):
    return [case(str(n), risks[n % len(risks)]) for n in range(200)]


def gate(cases, broken, **parameters):
    candidate = scripted(**dict.fromkeys(map(str, broken), "F"))
    return evalkit.evaluate(
        cases=cases, baseline=scripted(), candidate=candidate, fail_fast=True, **parameters
    )


@pytest.mark.parametrize("risks", [("high", "medium", "low"), ("medium",), ("low",)])
def test_it_stops_soon_when_half_of_the_cases_break(risks):
    run = gate(suite(*risks), range(0, 200, 2))
    assert run.verdict.status == "block"
    assert sum(run.verdict.calls.values()) <= 120
    assert "stopped the run after" in gate_named(run, "stopped_early").detail
    assert evalkit.load_run(run.path).verdict.status == "block"


def test_a_release_that_nothing_blocks_is_run_whole():
    run = gate(suite("high", "medium", "low"), [1])
    assert (run.verdict.status, run.verdict.compared) == ("pass", 200)
    assert not evalkit.load_run(run.path).manifest.stopped_at_block


def test_waiving_the_block_does_not_pass_the_cases_that_were_never_called():
    cases = [case("first", "high"), *suite("medium")]
    sides = {"baseline": scripted(), "candidate": scripted(first="F"), "fail_fast": True}
    run = evalkit.evaluate(cases=cases, out="run", **sides)
    assert run.verdict.compared == 8
    run.decide({"case_id": "first", "decision": "accepted", "by": "me", "note": "known"})
    assert run.verdict.status == "review"
    with pytest.raises(evalkit.InputError):
        run.decide({"gate": "stopped_early", "decision": "accepted", "by": "me", "note": "in a hurry"})
    resumed = evalkit.evaluate(cases=cases, out="run", reuse=True, **sides)
    assert (resumed.verdict.status, resumed.verdict.compared) == ("pass", 201)


def test_after_a_waiver_all_the_rest_is_called_at_once():
    cases, broken = suite("low")[:120], range(0, 120, 2)
    run = gate(cases, broken, out="run")
    run.decide({"gate": "pass_rate", "decision": "accepted", "by": "me", "note": "expected"})
    resumed = gate(cases, broken, out="run", reuse=True)
    assert (resumed.verdict.status, resumed.verdict.compared) == ("block", 120)


def test_cases_that_were_never_called_are_not_listed_counted_as_saved_or_promoted():
    cases = suite("high", "medium")[:30]
    gate(cases, [])
    run = gate(cases, range(30))
    summary = (run.path / "summary.md").read_text()
    assert "not called" not in summary and "trials of 8 cases from 1 earlier run" in summary
    with pytest.raises(evalkit.InputError, match="before it had called every case"):
        evalkit.promote(run.path, by="me", reason="in a hurry")
