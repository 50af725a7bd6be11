"""Tables, Ragas, and evalkit's own outputs."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from result_files import movements, refusal, write_json
from support import case, data_of, recorded, write_lines

from evalkit import compare, evaluate

pytestmark = pytest.mark.usefixtures("project")
MOVED = {"007": "preserved_pass", "b": "regressed", "c": "incomparable"}
LONG = pd.DataFrame(
    [
        ("007", "x", "Café?", "ok", True, None),
        ("b", "y", "Tea?", "wrong", False, None),
        ("b", "x", "Tea?", "ok", True, None),
        ("c", "x", "Milk?", "ok", True, None),
        ("007", "y", "Café?", "ok", True, None),
        ("c", "y", "Milk?", None, False, "timeout"),
    ],
    columns=["ID", "Model", "Question", "Output", "Passed", "Error"],
)


def table(text, name="t.csv"):
    Path(name).write_text(text.replace(" | ", "\n") + "\n")
    return name


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.csv", LONG.to_csv),
        ("t.csv", lambda name: LONG.to_csv(name, sep=";", encoding="utf-8-sig", lineterminator="\r\n")),
        ("t.tsv", lambda name: LONG.to_csv(name, sep="\t", index=False)),
        ("t.xlsx", lambda name: LONG.to_excel(name, index=False, startrow=2)),
        ("t.parquet", LONG.to_parquet),
        ("t.json", LONG.to_json),
        ("t.jsonl", lambda name: LONG.to_json(name, orient="records", lines=True)),
    ],
)
def test_a_long_table_needs_no_mapping(name, save):
    save(name)
    assert movements(compare(name)) == MOVED


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("id,Old output,Old pass,New output,New pass", {}),
        ("id,answer_a,correct_a,answer_b,correct_b", {}),
        ("id,gpt-4 response,gpt-4 result,gpt-4-mini response,gpt-4-mini result", {}),
        ("id,x,x_ok,y,y_ok", {"baseline_system": "x", "candidate_system": "y", "columns": {"pass": "ok"}}),
        (
            "id,Mon,ok1,Tue,ok2",
            {
                "baseline_columns": {"text": "Mon", "pass": "ok1"},
                "candidate_columns": {"text": "Tue", "pass": "ok2"},
            },
        ),
    ],
)
def test_wide_tables(header, options):
    # The first row has only the candidate's cells, which must not make it the first system.
    run = compare(table(f"{header} | c,,,ok,pass | 007,ok,pass,ok,pass | b,ok,pass,no,fail"), **options)
    assert movements(run) == MOVED
    assert list(run.outputs.query("case_id == 'b'").text) == ["ok", "no"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("model,output,pass | x,ok,1 | y,no,0", {}, "never pair by position"),
        ("id,model,reply | a,x,ok | a,y,no", {}, "--column text=NAME. It has id, model, reply"),
        ("id,model,pass | a,x,1 | a,y,0", {"columns": {"text": "replies"}}, "has no column 'replies'"),
        ("id,model,pass | a,x,1 | a,y,0", {"columns": {"txt": "pass"}}, "did you mean 'text'"),
        ("id,model,pass | a,x,1 | a,y,0.5", {}, "t.csv:3: pass: expected true or false"),
        ("id,model,pass,risk | a,x,1,hgih | a,y,0,high", {}, "did you mean 'high'"),
        ("id,model,pass | a,x,1 | b,x,1 | a,y,1", {}, "only the baseline has 1 case (b)"),
        ("id,model,pass,correct | a,x,1,1 | a,y,1,0", {}, "--scorer NAME: pass, correct"),
        ("id,model,input,pass | 1,x,Tea?,1 | 1,x,Milk?,1", {}, "--column id=ONE,OTHER"),
        ("id,run,pass | a,x,1 | a,y,0 | b,x,1 | b,y,0", {}, "run tells a case's rows apart"),
        ("id,model,trial,pass | a,x,1,1 | a,x,1,1", {}, "t.csv:3: trial 1 of 'a' is already at t.csv:2"),
        ("id,pass | a,1", {}, "holds one system"),
        ("id,old_score,new_score | a,1,0 | b,1,1 | Average,1,0.5", {}, "t.csv:4: holds totals"),
        ("q,[x] Answer | Tea?,[PASS] ok", {}, "-o results.json"),
    ],
)
def test_what_is_unclear_is_refused(text, options, expected):
    assert expected in refusal(table(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "id,old_output,new_output,pass | a,ok,no,1",
        "id,old_output,new_output,result | a,ok,no,pass",
        "id,model,output,temperature | a,x,ok,1 | a,y,no,1",
        "user_input,model,response,latency | a,x,ok,0.5 | a,y,no,0.7",
    ],
)
def test_bare_answers_need_review(text):
    run = compare(table(text))
    assert (run.verdict.status, run.verdict.metrics["pass_rate"].cases) == ("review", 0)
    assert "--column pass=NAME" in " ".join(run.verdict.notes)


def test_grades_on_one_side_alone_are_refused():
    graded, bare = table("id,output,pass | a,ok,1", "a.csv"), table("id,output | a,no", "b.csv")
    assert "b.csv has none" in refusal(graded, bare)


def test_an_empty_grade_is_unscored_and_scores_of_0_and_1_fail():
    run = compare(
        table("id,model,output,score | 007,x,a,1 | b,x,a,1 | c,x,a,1 | 007,y,a,1 | b,y,a,0 | c,y,a,")
    )
    assert movements(run) == MOVED


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=3), min_size=1, max_size=5), st.randoms())
def test_the_order_of_rows_changes_nothing(trials, random):
    rows = [
        {"question": f"Q{n}", "output": "a", "pass": one} for n, case in enumerate(trials) for one in case
    ]
    run = compare(rows, random.sample(rows, len(rows)))
    counts = [(r.baseline_passes, r.candidate_passes, r.candidate_trials) for r in data_of(run).case_results]
    assert counts == [(sum(case), sum(case), len(case)) for case in trials]


def test_ragas_under_old_and_new_names():
    questions, passages = [f"Question {n}" for n in range(10)], [np.array(["One, it's", "Two"])] * 10
    old = {"question": questions, "answer": "a", "contexts": passages, "ground_truth": "ok"}
    new = {"user_input": questions[::-1], "response": "b", "retrieved_contexts": passages, "reference": "ok"}
    pd.DataFrame(old | {"faithfulness": 1.0, "noise_sensitivity": 0.1, "polite": 1}).to_csv("old.csv")
    scores = {"faithfulness": [math.nan] + [1.0] * 9, "noise_sensitivity": 0.9, "polite": 1}
    run = compare("old.csv", pd.DataFrame(new | scores), parameters={"gates": {"invalid_pairs": 1}})
    assert [gate.name for gate in run.verdict.reasons] == ["metric:noise_sensitivity"]
    assert (run.verdict.metrics["polite"].cases, run.verdict.movement["incomparable"]) == (9, 1)
    one = next(iter(data_of(run).evidence.values()))
    assert one.case.expectations.reference == "ok"
    assert [passage.text for passage in one.baseline[0].output.contexts] == ["One, it's", "Two"]


def test_ragas_records_are_graded_by_cases():
    write_json("old.json", {"question": ["Question a"], "answer": ["ok"], "contexts": [["A passage"]]})
    turns = [{"type": "human", "content": "Question a"}, {"type": "ai", "content": "wrong"}]
    write_lines("new.jsonl", [{"user_input": turns}])
    assert movements(compare("old.json", "new.jsonl", cases=[case("a")])) == {"a": "regressed"}


def test_own_records_mean_the_same_as_under_recorded():
    before = [{"caseId": "a", "text": "ok", "pass": True}, {"caseId": "b", "text": "ok"}]
    after = [{"caseId": "a", "text": "ok", "pass": False}, {"caseId": "b", "text": "ok"}]
    run = compare(write_lines("1.jsonl", before), write_lines("2.jsonl", after), cases=[case("a"), case("b")])
    assert movements(run) == {"a": "regressed", "b": "preserved_pass"}
    assert "did you mean 'pass'" in refusal("1.jsonl", [{"caseId": "a", "text": "ok", "pas": False}])


def test_a_runs_outputs_are_graded_anew_as_a_frame_or_as_csv():
    sides = {
        "baseline": recorded({"a": "PP", "b": "FF", "c": "PE"}),
        "candidate": recorded(dict.fromkeys("abc", "P")),
    }
    outputs = evaluate({"cases": [case(name) for name in "abc"], **sides}).outputs
    outputs.to_csv("outputs.csv")
    cases = [case("a"), case("b", expectations={"requiredFacts": ["wrong"]}), case("c")]
    for source in (outputs, "outputs.csv"):
        baseline = {"recorded": source, "side": "baseline"}
        run = evaluate({"cases": cases, "baseline": baseline, "candidate": lambda request: "ok"})
        assert movements(run) == {"a": "preserved_pass", "b": "regressed", "c": "incomparable"}
    assert movements(compare("outputs.csv")) == {"a": "preserved_pass", "b": "fixed", "c": "incomparable"}


def test_run_folders_keep_their_grades_and_rules_and_run_no_code():
    Path("checks.py").write_text(
        "def is_ok(output):\n    return output == 'ok' or getattr(output, 'text', 0) == 'ok'\n"
    )
    cases = [case("a", "high", expectations={"checks": [{"type": "python", "value": "checks:is_ok"}]})]
    for name, pattern in (("one", "P"), ("two", "F")):
        sides = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": pattern})}
        evaluate({"cases": cases, **sides, "redact": "everything"}, name)
    Path("checks.py").unlink()
    assert "(1) baseline, (2) candidate" in refusal("one", "two")
    run = compare("one", "two", baseline_system="candidate", candidate_system="candidate")
    assert (run.verdict.status, run.manifest.redaction.everything) == ("block", True)
    assert run.manifest.evaluator.code == {}
    assert compare("one").verdict.status == "pass"


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        ("4", "It is 4.", "It is 14."),
        ("4", "4.0 kg", "4.5 kg"),
        ("8", "It is **eight**.", "-8"),
        ("refundable", "It is refundable.", "It is not refundable."),
        ("5", "about 5km", "1,5 km"),
        ("30 days", "(30 days)", "130 days"),
        ("No", "no, never", "I know, not now"),
        ("Genève", "GENE\u0300VE", "Genèveville"),
        ("да", "Да.", "когда"),
        ("東京", "首都は東京です", "京都です"),
        ("C++", "Use C++.", "Use C."),
    ],
)
def test_contains_looks_for_whole_words_and_numbers(reference, right, wrong):
    row = {"question": "q", "expected answer": reference, "old answer": right, "new answer": wrong}
    assert list(compare([row], match="contains").results.movement) == ["regressed"]


def test_a_priority_is_the_risk_and_excel_may_speak_german():
    old, new = (
        table(f"Question;Answer;Correct?;Priority | Sum?;4;{ok};High | Free?;No;WAHR;Low", f"{ok}.csv")
        for ok in ("WAHR", "FALSCH")
    )
    run = compare(old, new)
    assert (run.verdict.status, sorted(run.results.risk)) == ("block", ["high", "low"])
    assert run.manifest.cases.source == "WAHR.csv and FALSCH.csv"


@pytest.mark.parametrize("status", ["error", "Timeout"])
def test_a_status_that_names_a_failed_call_outranks_the_grade_beside_it(status):
    old = table("id,answer,passed,status | a,ok,true,ok | b,ok,true,ok", "old.csv")
    new = table(f"id,answer,passed,status | a,ok,true,ok | b,ok,true,{status}", "new.csv")
    assert movements(compare(old, new)) == {"a": "preserved_pass", "b": "incomparable"}


@pytest.mark.parametrize(("earlier", "later"), [({}, {"name": "m2"}), ({"name": "m1"}, {})])
def test_two_runs_keep_their_order_where_one_candidate_has_no_name(earlier, later):
    for out, answers, name in (("a", "P", earlier), ("b", "F", later)):
        sides = {"baseline": recorded({"x": "P"}), "candidate": recorded({"x": answers}) | name}
        evaluate({"cases": [case("x", "high")], **sides}, out)
    run = compare("a", "b", baseline_system="candidate", candidate_system="candidate")
    assert run.verdict.status == "block"
