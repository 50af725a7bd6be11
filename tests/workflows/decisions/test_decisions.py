from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import case, command, gate_named, recorded, verdict_in, write_lines

import evalkit

pytestmark = pytest.mark.usefixtures("project")
WHO = ["--by", "reviewer", "--note", "looked at it"]


def stored(risk="high", gates=None, **candidate):
    candidate = {"steady": "P"} | candidate
    baseline = recorded({name: "P" * len(trials) for name, trials in candidate.items()})
    cases = [case(name, risk) for name in candidate]
    return evalkit.evaluate(
        {"cases": cases, "baseline": baseline, "candidate": recorded(candidate), "gates": gates}, "run"
    )


def decision(kind, **subject):
    return {"decision": kind, "by": "reviewer", "note": "looked at it", **subject}


@pytest.mark.parametrize(
    ("trials", "kind", "status", "movement"),
    [
        ("F", "accepted", 0, "regressed"),
        ("F", "grader-wrong", 0, "changed_quality"),
        ("F", "read", 1, "regressed"),
        ("PPF", "read", 3, "suspect"),
        ("PPF", "regression", 1, "regressed"),
        ("P", "grader-wrong", 1, "regressed"),
        ("E", "accepted", 2, "incomparable"),
        ("E", "grader-wrong", 2, "incomparable"),
    ],
)
def test_each_decision_and_the_exit_status_that_follows(trials, kind, status, movement):
    stored(x=trials)
    assert command("decide", "run", "--case", "x", "--as", kind, *WHO).returncode == status
    row = evalkit.load_run("run").results.iloc[1]
    assert row.movement in (movement, "preserved_pass" if movement == "changed_quality" else None)
    assert row.decision == kind


def test_a_waived_gate_is_listed_and_lapses_when_the_rules_change():
    run = stored("medium", a="F", b="F", c="F")
    run.decide(decision("accepted", gate="medium_risk_regressions"))
    assert run.verdict.status == verdict_in("run")["status"] == "pass"
    assert gate_named(run, "medium_risk_regressions").waived
    assert "| gate medium_risk_regressions | accepted | reviewer |" in Path("run/summary.md").read_text()
    assert stored("medium", a="F", b="F", c="F").verdict.status == "pass"
    tightened = stored("medium", {"medium_risk_regressions": 0}, a="F", b="F", c="F")
    assert tightened.verdict.status == "block"
    assert tightened.decisions.in_force.tolist() == [False]


def test_the_latest_decision_counts_and_reading_takes_nothing_back():
    run = stored(x="PPF")
    for kind, status in (("regression", "block"), ("accepted", "pass"), ("read", "pass")):
        run.decide(decision(kind, case_id="x"))
        assert run.verdict.status == status
    assert run.decisions.in_force.tolist() == [False, True, False]


def test_every_dropped_case_must_be_read_when_the_gate_is_on():
    run = stored("low", {"read_dropped_cases": True}, a="F", b="F", c="P")
    run.decide(decision("read", case_id="a"))
    assert (run.verdict.status, gate_named(run, "read_dropped_cases").cases) == ("review", ["b"])
    run.decide(decision("read", case_id="b"))
    assert run.verdict.status == "pass"


@pytest.mark.parametrize(
    ("draft", "message"),
    [
        (decision("accepted", case_id="xx"), "no case 'xx'; did you mean 'x'"),
        (decision("accepted", case_id="x", note=" "), "and a note"),
        (decision("accepted", case_id="x", outputs="0-0"), "other outputs"),
        (decision("accepted", gate="invalid_pairs"), "no decision clears"),
        (decision("accepted", gate="pass_rate"), "nothing to accept"),
        (decision("read", gate="high_risk_regressions"), "can only be `accepted`"),
        (decision("accepted"), "name exactly one"),
    ],
)
def test_a_file_with_one_bad_decision_records_none(draft, message):
    stored(x="F", y="E")
    write_lines("drafts.jsonl", [decision("accepted", case_id="x"), draft])
    done = command("decide", "run", "--from", "drafts.jsonl")
    assert (done.returncode, message in done.stderr) == (2, True)
    assert evalkit.load_run("run").decisions.empty


def test_two_reviewers_at_once_lose_nothing():
    names = [f"c{n}" for n in range(8)]
    stored(**dict.fromkeys(names, "F"))
    sessions = {name: evalkit.load_run("run") for name in names}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: sessions[name].decide(decision("accepted", case_id=name)), names))
    run = evalkit.load_run("run")
    assert (run.verdict.status, sorted(run.decisions.case_id)) == ("pass", names)


def test_each_side_keeps_its_own_corrected_grade():
    sides = {"baseline": recorded({"x": "F", "y": "P"}), "candidate": recorded({"x": "P", "y": "P"})}
    run = evalkit.evaluate({"cases": [case("x", "high"), case("y")], **sides})
    run.decide(decision("grader-wrong", case_id="x", side="baseline"), decision("grader-wrong", case_id="x"))
    assert (run.verdict.status, run.results.movement[0]) == ("block", "regressed")


def test_a_persons_grade_clears_a_case_that_only_its_score_made_suspect():
    sides = [{"recorded": [{"caseId": "x", "text": "", "scores": {"q": score}}]} for score in (0.9, 0.1)]
    run = evalkit.evaluate(
        {"cases": [case("x", "high", expectations={})], "baseline": sides[0], "candidate": sides[1]}
    )
    assert run.verdict.status == "review"
    run.decide(decision("grader-wrong", case_id="x"))
    assert run.verdict.status == "pass"


@pytest.mark.parametrize(
    ("kind", "lapses"), [("accepted", True), ("grader-wrong", True), ("regression", False)]
)
def test_a_decision_for_the_release_does_not_cover_a_new_failure(kind, lapses):
    sides = {"baseline": recorded({"x": "P"}), "candidate": recorded({"x": "F"})}
    evalkit.evaluate({"cases": [case("x", "high")], **sides}, "run").decide(decision(kind, case_id="x"))
    stricter = case("x", "high", expectations={"requiredFacts": ["ok"], "forbiddenClaims": ["wrong"]})
    run = evalkit.evaluate({"cases": [stricter], **sides}, "run")
    assert (run.verdict.status, run.decisions.in_force[0]) == ("block", not lapses)
    assert ("Decisions have expired" in Path("run/summary.md").read_text()) == lapses


def test_a_decision_that_cannot_be_stored_leaves_the_verdict():
    stored(x="F")
    Path("run/decisions.jsonl").symlink_to("elsewhere")
    assert command("decide", "run", "--case", "x", "--as", "accepted", *WHO).returncode == 2
    assert verdict_in("run")["status"] == "block"


def test_a_waived_gate_covers_only_the_cases_that_it_named():
    run = stored(x="F", y="P")
    run.decide(decision("accepted", gate="high_risk_regressions"))
    assert run.verdict.status == "pass"
    run.decide(decision("regression", case_id="y"))
    assert run.verdict.status == "block"
    assert "does not cover y" in gate_named(run, "high_risk_regressions").detail
