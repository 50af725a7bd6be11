import csv
import json
import shutil
from pathlib import Path

import fsspec
import pandas as pd
import pytest
from support import REPOSITORY, case, command, recorded

import evalkit
from evalkit import InputError
from evalkit.workflows.history import answers, charts

pytestmark = pytest.mark.usefixtures("project")
CASES = [case("a", "high", tags=["billing"]), case("b", tags=["billing", "api"]), case("c", tags=["api"])]


def release(name, before, after, cases=CASES, prompts=("v1", "v1"), **more):
    """`before` and `after` have a letter for each case."""
    sides = {
        side: recorded(dict(zip((row["id"] for row in cases), letters, strict=True)))
        | {"name": name, "revisions": {"prompt": prompt}}
        for side, letters, prompt in zip(("baseline", "candidate"), (before, after), prompts, strict=True)
    }
    return evalkit.evaluate({"cases": cases, **sides, **more}, f"outputs/{name}")


@pytest.fixture
def history(project):
    # Named against their order.
    release("z", "FPP", "PPP", prompts=("v1", "v2"))
    release("y", "PPP", "FFP", prompts=("v2", "v3"))
    release("x", "PPP", "EFF")
    release("w", "PPFP", "PFFP", [*CASES[:2], case("c", question="Other", tags=["api"]), case("d")])
    release("v", "PPF", "PPF", checks=[{"type": "contains", "value": "o"}])
    return evalkit.load_history()


def test_lines_break_where_the_measure_changed_and_invalid_runs_stay_out(history):
    trend = history.trend()
    assert list(trend.candidate) == ["z", "y", "w", "v"]
    assert list(trend["mean"]) == pytest.approx([1, 1 / 3, 1 / 2, 2 / 3])
    assert list(trend.line_break.fillna("")) == ["", "", "case set", "case set and evaluator"]
    assert (
        (trend.low >= 0) & (trend.low < trend["mean"]) & (trend["mean"] <= trend.high) & (trend.high <= 1)
    ).all()
    figure = charts.trend(history)
    assert [y is None for y in figure.data[1].y] == [False, False, True, False, True, False, True]
    assert [label.text for label in figure.layout.annotations] == [
        "case set changed",
        "case set and evaluator changed",
    ]


def test_the_questions(history):
    tags = history.regressing_tags()
    assert tags[["tag", "regressed", "compared"]].to_numpy().tolist() == [["billing", 3, 8], ["api", 2, 8]]
    prompts = history.prompt_revisions()
    assert [text[:2] for text in prompts.prompt_after] == ["v2", "v3"]
    assert list(prompts.finding) == ["may have helped", "may have hurt"]
    assert history.first_breaks().set_index("case_id").first_broke.to_dict() == {"c": 4, "a": 2, "b": 2}
    assert "a first broke in run #2 y" in answers.first_break(history, "a").text
    assert "before that run's own change" in answers.first_break(history, "c").text
    assert history.changed_inputs()[["case_id", "number"]].to_numpy().tolist() == [["c", 4], ["c", 5]]
    with pytest.raises(InputError, match="no valid run compared a case 'e'"):
        history.case("e")


def test_latency_cost_and_a_metric_of_any_name():
    name = 'odd" name'
    for latency in (100, 300):
        rows = [{"caseId": row["id"], "text": "ok", "cost": 0.5, "scores": {name: 4}} for row in CASES]
        baseline, candidate = (
            {"recorded": [row | {"latencyMs": ms} for row in rows]} for ms in (200, latency)
        )
        evalkit.evaluate({"cases": CASES, "baseline": baseline, "candidate": candidate})
    release("unmeasured", "PPP", "PPP")
    history = evalkit.load_history()
    table = history.tradeoffs()
    assert (list(table.latency_ms_delta[:2]), list(table.priced_cases), table.cost[0]) == (
        [-100, 100],
        [3, 3, 0],
        0.5,
    )
    assert list(history.trend(name).cases) == [3, 3, 0] and history.trend(name)["mean"][0] == 4
    assert "unknown" in answers.everything(history, name)


def test_a_judge_that_begins_to_favour_the_first_answer_shows():
    def judge(request):
        first = str(request.vars["material"]["first"])
        winner = "first" if "fine" in first or "hard" in str(request.vars["material"]) else "second"
        return {
            "reason": "r",
            "violated_by_first": [],
            "violated_by_second": [],
            "winner": winner,
            "serious": False,
        }

    cases = [case(str(n), "high") for n in range(10)]
    for word in ("ok", "ok hard"):
        sides = [
            {"recorded": [{"caseId": row["id"], "text": text} for row in cases]} for text in ("ok fine", word)
        ]
        sides[0]["recorded"][0]["text"] = "fine"
        run = evalkit.evaluate({"cases": cases, "baseline": sides[0], "candidate": sides[1], "judge": judge})
    run.decide({"case_id": "1", "decision": "grader-wrong", "by": "Someone", "note": "No"})
    vote = {"caseId": "2", "by": "Someone", "winner": "candidate", "pair": "", "time": ""}
    (run.path / "votes.jsonl").write_text(json.dumps(vote) + "\n")
    history = evalkit.load_history()
    counts = {
        (row.number, row.against): (row.disagreed, row.cases)
        for row in history.judge_disagreement().itertuples()
    }
    assert [counts[1, "checks"], counts[1, "itself"], counts[2, "itself"]] == [(1, 1), (0, 10), (10, 10)]
    assert counts[2, "votes"] == counts[2, "decisions"] == (1, 1)
    assert "rising with itself" in answers.judge_disagreement(history).text


def test_folders_that_cannot_count_are_named_and_skipped():
    good = release("good", "PPP", "PPP").path
    harms = {
        "copy": lambda path: None,
        "results.parquet is damaged": lambda path: (path / "results.parquet").write_bytes(b"PAR1"),
        "no results.parquet": lambda path: (path / "results.parquet").unlink(),
        "unfinished": lambda path: (path / "verdict.json").unlink(),
        "manifest.json is damaged": lambda path: (path / "manifest.json").write_bytes(b"\xff{"),
        "shadow stage": lambda path: edit(path / "manifest.json", stage="shadow"),
        "format version 99": lambda path: edit(path / "manifest.json", format_version=99),
        "does not belong": lambda path: edit(path / "manifest.json", run_id="another"),
    }
    for name, harm in harms.items():
        harm(Path(shutil.copytree(good, f"outputs/older [1]/{name}", copy_function=shutil.copy)))
    Path("outputs/old-format").symlink_to(REPOSITORY / "tests/fixtures/run-format-1")
    history = evalkit.load_history()
    assert sorted(history.runs.folder) == ["outputs/good", "outputs/old-format"]
    assert sorted(
        Path(folder).name for folder, reason in history.skipped if Path(folder).name in reason
    ) == sorted(harms)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_object_storage_gives_the_same_answers(history):
    store = fsspec.filesystem("memory")
    store.put("outputs", "/bucket/runs", recursive=True)
    try:
        remote = evalkit.load_history("memory://bucket/runs")
        query = "from eval_case_results order by run_id, case_id"
        pd.testing.assert_frame_equal(remote.sql(query), history.sql(query))
        pd.testing.assert_frame_equal(remote.changed_inputs(), history.changed_inputs())
    finally:
        store.rm("/bucket", recursive=True)
    for address in ("memory://bucket/runs", "unheard-of://bucket", "absent"):
        with pytest.raises(InputError, match=address):
            evalkit.load_history(address)


def test_sql_only_reads_the_history(history):
    assert (
        history.sql("select sum(candidate_trials) n from eval_case_results where case_id = ?", "b").n[0] == 5
    )
    Path("own.csv").write_text("a\n1\n")
    for query in ("drop view compared", "from 'own.csv'", "selec 1", "select absent from eval_runs", ""):
        with pytest.raises(InputError):
            history.sql(query)


def test_the_command_answers_queries_and_exports():
    assert "no finished run" in command("history").stdout
    release("one", "PP", "PF", [case("=1+1"), case("b", tags=["\x1b[2Jx"])])
    Path("outputs/broken").mkdir()
    shown = command("history").stdout
    assert shown.count("## ") == 6 and "outputs/broken" in shown and "\x1b" not in shown
    done = command("history", "--sql", "select case_id, -1 as n from eval_case_results order by 1")
    assert (done.stdout, "outputs/broken" in done.stderr) == ('"case_id","n"\n"\'=1+1",-1\n"b",-1\n', True)
    assert command("history", "--export", "all.csv").returncode == 0
    with Path("all.csv").open() as file:
        assert [row["movement"] for row in csv.DictReader(file)] == ["preserved_pass", "regressed"]


def test_one_runs_redaction_covers_the_whole_history_and_its_exports():
    cases = [
        case("kim@example.com", tags=["for lee@example.com"], metadata={"to": "al@example.com"}),
        case("b"),
    ]
    release("before", "PP", "PP", cases, prompts=("v1", "ask max@example.com"))
    release("after", "PPP", "PFP", [case("abe@example.com"), *cases], redact={"patterns": ["email"]})
    history = evalkit.load_history()
    assert list(history.case("kim@example.com").broke) == [False, True]
    assert [history.export(name) for name in ("all.csv", "all.jsonl", "all.parquet")] == [5, 5, 5]
    texts = [
        Path("all.csv").read_text(),
        Path("all.jsonl").read_text(),
        pd.read_parquet("all.parquet").to_csv(),
    ]
    assert "@example" not in "".join(
        [*texts, answers.everything(history), history.prompt_revisions().to_csv(), history.results.to_csv()]
    )


def test_a_list_argument_that_changed_is_named_and_the_code_is_not_blamed():
    Path("listing_app.py").write_text("def answer(request, words, prompt_examples):\n    return words[0]\n")
    for name, changed in {"words": ["no"], "prompt_examples": ["b"]}.items():
        before = {"words": ["ok"], "prompt_examples": ["a"]}
        old, new = (
            {"python": "listing_app:answer", "arguments": a} for a in (before, before | {name: changed})
        )
        evalkit.evaluate({"cases": CASES[:1], "baseline": old, "candidate": new})
    history = evalkit.load_history()
    assert "That candidate changed the value of words." in answers.first_break(history, "a").text
    assert history.prompt_revisions()[["number", "also_changed"]].to_numpy().tolist() == [[2, ""]]


def test_every_promoted_run_is_marked():
    runs = [release(name, "FPP", "PPP") for name in "abcd"]
    evalkit.promote(runs[0].path, by="Support", reason="Read")
    # As where CI's folder is downloaded to promote it.
    evalkit.promote(shutil.copytree(runs[2].path, "downloaded"), by="QA", reason="Read")
    history = evalkit.load_history()
    assert list(history.runs.promoted.fillna("").str[11:]) == ["by Support", "", "by QA", ""]
    assert answers.trend(history).text.count(", promoted") == 2
    assert "Run #3 c was promoted on" in answers.overview(history).text
    assert next(trace.x for trace in charts.trend(history).data if trace.name == "promoted") == (1, 3)


def test_with_a_remembered_baseline_a_latency_and_its_change_are_of_the_same_cases():
    async def old(request):
        return {"text": "ok", "latencyMs": 10 * int(request.id) ** 2}

    async def new(request):
        return {"text": "ok", "latencyMs": 10 * int(request.id) ** 2 + 5}

    for _ in range(2):
        run = evalkit.evaluate(cases=[case(str(n), "low") for n in range(60)], baseline=old, candidate=new)
    latency, history = run.verdict.metrics["latency_ms"], evalkit.load_history()
    assert 0 < latency.cases < 60
    trend, tradeoff = history.trend("latency_ms").iloc[-1], history.tradeoffs().iloc[-1]
    expected = pytest.approx((latency.cases, latency.candidate, 5))
    assert (trend.cases, trend["mean"], trend["mean"] - trend.baseline) == expected
    assert (tradeoff.timed_cases, tradeoff.latency_ms, tradeoff.latency_ms_delta) == expected
