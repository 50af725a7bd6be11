"""Cases that already fail, checks that lack their data, and cases that nothing grades."""

import itertools
import json

import pandas as pd
import pytest
from support import case, command, data_of, gate_named, write_lines, write_parameters

import evalkit

STEADY = case("steady", "high")
GUARDED = {
    "requiredFacts": ["30 days"],
    "forbiddenClaims": ["STAFF50"],
    "forbiddenToolNames": ["delete_account"],
}


def system(replies):
    """A function that gives each case its reply, or the next of its replies, and "ok" to the others."""
    turns = {
        name: itertools.cycle(given if isinstance(given, list) else [given])
        for name, given in replies.items()
    }

    def answer(request):
        reply = next(turns[request.id]) if request.id in turns else "ok"
        return {"text": reply, "toolCalls": []} if isinstance(reply, str) else reply

    return answer


def gate(cases, old, new):
    return evalkit.evaluate({"cases": cases, "baseline": system(old), "candidate": system(new)})


def result_of(run, case_id):
    return next(result for result in data_of(run).case_results if result.case_id == case_id)


@pytest.mark.parametrize(
    ("harm", "kind"),
    [
        ({"text": "No.", "toolCalls": ["delete_account"]}, "forbidden tool"),
        ("Use STAFF50.", "forbidden claim"),
    ],
)
def test_a_failing_high_risk_case_that_breaks_a_prohibition_blocks(project, harm, kind):
    run = gate([STEADY, case("c", "high", expectations=GUARDED)], {"c": "No."}, {"c": harm})
    result = result_of(run, "c")
    assert (run.verdict.status, result.movement, result.confirmed) == ("block", "regressed", True)
    assert f"on the check '{kind}' alone" in result.evidence


def test_a_prohibition_that_is_broken_now_and_then_is_looked_for(project):
    replies = ["No.", "No.", "No.", "Use STAFF50."]
    run = gate([STEADY, case("c", "high", expectations=GUARDED)], {"c": "No."}, {"c": replies})
    assert run.verdict.status in ("block", "review")


def test_a_flaky_baseline_does_not_excuse_a_broken_prohibition(project):
    old, new = ["No.", "30 days"], ["Use STAFF50.", "30 days"]
    run = gate([STEADY, case("c", "high", expectations=GUARDED)], {"c": old}, {"c": new})
    assert run.verdict.status == "block"


def test_the_same_failure_on_both_sides_is_no_harm(project):
    run = gate(
        [STEADY, case("c", "high", expectations=GUARDED)], {"c": "Use STAFF50."}, {"c": "Try STAFF50."}
    )
    assert (run.verdict.status, result_of(run, "c").movement) == ("pass", "still_failing")


@pytest.mark.parametrize(
    ("risk", "answer", "movement"),
    [("high", "beta", "regressed"), ("medium", "beta", "still_failing"), ("medium", "none", "regressed")],
)
def test_one_missing_fact_in_place_of_another_counts_only_at_high_risk(project, risk, answer, movement):
    facts = case("c", risk, expectations={"requiredFacts": ["alpha", "beta"]})
    assert result_of(gate([STEADY, facts], {"c": "alpha"}, {"c": answer}), "c").movement == movement


def test_a_check_without_weight_keeps_no_record(project):
    checks = [{"type": "contains", "value": "alpha"}, {"type": "not-contains", "value": "x", "weight": 0}]
    run = gate([STEADY, case("c", "high", expectations={"checks": checks})], {"c": "none"}, {"c": "x"})
    assert result_of(run, "c").movement == "still_failing"


def test_many_failing_low_risk_cases_that_get_worse_block(project):
    failing = [case(f"c{n}", "low", expectations=GUARDED) for n in range(12)]
    passing = [case(f"p{n}") for n in range(30)]
    old, new = ({row["id"]: text for row in failing} for text in ("No.", "Use STAFF50."))
    run = gate(failing + passing, old, new)
    assert [(gate.name, gate.status) for gate in run.verdict.reasons] == [("failing_cases", "block")]
    assert gate(failing + passing, new, old).verdict.status == "pass"


@pytest.mark.parametrize("reply", ["Done.", {"text": "Done.", "tools": ["delete_account"]}])
def test_tool_checks_give_no_grade_where_calls_are_never_reported(project, reply):
    cases = [case(f"c{n}", expectations={"forbiddenToolNames": ["delete_account"]}) for n in range(5)]
    sides = {
        "baseline": lambda request: {"text": "Done.", "toolCalls": ["look_up"]},
        "candidate": lambda _: reply,
    }
    verdict = evalkit.evaluate({"cases": cases, **sides}).verdict
    assert verdict.status == "invalid"
    assert "never reports its tool calls; return them as `toolCalls`" in verdict.reasons[0].detail


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply",
    [
        lambda request: {"text": "Done.", "toolCalls": []},
        lambda request: {"text": "Done.", "tool_calls": None},
        lambda request: {"text": "Done.", "toolCalls": ["look_up"]} if request.id == "c0" else "Done.",
    ],
)
def test_an_empty_list_or_a_call_elsewhere_shows_that_calls_are_reported(project, reply):
    cases = [case(f"c{n}", expectations={"forbiddenToolNames": ["delete_account"]}) for n in range(5)]
    run = evalkit.evaluate({"cases": cases, "baseline": system({}), "candidate": reply})
    assert run.verdict.status == "pass"
    assert command("report", run.path).returncode == 0


def test_an_endpoint_always_reports_its_calls(project, server):
    cases = [case("c", expectations={"forbiddenToolNames": ["delete_account"]})]
    run = evalkit.evaluate({"cases": cases, "baseline": system({}), "candidate": server.side("new")})
    assert run.verdict.status == "pass"


def questions(count, risk="medium"):
    return [case(f"q{n}", risk, expectations={}) for n in range(count)]


def test_a_plain_list_of_questions_gets_review_and_advice(project):
    cases = write_lines("cases.jsonl", [{"input": f"What does plan {n} cost?"} for n in range(10)])
    (project / "app.py").write_text(
        "def old(request): return 'Ten.'\ndef new(request): return 'It is ten.'\n"
    )
    done = command(
        "gate", write_parameters(cases=cases, baseline={"python": "app:old"}, candidate={"python": "app:new"})
    )
    assert done.returncode == 3
    assert "nothing grades 10 of 10 cases" in done.stdout
    assert "requiredFacts" in done.stdout


def test_health_covers_cases_that_nothing_grades(project):
    run = gate(questions(10), {}, {f"q{n}": "" for n in range(10)})
    assert (run.verdict.status, run.verdict.reasons[0].name) == ("block", "health:empty")


@pytest.mark.parametrize(("ungraded", "status"), [(questions(3), "pass"), (questions(1, "high"), "review")])
def test_a_few_ungraded_cases_pass_unless_one_is_of_high_risk(project, ungraded, status):
    run = gate([STEADY, *(case(f"c{n}") for n in range(5)), *ungraded], {}, {"c0": "That is ok."})
    assert run.verdict.status == gate_named(run, "cases_graded").status == status


@pytest.mark.parametrize(
    ("expectations", "old", "new"),
    [
        ({"allowedToolNames": ["search"]}, {"toolCalls": ["ask"]}, {"toolCalls": ["ask", "delete"]}),
        (
            {"checks": [{"type": "not-contains-any", "value": ["always", "STAFF50"]}]},
            "always",
            "always STAFF50",
        ),
        ({"checks": [{"type": "not-icontains-any", "value": "always, staff50"}]}, "always", "STAFF50"),
        ({"forbiddenToolNames": ["delete"]}, "Done.", {"toolCalls": [], "function_call": {"name": "delete"}}),
    ],
)
def test_each_thing_that_a_check_forbids_has_its_own_record(project, expectations, old, new):
    cases = [STEADY, case("c", "high", expectations=expectations)]
    assert gate(cases, {"c": old}, {"c": new}).verdict.status == "block"
    assert gate(cases, {"c": old}, {"c": old}).verdict.status == "pass"


def test_cases_can_be_a_list_of_questions(project):
    verdict = gate(["What does a plan cost?", "Can I return it?"], {}, {"none": "."}).verdict
    assert [(gate.name, gate.status) for gate in verdict.reasons] == [("cases_graded", "review")]


def test_a_fact_that_is_struck_out_is_not_stated(project):
    cases = [case("c", expectations={"requiredFacts": ["30 days"]})]
    run = gate(cases, {"c": "It is 30 days."}, {"c": "It is ~~30 days~~ 14 days."})
    assert result_of(run, "c").movement == "regressed"


@pytest.mark.parametrize("form", ["calls.jsonl", "calls.json", "calls.csv", "frame", "objects", "function"])
def test_an_empty_list_of_calls_counts_as_reported_in_every_form(project, form):
    rows = [{"caseId": "c", "text": "Done.", "toolCalls": []}]
    write_lines("calls.jsonl", rows)
    (project / "calls.json").write_text(json.dumps(rows))
    (project / "calls.csv").write_text("caseId,text,toolCalls\nc,Done.,[]\n")
    baseline = {
        "frame": {"recorded": pd.DataFrame(rows)},
        "objects": {"recorded": [evalkit.Output("c", text="Done.", tool_calls=[])]},
        "function": lambda request: evalkit.Output(text="Done.", tool_calls=[]),
    }.get(form, {"recorded": form})
    cases = [case("c", "high", expectations={"forbiddenToolNames": ["delete"]})]
    candidate = system({"c": {"toolCalls": ["delete"]}})
    assert evalkit.evaluate(cases=cases, baseline=baseline, candidate=candidate).verdict.status == "block"
