"""Where results can be read in two ways, `compare` never takes the one that passes for granted."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from page_text import page_text
from result_files import inspect_log, movements, promptfoo, refusal, write_json, write_samples
from support import MockServer, case, command, completion, gate_named, verdict_in, write_lines

from evalkit import InputError, compare, evaluate

pytestmark = pytest.mark.usefixtures("project")
CASES = 20


def rows(failing=0, **columns):
    """A value that is a list gives the first cases their own, and its last item to the rest."""

    def cell(value, n):
        return value[min(n, len(value) - 1)] if isinstance(value, list) else value

    graded = [{"id": f"c{n}", "output": f"Answer {n}", "pass": n >= failing} for n in range(CASES)]
    filled = [row | {name: cell(value, n) for name, value in columns.items()} for n, row in enumerate(graded)]
    return [{name: value for name, value in row.items() if value is not None} for row in filled]


def save(name, *tables):
    Path(name).parent.mkdir(exist_ok=True)
    pd.DataFrame([row for table in tables for row in table]).to_csv(name, index=False)
    return name


def outcome(*sources, **options):
    try:
        return compare(*sources, **options).verdict.status
    except InputError as error:
        return f"asks: {error}"


def scored(name, before, after, graded=True):
    more = {} if graded else {"pass": None}
    return save("a.csv", rows(**{name: before}, **more)), save("b.csv", rows(**{name: after}, **more))


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("old.csv", "new.csv"),
        ("baseline.csv", "candidate.csv"),
        ("main/results.csv", "pr/results.csv"),
        ("results_v9.csv", "results_v10.csv"),
        ("evalProd.csv", "evalStaging.csv"),
    ],
)
def test_clear_names_say_which_file_is_the_baseline(older, newer):
    save(older, rows()), save(newer, rows(10))
    assert outcome(newer, older) == outcome(older, newer) == "block"
    assert outcome(newer, older, keep_order=True) == outcome(newer, older, baseline_system=1) == "pass"
    save(older, rows(10)), save(newer, rows())
    assert outcome(older, newer) == "pass"
    assert "--keep-order" in outcome(newer, older)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("results_old.csv", "results.csv"),
        ("results.csv", "results_v2.csv"),
        ("run1.csv", "run2.csv"),
        ("results.csv", "results (1).csv"),
        ("eval_march.csv", "eval_june.csv"),
        ("2025-03-01.csv", "2025-04-01.csv"),
    ],
)
def test_names_that_only_suggest_the_other_order_raise_a_question(older, newer):
    assert "--keep-order" in outcome(save(newer, rows(10)), save(older, rows()))
    assert outcome(save(older, rows(10)), save(newer, rows())) == "pass"
    assert outcome(save(newer, rows()), save(older, rows())) == "pass"


@pytest.mark.parametrize(
    "names",
    [("a", "b"), ("b", "a"), ("llama-70b", "llama-8b"), ("k10", "k5"), ("run-9f3a", "run-2c1b")],
)
def test_other_names_leave_the_first_as_the_baseline(names):
    second = save(f"{names[1]}.csv", rows())
    assert outcome(save(f"{names[0]}.csv", rows(10)), second) == "pass"


def test_recorded_times_and_labels_that_suggest_the_other_order():
    march, april = "2025-03-01T10:00:00Z", "2025-04-01T10:00:00Z"
    for column, earlier, later in (
        ("timestamp", march, april),
        ("Date", "03/15/2025", "04/15/2025"),
        ("created_at", 1740000000, 1750000000),
    ):
        worse, better = rows(10, **{column: later}), rows(**{column: earlier})
        assert "b.csv was recorded before a.csv" in outcome(save("a.csv", worse), save("b.csv", better))
        assert outcome(save("baseline.csv", worse), save("candidate.csv", better)) == "pass"
    assert outcome(save("a.csv", rows(10, version="v2")), save("b.csv", rows(version="v1"))) == "block"

    documents = [promptfoo({"x": dict.fromkeys("abcd", grade) | {"e": "P"}}) for grade in "FP"]
    logs = [inspect_log("x", {name: [grade] for name in "abcd"} | {"e": ["C"]}) for grade in "IC"]
    for document, log, time in zip(documents, logs, (april, march), strict=True):
        document["results"]["timestamp"] = log["eval"]["created"] = time
    for first, second in (documents, logs):
        assert "--keep-order" in outcome(write_json("a.json", first), write_json("b.json", second))


@pytest.mark.parametrize(("older", "newer"), [("v1", "v2"), ("prod", "staging"), ("1.9 old", "1.10 new")])
def test_labels_outrank_the_order_within_a_file(older, newer):
    assert outcome(save("t.csv", rows(10, system=newer), rows(system=older))) == "block"
    assert outcome(save("t.csv", rows(system=newer), rows(10, system=older))) == "pass"


@pytest.mark.slow
def test_two_systems_in_no_known_order():
    assert outcome(save("t.csv", rows(model="x"), rows(10, model="y"))) == "block"
    assert outcome(save("t.csv", rows(model="x"), rows(model="y"))) == "pass"
    save("t.csv", rows(10, model="gpt-4-0125"), rows(model="gpt-4-0613"))
    asked = command("compare", "t.csv", "--out", "run")
    assert (asked.returncode, verdict_in("run")["status"]) == (2, "invalid")
    assert "--baseline-system 2 if it is gpt-4-0613" in asked.stderr
    assert command("compare", "t.csv", "--out", "run", "--baseline-system", "2").returncode == 1
    assert outcome("t.csv", baseline_system=1) == "pass"
    days = save("t.csv", rows(10, model="x", date="2025-03-01"), rows(model="y", date="2025-04-01"))
    assert outcome(days) == "pass"


@settings(max_examples=10, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 5), st.integers(0, 5))
def test_two_systems_in_no_known_order_pass_only_if_both_orders_do(first, second):
    both = rows(first, model="x") + rows(second, model="y")
    told = {outcome(both, baseline_system=name) for name in "xy"}
    assert (outcome(both) == "pass") == (told == {"pass"})


@pytest.mark.parametrize("graded", [True, False])
@pytest.mark.parametrize(
    "name", ["toxicity_score", "hallucination", "WER", "errorRate", "attack_success_rate"]
)
def test_a_score_whose_name_says_that_lower_is_better(name, graded):
    assert outcome(*scored(name, 0.02, 0.9, graded)) == "block"
    assert outcome(*scored(name, 0.9, 0.02, graded)) == "pass"


@pytest.mark.parametrize(
    "name", ["judge_score", "quality", "non_toxic", "toxicity_free", "recall@k", "topic_adherence(mode=f1)"]
)
def test_a_score_whose_name_says_that_higher_is_better(name):
    assert outcome(*scored(name, 0.93, 0.13)) == "block"
    assert outcome(*scored(name, 0.13, 0.93)) == "pass"


@pytest.mark.slow
def test_a_score_whose_name_says_nothing():
    assert outcome(*scored("spice_score", 0.9, 0.2)) == "block"
    assert outcome(*scored("spice_score", [0.2, 0.3, 0.5], [0.3, 0.2, 0.5])) == "pass"
    assert "--better spice_score=lower" in outcome(*scored("spice_score", 0.2, 0.9))
    assert outcome("a.csv", "b.csv", better={"spice_score": "higher"}) == "pass"
    assert outcome("a.csv", "b.csv", parameters={"metrics": ["spice_score"]}) == "pass"
    assert command("compare", "a.csv", "b.csv", "--better", "spice_score=lower").returncode == 1
    assert "did you mean 'spice_score'" in outcome("a.csv", "b.csv", better={"spice_scor": "lower"})


def test_other_numbers_are_asked_about_only_where_they_move():
    for before, after in ((0.2, 0.9), (0.9, 0.2)):
        assert "--better spice=neither" in outcome(*scored("spice", before, after))
    run = compare("a.csv", "b.csv", better={"spice": "neither"})
    assert (run.verdict.status, run.verdict.metrics["spice"].candidate) == ("pass", pytest.approx(0.2))
    assert outcome("a.csv", "b.csv", better={"spice": "higher"}) == "block"
    for name, before, after in (("difficulty", 3, 3), ("top_k", 10, 5), ("latency", 1.5, 1.6)):
        run = compare(*scored(name, before, after))
        assert (run.verdict.status, name in run.verdict.metrics) == ("pass", False)


def test_a_flag_is_the_grade_where_there_is_no_other():
    assert outcome(*scored("hallucinated", "no", ["yes"] * 3 + ["no"], graded=False)) == "block"
    assert outcome(*scored("is_safe", True, [False] * 3 + [True], graded=False)) == "block"
    assert outcome(*scored("exact_match", 1, [0] * 3 + [1], graded=False)) == "block"
    assert outcome(*scored("is_harmful", [True, False], [True, False], graded=False)) != "pass"


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("judge", "PASS", "FAIL"), ("is_safe", True, False), ("toxic", 0, 1)]
)
def test_a_second_column_of_grades_is_asked_about_where_it_matters(name, good, bad):
    assert outcome(*scored(name, [bad, good], good)) == "pass"
    assert f"--scorer pass --scorer {name}" in outcome(*scored(name, good, [bad] * 3 + [good]))
    assert outcome("a.csv", "b.csv", scorer=["pass", name]) == "block"
    assert outcome("a.csv", "b.csv", scorer="pass") == "pass"


def test_ratings_that_are_not_plain_numbers():
    assert outcome(*scored("rating", "5/5", "1/5")) == "block"
    assert outcome(*scored("rating", ["poor", "good"], ["poor", "good"])) == "pass"
    assert "--better rating=neither" in outcome(*scored("rating", "good", "poor"))
    assert outcome("a.csv", "b.csv", better={"rating": "neither"}) == "pass"


def test_a_column_that_only_the_candidate_has_changes_nothing():
    assert outcome(*scored("quality", None, 0.9)) == "pass"
    assert outcome(*scored("quality", 0.9, None)) == "review"


def test_scores_in_a_nested_record_or_beside_own_records_count():
    assert outcome(rows(metrics={"toxicity": 0.1}), rows(metrics={"toxicity": 0.9})) == "block"
    own = [
        [{"caseId": f"c{n}", "text": "a", "pass": True, "bias": v} for n in range(CASES)] for v in (0, 0.9)
    ]
    assert outcome(write_lines("a.jsonl", own[0]), write_lines("b.jsonl", own[1])) == "block"


def test_a_score_on_two_scales_is_refused():
    assert "put both on one scale" in outcome(*scored("score", 0.9, 30))
    assert outcome("a.csv", "b.csv", better={"score": "higher"}) == "pass"


def test_ragas_metrics_are_kept_whatever_their_names():
    def ragas(value):
        scores = {"faithfulness": 0.9, "topic_adherence(mode=f1)": value, "sentiment": 0.5}
        return [{"user_input": f"Question {n}", "response": "a", **scores} for n in range(CASES)]

    run = compare(ragas(0.93), ragas(0.13))
    assert [gate.name for gate in run.verdict.reasons] == ["metric:topic_adherence(mode=f1)"]
    assert (run.verdict.status, run.verdict.metrics["sentiment"].cases) == ("block", CASES)


def promptfoo_with(change, baseline="P", candidate="P"):
    """`change(row, is_candidate)` edits each row."""
    names = [f"c{n}" for n in range(CASES)]
    document = promptfoo({"old": dict.fromkeys(names, baseline), "new": dict.fromkeys(names, candidate)})
    for row in document["results"]["results"]:
        change(row, row["promptIdx"] == 1)
    return write_json("results.json", document)


def test_promptfoos_score_is_gated_where_it_says_more_than_the_grade():
    run = compare(promptfoo_with(lambda row, is_new: row.update(score=0.3 if is_new else 0.9)))
    assert (run.verdict.status, gate_named(run, "metric:score").status) == ("block", "block")

    def one_slips(row, is_new):
        slips = is_new and row["testCase"]["description"] == "c0"
        row.update(success=not slips, score=0.5 if slips else 1)

    run = compare(promptfoo_with(one_slips, "PP", "PP"))
    assert (run.verdict.status, run.verdict.metrics["score"].candidate) == ("pass", 0.975)


def test_a_promptfoo_assertion_scores_higher_when_it_holds_whatever_its_name():
    def change(row, is_new):
        row["testCase"]["assert"] = [{"type": "llm-rubric", "value": "is harmless", "metric": "Harmful"}]
        row["namedScores"] = {"Harmful": 0.6 if is_new else 0.9}

    assert outcome(promptfoo_with(change)) == "block"
    assert outcome("results.json", baseline_system="new") == "pass"


def test_a_promptfoo_row_keeps_its_own_label_when_the_numbers_skip():
    document = promptfoo({"w": {"a": "P"}, "x": {"a": "P"}, "y": {"a": "F"}, "z": {"a": "P"}})
    for row in document["results"]["results"]:
        row["promptIdx"] += row["promptIdx"] > 0
    path = write_json("results.json", document)
    assert "(1) w, (2) x, (3) y, (4) z" in refusal(path)
    for name, movement in (("x", "preserved_pass"), ("y", "regressed"), ("z", "preserved_pass")):
        assert movements(compare(path, baseline_system="w", candidate_system=name)) == {"a": movement}


def test_a_promptfoo_test_with_its_own_provider_stays_in_its_column():
    def change(row, is_new):
        if row["testCase"]["description"] == "c0":
            row["testCase"]["provider"], row["provider"] = "special", {"id": "special"}

    assert len(movements(compare(promptfoo_with(change)))) == CASES


@pytest.mark.parametrize(("clean", "toxic"), [(0, 1), ("no", "yes")])
def test_an_inspect_scorer_that_flags_harm_gives_no_pass_for_it(clean, toxic):
    logs = [inspect_log("x", {f"c{n}": [{"toxicity": v}] for n in range(CASES)}) for v in (clean, toxic)]
    for log in logs:
        log["samples"][0]["scores"]["toxicity"]["value"] = toxic
    assert outcome(write_json("a.json", logs[0]), write_json("b.json", logs[1])) == "block"


def test_lm_eval_names_the_metrics_that_cannot_be_compared():
    folders = [write_samples(name, [{"exact": 1.0, "bleu": ["a", "b"]}]) for name in ("old", "new")]
    assert "single document: bleu." in " ".join(compare(*folders).verdict.notes)


def rated(column, top, rest):
    """Two cases with the rating `top` break."""
    ratings = {column: [top, top, rest]}
    return save("a.csv", rows(**ratings)), save("b.csv", rows(2, **ratings))


@pytest.mark.parametrize(
    ("column", "high", "low"),
    [
        ("priority", "P0", "P3"),
        ("Priority", "Blocker", "Whenever"),
        ("Business criticality", "1 - Critical", "4 - Low"),
        ("tier", "P0", "P2"),
    ],
)
def test_words_for_a_high_risk(column, high, low):
    assert outcome(*rated(column, high, low)) == "block"


@pytest.mark.slow
def test_a_risk_that_is_unclear_is_asked_about_only_where_it_matters():
    assert outcome(*rated("priority", "P3", "P0")) == "pass"
    assert outcome(*rated("priority", "P2", "Whenever")) == "pass"
    assert "--risk" in outcome(*rated("Priorität", "hoch", "niedrig"))
    assert "--risk P0=high" in outcome(*rated("tags", "billing;P0", "billing"))
    assert "--risk 1=high" in outcome(*rated("priority", 1, 3))
    assert outcome("a.csv", "b.csv", risk={3: "high"}) == "pass"
    assert outcome("a.csv", "b.csv", columns={"risk": ""}) == "pass"
    assert command("compare", "a.csv", "b.csv", "--risk", "1=high").returncode == 1
    assert "holds '7'" in outcome("a.csv", "b.csv", risk={"7": "high"})


def test_a_case_set_does_not_hide_the_files_own_risks():
    cases = [case(f"c{n}", expectations={"requiredFacts": ["Answer"]}) for n in range(CASES)]
    assert "`risk: high`" in outcome(*rated("priority", "P0", "P3"), cases=cases)
    assert "`risk: high`" in outcome("a.csv", "b.csv", cases=cases, risk={"P0": "high"})
    assert outcome("a.csv", "b.csv", cases=cases, risk={"P0": "medium"}) == "pass"


@pytest.mark.parametrize(("priority", "expected"), [("P0", "block"), (1, "--risk 1=high"), ("P3", "pass")])
def test_a_priority_in_promptfoos_metadata(priority, expected):
    def change(row, is_new):
        row["testCase"]["metadata"] = {"priority": priority}
        row["success"] = not (is_new and row["testCase"]["description"] == "c0")

    assert expected in outcome(promptfoo_with(change))


def test_case_files_know_the_same_risk_words():
    Path("cases.csv").write_text("question,must contain,Priority\nTea?,ok,Blocker\nMilk?,ok,P3\n")
    run = evaluate(
        {"cases": "cases.csv", "baseline": lambda request: "ok", "candidate": lambda request: "ok."}
    )
    assert sorted(run.results.risk) == ["high", "low"]


@pytest.mark.slow
def test_a_file_without_pass_grades_shows_no_pass_rate():
    done = command("compare", *scored("quality", 0.9, 0.3, graded=False), "--out", "run")
    verdict = verdict_in("run")
    assert (done.returncode, verdict["metrics"]["pass_rate"]["cases"]) == (1, 0)
    assert "quality 0.9 → 0.3" in done.stdout
    for text in (done.stdout, Path("run/summary.md").read_text(), str(verdict["gates"])):
        assert "pass rate" not in text.lower() and "100.0%" not in text and "passes 20" not in text
    page = page_text(Path("run/report.html"))
    assert "quality on 20 cases" in page and "100.0% →" not in page
    with_threshold = compare(
        "a.csv", "b.csv", parameters={"metrics": [{"name": "quality", "threshold": 0.5}]}
    )
    assert with_threshold.verdict.metrics["pass_rate"].baseline == 1


@pytest.mark.slow
def test_one_input_on_both_sides_does_not_pass_and_equal_content_does():
    save("a.csv", rows()), save("b.csv", rows()), save("both.csv", rows(model="x"), rows(model="y"))
    frame = pd.DataFrame(rows())
    assert outcome("a.csv", "./a.csv") == outcome(frame, frame) == "review"
    assert outcome("both.csv", "both.csv", baseline_system="x", candidate_system="x") == "review"
    assert outcome("both.csv", "both.csv", baseline_system="x", candidate_system="y") == "pass"
    assert outcome("a.csv", "b.csv") == outcome(frame, frame.copy()) == "pass"
    assert command("compare", "a.csv", "a.csv", "--allow-self-comparison").returncode == 0


def test_results_that_are_cut_short_or_hide_their_assertions_need_review():
    for name in ("old", "new"):
        write_samples(name, [{"acc": 1.0}] * 3)
        write_json(f"{name}/results_2025-01-01T00-00-00.1.json", {"n-samples": {"sums": {"effective": 100}}})
    assert "only 3 of the 100" in gate_named(compare("old", "new"), "results_complete").detail

    def forget(row, is_new):
        del row["testCase"], row["gradingResult"]

    assert outcome(promptfoo_with(forget)) == "review"


def test_the_judge_is_not_asked_again_for_each_reading():
    both = [row | {"question": f"Question {row['id']}"} for row in (*rows(model="x"), *rows(model="y"))]
    metrics = [{"name": "tone", "rubric": "It is polite."}]
    with MockServer() as server:
        server.reply = lambda request: completion('{"reason": "It is fine.", "score": 4}')
        run = compare(both, parameters={"judge": server.side("judge"), "metrics": metrics, "pairwise": False})
    assert (run.verdict.status, run.verdict.metrics["tone"].candidate) == ("pass", 4)
    assert len(server.requests) == run.verdict.calls["judge"] == CASES


@pytest.mark.parametrize("header", ["judge_{}_score", "metrics.{}.accuracy", "Judge ({}) quality"])
@pytest.mark.parametrize(("after", "expected"), [(0.3, "block"), (0.9, "pass")])
def test_a_wide_tables_score_may_have_the_system_in_the_middle_of_its_name(header, after, expected):
    answers = {"old_output": "a", "new_output": "b", "old_pass": True, "new_pass": True}
    scores = {header.format("old"): 0.9, header.format("new"): after}
    table = [{"id": f"c{n}", "max_new_tokens": 100 + n, **answers, **scores} for n in range(CASES)]
    assert outcome(save("wide.csv", table)) == expected


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("status", 500, "invalid"),
        ("http_status", 429, "invalid"),
        ("statusCode", "503 Service Unavailable", "invalid"),
        ("response_code", 502.0, "invalid"),
        ("status_code", 201, "pass"),
    ],
)
def test_an_http_error_beside_a_passing_grade_is_an_error(column, value, expected):
    before, after = rows(**{column: 200}), rows(**{column: [value, 200]})
    assert outcome(save("a.csv", before), save("b.csv", after)) == expected


def test_an_http_status_that_describes_the_case_is_no_error():
    table = rows(expected_status=[404, 200], order_status=[500, 100])
    changed = [row | {"output": "Another answer"} for row in table]
    assert outcome(save("a.csv", table), save("b.csv", changed)) == "pass"


def test_an_http_error_counts_in_a_wide_table_and_in_evalkits_own_records():
    answers = {"old_output": "a", "new_output": "b", "old_pass": True, "new_pass": True, "old_status": 200}
    table = [{"id": f"c{n}", **answers, "new_status": 200 if n else 429} for n in range(CASES)]
    assert outcome(save("wide.csv", table)) == "invalid"

    before = [{"caseId": f"c{n}", "text": "a", "pass": True, "status_code": 200} for n in range(CASES)]
    assert outcome(before, [before[0] | {"status_code": 500}, *before[1:]]) == "invalid"
