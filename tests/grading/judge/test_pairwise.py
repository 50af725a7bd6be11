import json

import pytest
from scripted_judge import asked, choice, disputed, judge_calls, opinion, release
from support import case, command, completion, data_of, gate_named, write_lines

import evalkit
from evalkit.analysis.judge_habits import judge_habits


def habits(run):
    found = judge_habits(one.preference for one in data_of(run).evidence.values() if one.preference)
    return {habit.name.split(":")[0]: (habit.hits, habit.of, habit.is_leaning) for habit in found}


def twenty(judge, candidate, risk="low"):
    ids = [str(n) for n in range(20)]
    sides = [dict.fromkeys(ids, text) for text in ("ok", candidate)]
    return evalkit.evaluate(release(judge, *sides, [case(i, risk) for i in ids]))


def test_a_judge_that_always_picks_the_first_answer_produces_no_wins(judge):
    judge.reply = lambda request: completion(json.dumps(choice("first")))
    run = twenty(judge, "ok, then", "high")

    assert set(run.results.judge_winner) == {"tie"}
    assert (run.verdict.status, run.verdict.movement["preserved_pass"]) == ("pass", 20)
    assert habits(run) == {
        "Position": (40, 40, True),
        "Length": (0, 0, False),
        "Order": (0, 20, False),
        "Repeatability": (4, 4, False),
    }


def test_a_judge_that_likes_length_is_shown_to(judge):
    def longer(request):
        _, given = asked(request)
        return completion(json.dumps(choice(max(("first", "second"), key=lambda place: len(given[place])))))

    judge.reply = longer
    run = twenty(judge, "ok, and much more")
    assert habits(run)["Length"] == (20, 20, True)
    assert run.verdict.movement["changed_quality"] == 20


def test_only_pairs_that_add_signal_are_judged_and_no_side_is_named(judge):
    baseline = dict.fromkeys(("same", "alike", "told-apart", "high"), "ok")
    candidate = {"same": "ok", "alike": "ok too", "told-apart": "no", "high": "no"}
    cases = [
        case(i, "high" if i == "high" else "low", expectations={"requiredFacts": ["ok"], "reference": "ok!"})
        for i in baseline
    ]

    def judged(**more):
        run = evalkit.evaluate(release(judge, baseline, candidate, cases, **more))
        return {result.case_id for result in data_of(run).case_results if result.judge_winner}

    assert judged() == {"alike", "high"}
    assert judged(pairwise="all") == {"alike", "high", "told-apart"}
    assert judged(pairwise=False) == set()
    sent = json.dumps([call["body"] for call in judge_calls(judge)])
    assert "ok!" in sent
    assert "baseline" not in sent
    assert "candidate" not in sent


def test_a_broad_preference_for_the_baseline_needs_a_person(judge):
    run = twenty(judge, "ok but wrong")
    assert (run.verdict.status, gate_named(run, "judge_preference").status) == ("review", "review")


def test_an_unusable_comparison_makes_the_pair_incomparable(judge):
    judge.reply = lambda request: completion(json.dumps(choice("the better one")))
    run = evalkit.evaluate(release(judge, {"a": "ok", "b": "ok"}, {"a": "ok too", "b": "ok"}))
    assert run.verdict.status == "invalid"
    assert "comparing the answers" in data_of(run).reason("a")


def test_a_high_risk_regression_that_only_the_judge_sees_goes_to_review(judge):
    run = disputed(judge)
    preference = data_of(run).evidence["a"].preference

    assert (run.verdict.status, gate_named(run, "judge_regressions").cases) == ("review", ["a"])
    assert (preference.winner, preference.violated) == ("baseline", ["required: ok"])
    assert data_of(run).case_results[0].movement == "changed_quality"

    run.decide({"case_id": "a", "decision": "read", "by": "Reviewer", "note": "seen"})
    assert run.verdict.status == "review"
    assert disputed(judge, out=run.path, pairwise=False).verdict.status == "review"


@pytest.mark.parametrize(
    ("label", "status"), [("grader-wrong", "pass"), ("accepted", "pass"), ("regression", "block")]
)
def test_the_ruling_is_used_again_when_the_same_outputs_recur(judge, label, status):
    first = disputed(judge)
    command("decide", first.path, "--case", "a", "--as", label, "--by", "Reviewer", "--note", "looked")

    assert evalkit.load_run(first.path).verdict.status == status
    assert disputed(judge).verdict.status == status
    assert disputed(judge, "ok, wrong otherwise").verdict.status == "review"


def test_a_ruling_against_the_release_stands_when_the_judge_wavers(judge):
    disputed(judge).decide(
        {"case_id": "a", "decision": "regression", "by": "Reviewer", "note": "It is wrong."}
    )
    judge.reply = lambda request: completion(json.dumps(choice("tie")))
    assert disputed(judge).verdict.status == "block"


def ruled(run, label, by="Reviewer"):
    run.decide({"case_id": "a", "decision": label, "by": by, "note": "Looked at it"})
    return run


@pytest.mark.parametrize("label", ["accepted", "grader-wrong", "regression"])
@pytest.mark.parametrize("where", ["its own run", "its own run, gated again", "a later run"])
def test_a_kept_ruling_can_be_withdrawn(judge, label, where):
    run = ruled(disputed(judge), label)
    if where != "its own run":
        run = disputed(judge, out=None if where == "a later run" else run.path)
    assert ruled(run, "withdrawn").verdict.status == "review"
    assert disputed(judge).verdict.status == "review"


def test_a_kept_objection_counts_again_when_the_waiver_that_overruled_it_is_withdrawn(judge):
    ruled(disputed(judge), "regression")
    overruled = ruled(disputed(judge), "accepted", "Ann")
    assert "rests on waivers: Ann cleared 1 case in an earlier run" in repr(disputed(judge).verdict)
    assert ruled(overruled, "withdrawn").verdict.status == "block"
    assert disputed(judge).verdict.status == "block"


@pytest.mark.parametrize("without", [{"pairwise": False}, {"judge": None, "embeddings": None}])
def test_a_ruling_against_the_release_stands_when_no_judge_compares_the_answers(judge, without):
    disputed(judge).decide({"case_id": "a", "decision": "regression", "by": "Reviewer", "note": "Wrong."})
    calls = len(judge.requests)

    run = disputed(judge, **without)
    assert (run.verdict.status, data_of(run).case_results[0].judge_winner) == ("block", None)
    assert len(judge.requests) == calls
    assert disputed(judge, "ok, and right", **without).verdict.status == "pass"

    run.decide({"case_id": "a", "decision": "accepted", "by": "Reviewer", "note": "The policy changed."})
    assert disputed(judge, **without).verdict.status == "pass"


def test_a_ruling_finds_its_answers_in_any_first_trial(judge):
    disputed(judge).decide({"case_id": "a", "decision": "regression", "by": "Reviewer", "note": "Wrong."})
    parameters = release(
        judge, {"a": "ok", "b": "ok"}, {"a": "ok", "b": "ok"}, [case("a", "high"), case("b")]
    )
    parameters["candidate"]["recorded"].append({"caseId": "a", "trial": 1, "text": "ok but wrong"})
    assert evalkit.evaluate(parameters).verdict.status == "block"


def plain_questions(judge, count, worse=0, better=0, risk="medium"):
    ids = [str(n) for n in range(count)]
    baseline = dict.fromkeys(ids, "It takes a week.") | dict.fromkeys(
        ids[worse : worse + better], "It is wrong."
    )
    candidate = dict.fromkeys(ids, "It takes seven days.") | dict.fromkeys(ids[:worse], "It is wrong.")
    return evalkit.evaluate(
        release(judge, baseline, candidate, [case(i, risk, expectations={}) for i in ids])
    )


@pytest.mark.parametrize("risk", ["low", "medium", "high"])
@pytest.mark.parametrize(("count", "worse"), [(5, 0), (60, 0), (1, 1), (5, 2), (20, 2), (60, 3), (60, 25)])
def test_the_judge_covers_a_plain_list_of_questions(judge, risk, count, worse):
    assert plain_questions(judge, count, worse, risk=risk).verdict.status == ("review" if worse else "pass")


@pytest.mark.parametrize(
    ("worse", "better", "status"), [(1, 0, "pass"), (4, 3, "pass"), (3, 9, "pass"), (25, 30, "review")]
)
def test_losses_on_plain_questions_are_weighed_against_wins_unless_they_are_many(
    judge, worse, better, status
):
    assert plain_questions(judge, 60, worse, better).verdict.status == status


def test_a_few_plain_questions_that_are_all_answered_less_well_need_a_person(judge):
    def lenient(request):
        return completion(json.dumps(opinion(*asked(request)) | {"serious": False}))

    judge.reply = lenient
    assert plain_questions(judge, 4, worse=4).verdict.status == "review"
    assert plain_questions(judge, 4, worse=1).verdict.status == "pass"


def test_people_clear_the_losses_on_plain_questions_for_later_runs_too(judge):
    run = plain_questions(judge, 5, worse=1)
    run.decide({"case_id": "0", "decision": "accepted", "by": "Reviewer", "note": "Intended."})
    assert run.verdict.status == plain_questions(judge, 5, worse=1).verdict.status == "pass"


def test_a_ruling_that_an_earlier_release_of_evalkit_recorded_still_blocks(judge):
    made = {"by": "Reviewer", "note": "Wrong.", "runId": "earlier", "time": "2026-01-01T00:00:00Z"}
    write_lines(
        "adjudications.jsonl", [{"pair": "d2b54f841dd255f5", "caseId": "a", "label": "regression", **made}]
    )
    parameters = release(judge, {"a": "ok"}, {"a": "ok wrong"}, [case("a", "high", "q")], pairwise=False)
    assert evalkit.evaluate(parameters).verdict.status == "block"
