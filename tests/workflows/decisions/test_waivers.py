"""What outranks a waiver, and what is said of a verdict that rests on one."""

import shutil
from pathlib import Path

import pytest
from decided_runs import HIGH, said, stored
from support import REPOSITORY, case, command, gate_named, recorded, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    ("risk", "gate"), [("high", HIGH), ("medium", "medium_risk_regressions"), ("low", "pass_rate")]
)
@pytest.mark.parametrize("objection", [{"kind": "regression"}, {"kind": "grader-wrong", "grade": "fail"}])
def test_a_later_objection_outranks_a_gates_waiver(risk, gate, objection):
    run = stored(risk, **dict.fromkeys("abcdefgh", "F"))
    run.decide(*(said("accepted", gate=failing.name) for failing in run.verdict.reasons))
    run.decide(said("read", "a", "Bo"))
    assert run.verdict.status == "pass"
    run.decide(said(case_id="a", by="Bo", **objection))
    assert run.verdict.status == gate_named(run, gate).status == "block"
    # Whoever waives it again does so knowing of the objection.
    run.decide(*(said("accepted", gate=failing.name) for failing in run.verdict.reasons))
    assert run.verdict.status == "pass"


def test_an_objection_blocks_even_where_the_waived_gate_only_asked_for_a_review():
    sides = {"baseline": recorded({"x": "P"}), "candidate": recorded({"x": "P"})}
    run = evalkit.evaluate({"cases": [case("x", "low")], **sides, "gates": {"max_cost_per_case": 1}})
    assert gate_named(run, "cost").status == "review"
    run.decide(said("accepted", gate="cost"), said("regression", "x", "Bo"))
    assert gate_named(run, "cost").status == "block"


def test_an_objection_to_a_case_that_the_gate_does_not_name_leaves_its_waiver():
    sides = recorded({"x": "P", "minor": "P"}), recorded({"x": "F", "minor": "P"})
    cases = [case("x", "high"), case("minor", "low")]
    run = evalkit.evaluate({"cases": cases, "baseline": sides[0], "candidate": sides[1]})
    run.decide(said("accepted", gate=HIGH), said("regression", "minor", "Bo"))
    assert gate_named(run, HIGH).waived


def test_every_headline_names_those_whom_a_pass_rests_on():
    run = stored(x="F", y="F", z="F")
    run.decide(said("accepted", "x"), said("grader-wrong", "y", "Bo"), said("read", "steady", "Cy"))
    assert "rests on" not in repr(run.verdict)
    done = command("decide", "run", "--gate", HIGH, "--as", "accepted", "--by", "ann", "--note", "Known")
    waivers = "Ann waived 1 case and the gate high_risk_regressions; Bo regraded 1 case"
    headlines = [
        done.stdout.splitlines()[1],
        Path("run/summary.md").read_text().splitlines()[0],
        Path("run/junit.xml").read_text(),
        repr(evalkit.load_run("run").verdict),
        command("promote", "run", "--by", "Di", "--reason", "Due").stdout.splitlines()[0],
    ]
    for headline in headlines:
        assert f"The pass rests on waivers: {waivers}" in headline
        assert "Every gate holds" not in headline
    assert waivers in command("history", "run").stdout


def test_reading_or_a_withdrawn_waiver_is_not_what_a_pass_rests_on():
    run = stored(x="P")
    run.decide(said("read", "steady"), said("accepted", "x"), said("withdrawn", "x"))
    assert repr(run.verdict) == "Verdict(pass)"
    assert "Every gate holds" in Path("run/summary.md").read_text()


def test_a_name_in_the_headline_stays_text():
    stored(x="F").decide(said("accepted", "x", "<b>@all</b> `x`\n# [a](b)"))
    headline = Path("run/summary.md").read_text().splitlines()[0]
    assert headline.endswith("waived 1 case")
    assert not any(markup in headline for markup in ("<b>", "@all", " `x`", " [a]"))


def test_a_pass_that_an_earlier_release_stored_names_its_waivers_too():
    shutil.copytree(REPOSITORY / "tests/fixtures/run-format-1", "run")
    run = evalkit.load_run("run")
    waivers = "reviewer waived the gate medium_risk_regressions; reviewer regraded 1 case"
    assert repr(run.verdict) == f"Verdict(pass; The pass rests on waivers: {waivers})"
    assert waivers in command("history", "run").stdout


NOISY_SYSTEMS = """
import shutil
from pathlib import Path

def answer(side, request):
    calls = Path(f"calls-{side}-{request.id}")
    calls.write_text(calls.read_text() + "." if calls.exists() else ".")
    if request.id.startswith("noisy"):
        return "ok" if len(calls.read_text()) % 2 == (side == "old") else "no"
    return "no" if side == "new" and request.id.startswith("broken") else "ok"

def old(request):
    return answer("old", request)

def new(request):
    return answer("new", request)
"""


def test_reruns_are_owed_once_only_unsettled_cases_are_left_and_the_command_makes_them():
    Path("systems.py").write_text(NOISY_SYSTEMS)
    broken, noisy = [f"broken-{n}" for n in range(12)], [f"noisy-{n}" for n in range(4)]
    cases = [case(name, "low") for name in broken] + [case(name) for name in [*noisy, *"abcdefgh"]]
    sides = {"baseline": {"python": "systems:old"}, "candidate": {"python": "systems:new"}}
    assert command("gate", write_parameters(cases=cases, **sides), "--out", "run").returncode == 1
    run = evalkit.load_run("run")
    run.decide(said("accepted", broken[0]), said("read", noisy[0]))
    assert "Re-runs" not in repr(run.verdict)

    run.decide(*(said("accepted", name) for name in broken))
    rerun = "evalkit gate parameters/release.yaml --out run --reuse"
    done = command("decide", "run", "--case", "a", "--as", "read", "--by", "Ann", "--note", "Fine")
    for screen in (
        done.stdout,
        repr(run.verdict),
        *(Path("run", name).read_text() for name in ("summary.md", "junit.xml")),
    ):
        assert f"Re-runs are owed, since the block stopped them. Run `{rerun}`" in screen
        assert "should not ship" not in screen

    # No re-run lifts a block that rests on people's objections.
    run.decide(*(said("regression", name) for name in noisy[1:]))
    assert (run.verdict.status, run.verdict.rerun_command) == ("block", "")
    run.decide(*(said("withdrawn", name) for name in noisy[1:]))

    assert command(*rerun.split()[1:]).returncode == 0
    assert evalkit.load_run("run").verdict.movement["flaky"] == 4


def test_accepting_every_case_leaves_the_budget_in_force():
    sides = [
        {"recorded": [{"caseId": "a", "text": text, "cost": cost}]} for text, cost in (("ok", 1), ("no", 5))
    ]
    gates = {"max_cost_increase": 0.2}
    run = evalkit.evaluate(cases=[case("a")], baseline=sides[0], candidate=sides[1], gates=gates)
    run.decide(said("accepted", "a"))
    assert [(gate.name, gate.status) for gate in run.verdict.reasons] == [("cost", "review")]
