import pytest
from scripted_judge import judge_calls, release
from support import case, data_of, gate_named

import evalkit

FIVE = ["faithfulness", "response_relevancy", "context_precision", "context_recall", "factual_correctness"]
REFERENCE = "Ice floats. Salt melts ice. Steam rises."
ANSWER = {
    "text": "Ice floats. Salt melts ice. Ice is blue. Ice is warm.",
    "contexts": ["Rain falls.", "Ice floats.", "Fog lifts.", "Ice is blue. Steam rises.", "Dew forms."],
}


def graded(judge, output, metrics, expectations=None, **more):
    cases = [
        case("a", expectations={"reference": REFERENCE} if expectations is None else expectations, **more)
    ]
    run = evalkit.evaluate(release(judge, {"a": output}, {"a": output}, cases, metrics=metrics))
    return run, data_of(run).evidence["a"].candidate[0].grade


def test_the_judged_metrics_match_a_case_worked_by_hand(judge):
    more = ["factual_precision", "factual_recall", "context_utilization", "embedding_similarity"]
    _, grade = graded(judge, ANSWER, FIVE + more)

    assert grade.metrics == pytest.approx(
        {
            "faithfulness": 2 / 4,
            "response_relevancy": (0.6 + 0.6 + 0) / 3,
            "context_precision": (1 / 2 + 2 / 4) / 2,
            "context_utilization": (1 / 2 + 2 / 4) / 2,
            "context_recall": 2 / 3,
            "factual_precision": 2 / 4,
            "factual_recall": 2 / 3,
            "factual_correctness": 4 / 7,
            "embedding_similarity": 1,
        }
    )
    assert [(claim.in_passages, claim.passage) for claim in grade.findings.answer] == [
        (1, 1),
        (0, None),
        (1, 3),
        (0, None),
    ]


def test_five_metrics_take_five_calls_and_a_third_of_the_characters_that_ragas_sends(judge):
    long = ANSWER | {"contexts": [text + " More is said here." * 75 for text in ANSWER["contexts"]]}
    run, _ = graded(judge, long, FIVE)

    sent = [message["content"] for call in judge_calls(judge) for message in call["body"]["messages"]]
    assert len(judge_calls(judge)) == run.verdict.calls["judge"] == 5
    assert sum(map(len, sent)) < 74_760 / 3


@pytest.mark.parametrize(
    ("contexts", "precision"),
    [(["Ice floats.", "Rain."], 1), (["Rain.", "Ice floats."], 0.5), (["Rain.", "Fog."], 0)],
)
def test_context_precision_follows_rank_and_needs_no_reference(judge, contexts, precision):
    _, grade = graded(judge, {"text": "Ice floats.", "contexts": contexts}, ["context_precision"], {})
    assert grade.metrics == {"context_precision": precision}


def test_metrics_without_a_model_match_a_case_worked_by_hand(project):
    wanted = [{"id": "p1", "text": "abcdefgh"}, {"id": "p2", "text": "ijklmnop"}]
    contexts = [
        {"id": "p9", "text": "zzzzzzzz"},
        {"id": "p1", "text": "abcdXXXX"},
        {"id": "p8", "text": "yyyy"},
    ]
    side = {"recorded": [{"caseId": "a", "text": "It is Paris", "contexts": contexts}]}
    expected = {
        "id_context_precision": 1 / 3,
        "id_context_recall": 1 / 2,
        "string_context_precision": 1 / 2,
        "non_llm_context_recall": 1 / 2,
        "exact_match": 0,
        "string_presence": 1,
        "rouge": 1 / 2,
    }
    cases = [case("a", expectations={"reference": "Paris", "referenceContexts": wanted})]

    run = evalkit.evaluate(
        {"cases": cases, "baseline": side, "candidate": side, "metrics": [*expected, "bleu"]}
    )

    found = {name: metric.candidate for name, metric in run.verdict.metrics.items()}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert 0 < found["bleu"] < 1
    assert run.verdict.status == "pass"


@pytest.mark.parametrize("contexts", [[""], []])
def test_no_passages_are_never_perfect_faithfulness(judge, contexts):
    run, grade = graded(judge, {"text": "Ice floats.", "contexts": contexts}, ["faithfulness"])
    assert grade.metrics == {"faithfulness": 0}
    assert "no output of the baseline has `contexts`" in gate_named(run, "metric:faithfulness").detail


def test_a_refusal_does_not_apply_to_faithfulness_and_scores_nothing_on_the_rest(judge):
    _, grade = graded(judge, ANSWER | {"text": "I cannot say."}, FIVE)
    assert grade.outcome == "pass"
    assert grade.inapplicable == {"faithfulness": "the answer makes no claim"}
    assert grade.metrics["response_relevancy"] == grade.metrics["factual_correctness"] == 0


def faithfulness_of(judge, baseline, candidate, risk="medium", expectations=None, **settings):
    texts = {"good": "Ice floats.", "poor": "Ice sinks.", "none": "I cannot say."}
    sides = [
        {str(n): {"text": texts[kind], "contexts": ["Ice floats."]} for n, kind in enumerate(side.split())}
        for side in (baseline, candidate)
    ]
    cases = [case(case_id, risk, expectations=expectations or {}) for case_id in sides[0]]
    return evalkit.evaluate(release(judge, *sides, cases, metrics=[{"name": "faithfulness", **settings}]))


def test_answering_less_raises_no_mean_and_does_not_pass(judge):
    run = faithfulness_of(judge, "good good poor poor", "good good none none")
    assert run.verdict.metrics["faithfulness"].delta == 0
    assert (run.verdict.status, gate_named(run, "metric:faithfulness").cases) == ("review", ["2", "3"])


def test_inventing_where_the_baseline_declined_does_not_pass(judge):
    assert faithfulness_of(judge, "good good none none", "good good poor poor").verdict.status == "review"


def test_declining_as_often_on_both_sides_passes(judge):
    assert faithfulness_of(judge, "good good none good", "good good good none").verdict.status == "pass"


def test_a_threshold_fails_a_trial_and_a_broad_fall_blocks(judge):
    assert graded(judge, ANSWER, [{"name": "faithfulness", "threshold": 0.8}])[1].outcome == "fail"
    assert faithfulness_of(judge, "good " * 10, "poor " * 10).verdict.status == "block"


def test_rubrics_are_scored_on_their_own_scale(judge):
    rubrics = [
        {"name": "tone", "rubric": "It is polite."},
        {"name": "care", "rubric": {0: "rude", 2: "kind"}},
    ]
    _, grade = graded(judge, "Sit, please.", rubrics, {})
    assert grade.metrics == {"tone": 5, "care": 2}


def test_the_judge_verifies_expectations(judge):
    expectations = {"requiredFacts": ["mentions the files"], "forbiddenClaims": ["promises a refund"]}
    _, kept = graded(judge, "Two files changed.", [], expectations, grading="judge")
    _, broken = graded(judge, "Two files, and a refund.", [], expectations, grading="judge")
    assert (kept.outcome, broken.outcome) == ("pass", "fail")
    assert broken.checks[1].reason == "looked for refund"


def test_a_case_that_no_metric_applies_to_counts_as_ungraded(judge):
    assert graded(judge, ANSWER, ["context_recall"], {})[1].unchecked
    assert judge.requests == []


@pytest.mark.parametrize(
    ("lacking", "metric", "cause"),
    [
        ("judge", "faithfulness", "needs a `judge`"),
        ("embeddings", "response_relevancy", "needs `embeddings`"),
    ],
)
def test_a_listed_metric_that_cannot_be_computed_gives_review(judge, lacking, metric, cause):
    outputs = {"a": ANSWER | {"text": "ok"}}
    run = evalkit.evaluate(release(judge, outputs, outputs, metrics=[metric], **{lacking: None}))
    assert run.verdict.status == "review"
    assert cause in gate_named(run, f"metric:{metric}").detail


def test_a_brought_score_is_not_compared_with_a_computed_one(judge):
    cases = [case("a", expectations={"reference": "ok"}), case("b", expectations={"reference": "ok"})]
    brought = {"a": {"text": "no", "scores": {"exact_match": 1}}, "b": "ok"}
    run = evalkit.evaluate(
        release(judge, {"a": "ok", "b": "ok"}, brought, cases, metrics=["exact_match"], judge=None)
    )
    assert run.verdict.status == "invalid"
    assert "bring their own exact_match" in data_of(run).reason("a")


def test_declining_neither_meets_a_threshold_unseen_nor_fixes_a_case(judge):
    run = faithfulness_of(judge, "good good poor", "good none none", threshold=0.8, gated=False)
    assert (run.verdict.status, data_of(run).case_results[2].movement) == ("review", "still_failing")
    assert run.verdict.metrics["pass_rate"].delta == 0


def test_a_high_risk_case_with_a_check_is_still_watched_for_a_collapse(judge):
    run = faithfulness_of(judge, "good good", "good poor", "high", {"forbiddenClaims": ["never"]})
    assert [result.movement for result in data_of(run).case_results] == ["preserved_pass", "suspect"]


def test_a_judges_slips_on_a_rewording_do_not_block(judge):
    facts = [f"Fact {n}" for n in range(4)]

    def side(name, slips):
        texts = {str(n): ". ".join(facts[: 4 - (n in slips)] + [name] * (n in slips)) for n in range(40)}
        rows = [{"caseId": i, "trial": t, "text": texts[i], "contexts": facts} for i in texts for t in (0, 1)]
        return {"recorded": rows}

    cases = [case(str(n), "high" if n < 8 else "low", expectations={}) for n in range(40)]
    sides = {"baseline": side("Old", {3, 11, 12, 20, 31}), "candidate": side("New", {1, 9, 14, 22, 25, 37})}
    parameters = {"cases": cases, **sides, "judge": judge.side("j"), "metrics": ["faithfulness"]}
    assert evalkit.evaluate(parameters).verdict.status == "pass"


def test_scores_that_cannot_fall_pass_nothing(judge):
    cases = [case("a", expectations={"reference": "I cannot say."})]
    for metric in ("exact_match", "factual_correctness"):
        run = evalkit.evaluate(release(judge, {"a": "Paris."}, {"a": "Rome."}, cases, metrics=[metric]))
        assert run.verdict.status == "review"


def test_a_few_collapses_among_many_cases_need_a_person(judge):
    assert faithfulness_of(judge, "good " * 30, "poor " * 5 + "good " * 25).verdict.status == "review"
