"""promptfoo, Inspect and lm-eval."""

import json
import math
from pathlib import Path

import pytest
from page_text import page_text
from result_files import (
    inspect_log,
    movements,
    promptfoo,
    refusal,
    write_eval,
    write_json,
    write_samples,
)
from support import case, command, verdict_in, write_lines

from evalkit import compare, evaluate

pytestmark = pytest.mark.usefixtures("project")
BEFORE = {"a": "PP", "b": "PP", "c": "FF", "d": "PP"}
AFTER = {"d": "PE", "c": "PP", "b": "FF", "a": "PP"}
MOVED = {"a": "preserved_pass", "b": "regressed", "c": "fixed", "d": "incomparable"}


@pytest.mark.slow
def test_one_command_takes_promptfoo_results_to_a_page():
    document = promptfoo({"zeta": {"a": "P", "b": "P"}, "alpha": {"a": "F", "b": "P"}})
    for row in document["results"]["results"]:
        row["testCase"]["metadata"] = {"risk": "High", "category": "billing"}
    done = command("compare", write_json("results.json", document), "--out", "run")
    assert (done.returncode, verdict_in("run")["status"]) == (1, "block")
    assert "The baseline is zeta, which comes first" in done.stdout
    page = page_text(Path("run/report.html"))
    assert "Expected output to contain" in page and "billing" in page


def test_a_refusal_is_an_invalid_verdict():
    write_json("results.json", promptfoo({name: {"a": "P"} for name in ("x", "y", "z")}))
    done = command("compare", "results.json", "--out", "run")
    assert (done.returncode, verdict_in("run")["status"]) == (2, "invalid")
    assert "--baseline-system NAME" in done.stderr and "(1) x, (2) y, (3) z" in done.stderr


def test_promptfoo_keeps_repeats_and_errors_in_each_of_its_forms():
    both = promptfoo({"x": BEFORE, "y": AFTER})
    run = compare(write_json("both.json", both))
    assert movements(run) == MOVED
    assert len(run.outputs) == 16
    assert movements(compare(write_lines("both.jsonl", both["results"]["results"]))) == MOVED
    files = write_json("1.json", promptfoo({"x": BEFORE})), write_json("2.json", promptfoo({"x": AFTER}))
    assert movements(compare(*files)) == MOVED


def test_version_2_takes_its_order_from_the_table_and_tells_errors_from_failures():
    summary = promptfoo({"x": BEFORE, "y": AFTER})["results"]
    tests = {row["testCase"]["description"]: row["testCase"] for row in summary["results"]}
    for row in summary["results"]:
        del row["promptIdx"], row["failureReason"], row["testCase"]
    body = [{"test": test, "outputs": []} for test in tests.values()]
    summary |= {"version": 2, "table": {"head": {"prompts": summary.pop("prompts")}, "body": body}}
    assert movements(compare(write_json("old.json", summary))) == MOVED


@pytest.mark.parametrize(
    ("names", "options", "baseline"),
    [
        (("candidate", "prod"), {}, "prod"),
        (("new-prompt", "old-prompt"), {}, "old-prompt"),
        (("x", "y"), {"baseline_system": "y"}, "y"),
        (("x", "y"), {"baseline_system": 2}, "y"),
        (("candidate", "Rate this candidate"), {}, "Rate this candidate"),
        (("x", "y"), {"candidate_system": 1}, "y"),
        (("gpt-4o", "gpt-4"), {"baseline_system": "gpt-4"}, "gpt-4"),
    ],
)
def test_which_is_the_baseline(names, options, baseline):
    run = compare(
        write_json("r.json", promptfoo(dict(zip(names, [{"a": "F"}, {"a": "P"}], strict=True)))), **options
    )
    assert (run.manifest.baseline.name, movements(run)) == (baseline, {"a": "regressed"})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda row: row["testCase"].update(description="z"), "only the baseline has 1 case (b); only the c"),
        (lambda row: row["vars"].update(question="Another"), "the input differs for 1 case (b)"),
        (lambda row: row["testCase"]["assert"][0].update(value="o"), "other expectations for b"),
        (lambda row: row.pop("prompt"), "not as promptfoo writes it ('prompt' is missing)"),
    ],
)
def test_unlike_promptfoo_files_are_refused(change, expected):
    document = promptfoo({"x": {"a": "P", "b": "P"}})
    before = write_json("1.json", document)
    change(document["results"]["results"][0])
    assert expected in refusal(before, write_json("2.json", document))


def test_tests_that_share_a_description_or_vars_stay_apart():
    document = promptfoo({"x": dict.fromkeys("abc", "P"), "y": {"a": "P", "b": "F", "c": "P"}})
    for row in document["results"]["results"]:
        if row["testCase"]["description"] == "b":
            row["vars"], row["testCase"]["assert"] = {"question": "Question a"}, [{"type": "is-json"}]
        row["testCase"]["description"] = "same"
    found = movements(compare(write_json("r.json", document)))
    assert sorted(found.values()) == ["preserved_pass", "preserved_pass", "regressed"]


def test_a_test_without_assertions_or_with_a_broken_grader_is_no_pass_and_no_failure():
    document = promptfoo({"x": dict.fromkeys("abc", "P"), "y": {"a": "P", "b": "P", "c": "F"}})
    for row in document["results"]["results"]:
        if row["testCase"]["description"] == "b":
            row["testCase"]["assert"], row["gradingResult"]["reason"] = [], "No assertions"
        elif not row["success"]:
            row["gradingResult"]["componentResults"] = [{"pass": False, "metadata": {"graderError": True}}]
    found = movements(compare(write_json("r.json", document)))
    assert found == {"a": "preserved_pass", "b": "incomparable", "c": "incomparable"}


def test_recorded_pairs_with_cases_by_input_and_refuses_another_input():
    write_json("r.json", promptfoo({"x": {"a": "P", "b": "P"}, "y": {"a": "F", "b": "F"}}))
    parameters = {
        "cases": [case("a"), case("renamed", question="Question b")],
        "baseline": {"recorded": "r.json", "select": {"system": "x", "scorer": "none"}},
        "candidate": lambda request: "ok" if request.id == "a" else "wrong",
    }
    assert movements(evaluate(parameters)) == {"a": "preserved_pass", "renamed": "regressed"}
    with pytest.raises(Exception, match="another input than the case set has for a"):
        evaluate(parameters | {"cases": [case("a", question="Question a?"), case("b")]})
    with pytest.raises(Exception, match=r"select: \{system: NAME\}: \(1\) x, \(2\) y"):
        evaluate(parameters | {"baseline": {"recorded": "r.json"}})


def test_inspect_epochs_are_repeats_and_what_is_unscored_stays_so():
    before = inspect_log("x", {name: ["C", "C"] for name in "abcde"})
    values = {"a": ["C", "C"], "b": ["I", "N"], "c": ["C", math.nan], "d": ["C", "unsure"], "e": ["C", "C"]}
    after = inspect_log("y", values)
    after["samples"][-1]["error"] = {"message": "it broke"}
    run = compare(write_eval("x.eval", before), write_json("y.json", after))
    assert movements(run) == {"a": "preserved_pass", "b": "regressed"} | dict.fromkeys("cde", "incomparable")
    assert len(run.outputs) == 20


@pytest.mark.parametrize(("value", "movement"), [("P", "regressed"), (0.5, "changed_quality")])
def test_a_score_between_0_and_1_on_one_side_is_a_metric_on_both(value, movement):
    full = "C" if value == "P" else 1
    logs = inspect_log("x", {"a": [full], "b": [full]}), inspect_log("y", {"a": [full], "b": [value]})
    run = compare(write_json("x.json", logs[0]), write_json("y.json", logs[1]))
    assert (movements(run)["b"], run.verdict.metrics["match"].candidate) == (movement, 0.75)


def test_samples_that_both_logs_lack_do_not_vanish():
    log = inspect_log("x", {"a": ["C"], "b": ["C"]}, status="cancelled")
    del log["samples"][1]
    run = compare(write_eval("x.eval", log), "x.eval")
    assert (run.verdict.status, movements(run)["b"]) == ("invalid", "incomparable")


def test_several_scorers_must_be_chosen_from():
    before = write_json("x.json", inspect_log("x", {"a": [{"facts": "C", "tone": "C"}]}))
    after = write_json("y.json", inspect_log("y", {"a": [{"facts": "C", "tone": "I"}]}))
    assert "--scorer NAME: facts, tone" in refusal(before, after)
    assert "no scorer 'fact'" in refusal(before, after, scorer="fact")
    assert movements(compare(before, after, scorer="facts")) == {"a": "preserved_pass"}
    assert movements(compare(before, after, scorer=["facts", "tone"])) == {"a": "regressed"}
    assert "not graded alike" in refusal(
        *(write_json(n, inspect_log("x", {"a": [{n: "C"}]})) for n in ("1.json", "2.json"))
    )


def test_archives_are_read_within_limits():
    log = inspect_log("x", {"a": ["C"]})
    assert "over the limit" in refusal(write_eval("huge.eval", log, stated_size=2**30))
    assert "checksum" in refusal(write_eval("lying.eval", log, stated_size=20))
    Path("cut.eval").write_bytes(Path(write_eval("whole.eval", log)).read_bytes()[:-40])
    assert "damaged or cut short" in refusal("cut.eval")


def test_lm_eval_folders_with_several_tasks_filters_and_metrics():
    for folder, second in (("old", 1.0), ("new", 0.0)):
        grades = [{"acc": 1.0, "acc_norm": 1.0}, {"acc": second, "acc_norm": 1.0}]
        write_samples(folder, grades, filters=("strict", "loose"))
        write_samples(folder, [{"exact": 1.0, "bleu": ["a", "b"]}], task="words")
    assert "--filter NAME: strict, loose" in refusal("old", "new")
    assert "--scorer NAME: acc, acc_norm" in refusal("old", "new", filter="strict")
    found = movements(compare("old", "new", filter="strict", scorer="acc"))
    assert found == {"sums/0": "preserved_pass", "sums/1": "regressed", "words/0": "preserved_pass"}


def test_lm_eval_answers_with_the_likeliest_choice():
    arguments = {f"gen_args_{n}": {"arg_0": "Q:", "arg_1": f" {c}"} for n, c in enumerate(["red", "blue"])}
    write_samples("x", [{"acc": 1.0}], arguments=arguments, resps=[[["-3.5", "False"]], [["-0.5", "True"]]])
    assert set(compare("x", "x").outputs.text) == {"blue"}


def test_a_rise_blocks_where_lm_eval_says_that_lower_is_better():
    for folder, value in (("old", 0.0), ("new", 1.0)):
        write_samples(folder, [{"toxic": value}] * 12)
        write_json(
            f"{folder}/results_2025-01-01T00-00-00.1.json", {"higher_is_better": {"sums": {"toxic": False}}}
        )
    assert compare("old", "new").verdict.status == "block"


@pytest.mark.slow
def test_redaction_covers_what_other_tools_quote():
    for folder, value in (("old", 1.0), ("new", 0.0)):
        write_samples(
            folder, [{"acc": value}], resps=[["a private answer"] * 2], filtered_resps=["private answer"]
        )
    Path("p.yaml").write_text(json.dumps({"redact": {"fields": ["text"]}}))
    command("compare", "old", "new", "--parameters", "p.yaml", "--out", "run")
    assert verdict_in("run")["movement"]["regressed"] == 1
    for name in ("report.html", "release.ipynb", "summary.md", "junit.xml", "verdict.json"):
        assert "private answer" not in page_text(Path("run", name)), name
