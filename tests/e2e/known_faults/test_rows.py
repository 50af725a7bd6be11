"""Faults that similar tools have had, in the places that the tests of each part leave out."""

import json
from pathlib import Path

import pytest
from support import case, completion, data_of, recorded

import evalkit

TONE = [{"name": "tone", "rubric": "It is kind."}]


def judged(**parameters):
    cases = [case("a", expectations={"reference": "ok"})]
    sides = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "P"})}
    return evalkit.evaluate({"cases": cases, **sides, **parameters})


def cause(run):
    assert run.verdict.status == "invalid"
    return next(gate.detail for gate in run.verdict.gates if gate.name == "invalid_pairs")


def scored(**scores):
    return [{"id": case_id, "output": "text", "score": score} for case_id, score in scores.items()]


def test_compare_counts_scores_that_are_not_numbers(project):
    run = evalkit.compare(scored(a=1, b=1, c=1), scored(a=1, b=float("nan"), c=float("nan")))
    assert cause(run).startswith("1 of 3 cases scored")


def test_compare_lists_the_ids_that_one_side_lacks(project):
    with pytest.raises(
        evalkit.InputError, match=r"baseline has 2 cases \(a, b\).*candidate has 1 case \(c\)"
    ):
        evalkit.compare(scored(a=1, b=1), scored(c=1))


def test_compare_keeps_cells_as_they_were_typed(project):
    rows = ["id,baseline,candidate,reference", "007,007,7,007", "7,N/A,N/A,N/A", "1.10,1.10,1.1,1.10"]
    Path("both.csv").write_text("\n".join([*rows, "1.1,None,None,None"]), "utf-8-sig")
    results = evalkit.compare("both.csv", match="equals").results
    assert dict(zip(results.case_id, results.movement, strict=True)) == {
        "007": "regressed",
        "7": "preserved_pass",
        "1.10": "regressed",
        "1.1": "preserved_pass",
    }


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ({"choices": []}, "bad_reply"),
        ((200, b"<html>Sign in</html>", {}), "bad_reply"),
        ((200, b"[" * 200_000, {}), "bad_reply"),
        ((200, b" " * (33 << 20), {}), "32 MiB"),
        ((429, {}, {"Retry-After": "0"}), "after 2 attempts"),
        (completion(None, "length"), "unusable"),
        (completion('{"reason":' + "[" * 100_000), "unusable"),
    ],
    ids=["no choices", "a page", "deep", "large", "always 429", "cut off", "deep content"],
)
def test_a_judges_endpoint_that_gives_no_verdict_is_named(project, server, reply, named):
    server.reply = lambda _: reply
    assert named in cause(judged(judge=server.side("judge", retries=1), metrics=TONE))


@pytest.mark.parametrize("score", ["true", "4.5", "NaN", "null", "10"])
def test_a_score_that_is_not_on_the_rubrics_scale_is_none(project, score):
    run = judged(judge=lambda _: f'{{"reason": "", "score": {score}}}', metrics=TONE)
    assert "unusable" in cause(run)


@pytest.mark.parametrize("vectors", [[], [[1]], [[float("nan")], [1]], [[0], [1]], [[1, 2], [1]]])
def test_embeddings_that_are_missing_or_no_numbers_give_no_similarity(project, server, vectors):
    server.reply = lambda _: {"data": [{"embedding": vector} for vector in vectors]}
    run = judged(embeddings=server.side("embedder", retries=0), metrics=["embedding_similarity"])
    assert "one vector for each text" in cause(run)


def test_malformed_unicode_from_a_judge_is_repaired(project):
    run = judged(judge=lambda _: json.dumps({"reason": "a\ud800", "score": 4}), metrics=TONE)
    grade = data_of(evalkit.load_run(run.path)).evidence["a"].candidate[0].grade
    assert (grade.metrics, grade.findings.reasons) == ({"tone": 4}, {"tone": "a\ufffd"})


def test_a_reply_that_is_nested_too_deeply_costs_its_case_alone(project, server):
    call = {"id": "1", "function": {"name": "find", "arguments": '{"a":' + "[" * 600 + "]" * 600 + "}"}}
    server.reply = lambda request: completion(tool_calls=[call] * ("deep" in str(request["body"])))
    side = server.side("model", retries=0)
    run = evalkit.evaluate({"cases": [case("deep"), case("flat")], "baseline": side, "candidate": side})
    assert cause(run).startswith("1 of 2 cases scored") and "100 levels" in cause(run)
