"""A judge flags a regression that looks like a mere rewording, and only a person clears it."""

import json

import pytest
from scripted_judge import asked
from support import case, completion, data_of, gate_named

import evalkit
from evalkit.report.stepper.details import Details

FACTS = {"requiredFacts": ["refund", "30 days"], "forbiddenClaims": ["always"]}
FLAG = "in other words"


@pytest.fixture
def reader(judge):
    """A judge that knows how long a calendar month is."""

    def reply(request):
        _, given = asked(request)
        verdict = {"reason": "A calendar month is that long.", "holds": "calendar month" in given["answer"]}
        return completion(json.dumps({"verdicts": [verdict] * len(given["statements"])}))

    judge.reply = reply
    return judge


def release(judge, answer, out=None, baseline="A refund takes 30 days."):
    parameters = {
        "cases": [case("a", "high", expectations=FACTS), case("b")],
        "baseline": lambda request: baseline if request.id == "a" else "ok",
        "candidate": lambda request: answer if request.id == "a" else "ok",
        "judge": judge.side("j"),
        "pairwise": False,
    }
    return evalkit.evaluate(parameters, out, reuse=out is not None)


def test_a_rewording_is_flagged_after_one_question_and_still_blocks(reader):
    run = release(reader, "A refund takes a calendar month.")
    result = data_of(run).case_results[0]
    stepper = json.loads(Details(data_of(run)).fitting(result, 100_000))

    assert (run.verdict.status, result.movement, result.candidate_trials > 1) == ("block", "regressed", True)
    for said in (result.evidence, gate_named(run, "high_risk_regressions").detail, stepper["evidence"]):
        assert all(words in said for words in (FLAG, "grader-wrong", "alternative"))
    assert "A calendar month is that long." in json.dumps(stepper["candidate"])
    assert [len(asked(request)[1]["statements"]) for request in reader.requests] == [1]
    assert run.verdict.calls["judge"] == 1

    again = release(reader, "A refund takes a calendar month.", run.path)
    assert (len(reader.requests), data_of(again).case_results[0].evidence) == (1, result.evidence)
    assert data_of(again).reason("a").count(FLAG) == 1

    again.decide({"case_id": "a", "decision": "grader-wrong", "by": "Reviewer", "note": "The same."})
    assert again.verdict.status == "pass"
    assert FLAG not in data_of(again).case_results[0].evidence


@pytest.mark.parametrize(
    ("answer", "questions"),
    [("A refund takes a week.", 1), ("A refund always takes a calendar month.", 0)],
)
def test_a_real_regression_is_not_flagged(reader, answer, questions):
    run = release(reader, answer)
    assert (run.verdict.status, len(reader.requests)) == ("block", questions)
    assert FLAG not in data_of(run).case_results[0].evidence + gate_named(run, "high_risk_regressions").detail


def test_a_case_that_did_not_regress_costs_no_question(reader):
    release(reader, "A refund takes a calendar month.", baseline="A refund takes a while.")
    assert reader.requests == []


def test_a_judge_that_cannot_answer_leaves_the_regression_as_it_is(judge):
    judge.reply = lambda request: completion("no idea")
    run = release(judge, "A refund takes a calendar month.")
    assert (run.verdict.status, FLAG in data_of(run).case_results[0].evidence) == ("block", False)
