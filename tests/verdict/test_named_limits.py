"""A least pass rate, and limits for a tag or suite."""

from pathlib import Path

import pytest
from support import case, commit_all, gate_named, recorded, scripted, write_lines, write_parameters

import evalkit
from evalkit.records.results import GateResult
from evalkit.verdict.gates.rerun_effect import rerun_can_change

pytestmark = pytest.mark.usefixtures("project")
BILLING = [case(f"b{n}", "low", tags=["billing"], suite="money") for n in range(4)]
OTHERS = [case(f"o{n}", "low") for n in range(16)]
CASES = BILLING + OTHERS
STRICT = {"tags": {"billing": {"min_pass_rate": 0.75, "regressions": 0}}}


def sides(before=None, after=None):
    steady = {row["id"]: "P" for row in CASES}
    return {"baseline": recorded(steady | (before or {})), "candidate": recorded(steady | (after or {}))}


def release(gates, before=None, after=None, cases=CASES):
    return evalkit.evaluate({"cases": cases, **sides(before, after), "gates": gates})


def reasons(run):
    return {gate.name: gate.status for gate in run.verdict.reasons}


@pytest.mark.parametrize(("floor", "expected"), [(0.9, {}), (0.91, {"min_pass_rate": "block"})])
def test_the_floor_holds_whatever_the_baseline_does(floor, expected):
    failing = {"o0": "F", "o1": "F"}
    assert reasons(release({"min_pass_rate": floor}, failing, failing | {"o2": "PP"})) == expected


@pytest.mark.parametrize(("floor", "status"), [(0.9, "pass"), (0.95, "review"), (1, "block")])
def test_an_error_counts_neither_as_a_pass_nor_as_a_failure(floor, status):
    run = release({"min_pass_rate": floor, "invalid_pairs": 1}, after={"o0": "E", "o1": "F"})
    assert gate_named(run, "min_pass_rate").status == status


def test_cases_that_nothing_can_fail_do_not_raise_the_rate():
    cases = BILLING + [row | {"expectations": {}} for row in OTHERS]
    gate = gate_named(release({"min_pass_rate": 0.9}, after={"b0": "F"}, cases=cases), "min_pass_rate")
    assert (gate.status, gate.cases) == ("block", ["b0"])
    assert "75% of 4 cases" in gate.detail


def test_each_limit_counts_only_its_own_cases():
    gates = STRICT | {"suites": {"money": {"regressions": 1}}}
    assert reasons(release(gates, after={"o0": "F"})) == {}
    assert reasons(release(gates, after={"b0": "F"})) == {"regressions:tag:billing": "block"}
    assert reasons(release(gates, after={"b0": "F", "b1": "F"})) == dict.fromkeys(
        ["min_pass_rate:tag:billing", "regressions:tag:billing", "regressions:suite:money"], "block"
    )


def test_a_case_that_is_not_cleared_gives_review():
    run = release(STRICT | {"invalid_pairs": 1}, after={"b0": "E"})
    assert reasons(run) == {"regressions:tag:billing": "review"}


@pytest.mark.parametrize("subject", [{"case_id": "b0"}, {"gate": "regressions:tag:billing"}])
def test_the_case_or_the_gate_can_be_waived(subject):
    run = release(STRICT, after={"b0": "F"})
    run.decide(evalkit.Decision(decision="accepted", by="Reviewer", note="Intended.", **subject))
    assert run.verdict.status == "pass"


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"tags": {"biling": {"regressions": 0}}}, "no case has the tag 'biling'; did you mean 'billing'"),
        ({"suites": {"billing": {"regressions": 0}}}, "no case has the suite 'billing'; choose from money"),
        ({"tags": {"billing": {}}}, "expected limits, such as"),
        ({"tags": {"billing": 0.9}}, "expected limits, such as"),
        ({"min_pass_rate": 90}, "min_pass_rate: expected a number <= 1"),
    ],
)
def test_faulty_limits_are_refused(gates, message):
    with pytest.raises(evalkit.InputError, match=message):
        release(gates)


def test_only_regression_limits_depend_on_reruns():
    assert rerun_can_change(GateResult("regressions:tag:billing", "review", ""))
    assert not rerun_can_change(GateResult("min_pass_rate:tag:billing", "block", ""))


UNTAGGED = [BILLING[0] | {"tags": []}, *CASES[1:]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gates": {}}, "regressions of the tag billing went from 0 to null"),
        ({"gates": {"tags": {"billing": {"min_pass_rate": 0.5, "regressions": 0}}}}, "from 0.75 to 0.5"),
        ({"cases": UNTAGGED}, "b0 left the tag billing"),
    ],
)
def test_easing_a_limit_after_capture_gives_review(changes, message):
    given = {"cases": CASES, "baseline": scripted(), "candidate": scripted(b0="F"), "gates": STRICT}
    assert evalkit.evaluate(given, "run").verdict.status == "block"
    assert message in gate_named(evalkit.evaluate(given | changes, "run", reuse=True), "gates_frozen").detail


@pytest.mark.slow
def test_a_pull_request_cannot_drop_a_limit_or_a_tag():
    write_lines("cases.jsonl", CASES)
    settings = {"cases": "cases.jsonl", **sides(after={"b0": "F", "b1": "F"})}
    write_parameters(**settings, gates=STRICT)
    commit_all()
    write_lines("cases.jsonl", UNTAGGED)
    run = evalkit.evaluate(write_parameters(**settings), gates_from="main")
    assert gate_named(run, "regressions:tag:billing").cases == ["b1"]
    assert "b0 left the tag billing" in gate_named(run, "cases_kept").detail


@pytest.mark.slow
def test_compare_applies_the_limits():
    for name, failed in (("old", ()), ("new", (0,))):
        rows = [f"c{n},{'billing' if n < 4 else 'other'},low,{name},{n not in failed}" for n in range(20)]
        Path(f"{name}.csv").write_text("\n".join(["id,tags,risk,output,pass", *rows]))
    run = evalkit.compare("old.csv", "new.csv", parameters={"gates": STRICT})
    assert reasons(run) == {"regressions:tag:billing": "block"}


def test_a_private_tag_is_hidden_in_what_is_published():
    given = {"cases": CASES, **sides(after={"b0": "F"}), "gates": STRICT, "redact": {"patterns": ["billing"]}}
    run = evalkit.evaluate(given)
    assert run.verdict.status == "block"
    assert [
        name
        for name in ("verdict.json", "summary.md", "junit.xml")
        if "billing" in (run.path / name).read_text()
    ] == []


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        # A flaky case with an unlucky start, which is enough to confirm it where two may regress.
        ("PPPPP|PF", "FFFF|PF", "pass"),
        # A case that now mostly fails, whose second trial would clear it at low risk.
        ("P", "FPP|F", "block"),
    ],
)
def test_a_tags_cases_are_tested_as_strictly_as_its_limit_needs(before, after, status):
    cases = [case(f"b{n}", "low", tags=["billing"]) for n in range(20)]
    gates = {"tags": {"billing": {"regressions": 0}}}
    run = evalkit.evaluate(
        cases=cases, baseline=scripted(b0=before), candidate=scripted(b0=after), gates=gates
    )
    assert gate_named(run, "regressions:tag:billing").status == status
