"""Metrics that are the user's own functions, and Python checks that return a score."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import case, command, commit_all, gate_named, verdict_in, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(str(number), expectations={}) for number in range(12)]
MODULE = "def brevity(output):\n    return 1 / len(output.text.split())\n"
LENIENT = "def brevity(output):\n    return 1.0\n"
NAMED = [{"name": "brevity", "python": "my_metrics:brevity"}]
WORDY = "yes of course certainly"


def brevity(output):
    return 1 / len(output.text.split())


def settings(old="yes", new="sure", **more):
    sides = {
        side: {"recorded": [{"caseId": known["id"], "text": text} for known in CASES]}
        for side, text in (("baseline", old), ("candidate", new))
    }
    return {"cases": CASES, **sides, **more}


def evaluate(out=None, **more):
    return evalkit.evaluate(settings(**more), out=out)


def scored(function, **more):
    return [{"type": "python", "name": "short", "value": function, "threshold": 0.5, **more}]


def first_grade(run):
    return run.outputs.iloc[0]


async def brevity_of_case(output, case):
    assert case.id == output.case_id
    return np.float32(brevity(output))


@pytest.mark.parametrize("metric", [brevity, NAMED[0], {"name": "brevity", "python": brevity_of_case}])
@pytest.mark.parametrize(("new", "status", "score"), [("sure", "pass", 1), (WORDY, "block", 0.25)])
def test_a_function_is_gated_like_any_metric(metric, new, status, score):
    Path("my_metrics.py").write_text(MODULE)
    verdict = evaluate(new=new, metrics=[metric]).verdict
    assert (verdict.status, verdict.metrics["brevity"].candidate) == (status, score)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"better": "lower"}, "pass"),
        ({"margin": 0.8}, "pass"),
        ({"gated": False}, "pass"),
        ({"gated": False, "threshold": 0.5}, "block"),
    ],
)
def test_it_takes_a_metric_s_options(options, status):
    metrics = [{"name": "brevity", "python": brevity, **options}]
    run = evaluate(new=WORDY, metrics=metrics, checks=[{"type": "contains", "value": "yes"}])
    assert run.verdict.status == status


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda output: 1 / 0, "ZeroDivisionError"),
        (lambda output: float("nan"), "gave nan"),
        (lambda output: float("inf"), "gave inf"),
        (lambda output: 10**400, "a finite number"),
        (lambda output: "0.5", "gave '0.5'"),
        (lambda output: np.ones(2), "a finite number"),
    ],
)
@pytest.mark.parametrize("as_check", [False, True])
def test_a_bad_result_is_no_grade_and_never_zero(function, reason, as_check):
    given = {"checks": scored(function)} if as_check else {"metrics": [{"name": "short", "python": function}]}
    run = evaluate(**given)
    assert run.verdict.status == "invalid" and run.verdict.metrics["short"].cases == 0
    assert reason in first_grade(run).reason


def test_none_means_that_it_does_not_apply():
    def partly(output, case):
        return None if case.id == "0" else 1

    checks = [{"type": "contains", "value": "s"}]
    run = evaluate(metrics=[partly], checks=checks)
    assert (run.verdict.status, run.verdict.metrics["partly"].cases) == ("pass", 11)
    assert evaluate(metrics=[{"name": "never", "python": lambda output: None}]).verdict.status == "review"


@pytest.mark.parametrize("name", ["faithfulness", "context_recall", "exact_match"])
def test_it_may_have_a_built_in_metric_s_name(name):
    given = settings(new=WORDY, metrics=[{"name": name, "python": brevity}])
    for side in ("baseline", "candidate"):
        given[side]["revisions"] = {"retrieval": "v1"}
    assert gate_named(evalkit.evaluate(given), f"metric:{name}").status == "block"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metrics": [lambda output: 1]}, "name: is missing"),
        ({"metrics": [{"name": "m", "python": "absent:score"}]}, "cannot import absent"),
        ({"metrics": [{"name": "m", "python": lambda: 1}]}, r"must take \(output\)"),
        ({"metrics": [{"name": "m", "python": brevity, "rubric": "Short"}]}, "both `rubric` and `python`"),
        ({"checks": scored(brevity) * 2}, "already a metric's name"),
        ({"checks": scored(brevity), "metrics": [{"name": "short", "better": "lower"}]}, "not-python"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(evalkit.InputError, match=message):
        evaluate(**given)


@pytest.mark.parametrize(("new", "first", "second"), [(WORDY, 1, 3), ("sure", 0, 0)])
def test_an_edit_regrades_and_needs_review_if_it_may_hide_a_fall(new, first, second):
    Path("my_metrics.py").write_text(MODULE)
    file = write_parameters(**settings(new=new, metrics=NAMED))
    assert command("gate", file, "--out", "outputs/pr").returncode == first
    Path("my_metrics.py").write_text(LENIENT.replace("1.0", "2.0"))
    assert command("gate", file, "--out", "outputs/pr").returncode == second
    assert verdict_in("outputs/pr")["metrics"]["brevity"]["candidate"] == 2


@pytest.mark.parametrize(
    ("code", "metrics", "message"),
    [
        (LENIENT, NAMED, "changed in my_metrics"),
        (LENIENT.replace("brevity", "easy"), [NAMED[0] | {"python": "my_metrics:easy"}], "another function"),
        ("", [], "brevity was removed"),
    ],
)
def test_a_pull_request_cannot_ease_it_unnoticed(code, metrics, message):
    Path("my_metrics.py").write_text(MODULE)
    file = write_parameters(**settings(metrics=NAMED))
    commit_all()
    assert evalkit.evaluate(file, gates_from="main").verdict.status == "pass"
    Path("my_metrics.py").write_text(code)
    run = evalkit.evaluate(write_parameters(**settings(metrics=metrics)), gates_from="main")
    assert run.verdict.status == "review" and message in gate_named(run, "cases_kept").detail


def test_a_stored_run_opens_and_compares_without_its_function():
    evaluate("outputs/pr", new=WORDY, metrics=[brevity])
    [stored] = json.loads(Path("outputs/pr/manifest.json").read_text())["gates"]["metrics"]
    assert stored["python"] == "<function brevity>"
    assert evalkit.compare("outputs/pr").verdict.metrics["brevity"].candidate == 0.25
    assert evaluate("outputs/pr", new=WORDY, metrics=[brevity]).manifest.loosened == []


def test_a_bridge_runs_only_the_project_s_own_metrics():
    Path("my_metrics.py").write_text(MODULE)
    evaluate("outputs/old", metrics=NAMED)
    evaluate("outputs/new", metrics=NAMED)
    assert command("bridge", "outputs/old", "outputs/new", "--out", "outputs/a").returncode == 0
    evaluate("outputs/foreign", metrics=[{"name": "brevity", "python": "builtins:callable"}])
    done = command("bridge", "outputs/foreign", "outputs/new", "--out", "outputs/b")
    assert done.returncode == 2 and "it would run builtins" in done.stderr


def test_redaction_covers_the_reason():
    def fails(output):
        raise ValueError(output.text)

    evaluate("outputs/pr", new="My rash", metrics=[fails], redact="everything")
    for name in ("verdict.json", "summary.md", "junit.xml"):
        assert "My rash" not in Path("outputs/pr", name).read_text()


def test_a_noise_run_measures_it():
    Path("my_metrics.py").write_text(MODULE)
    Path("app.py").write_text("def old(request): return 'yes'\ndef new(request): return 'sure'\n")
    given = {"cases": CASES, "baseline": {"python": "app:old"}, "candidate": {"python": "app:new"}}
    evalkit.measure_noise(given | {"metrics": NAMED}, out="outputs/noise")
    run = evalkit.evaluate(given | {"metrics": NAMED, "noise": "outputs/noise"})
    assert run.verdict.metrics["brevity"].noise_source == "noise run"


def test_it_runs_on_a_cluster():
    pytest.importorskip("distributed", reason="needs the extra `dask`")
    verdict = evaluate(new=WORDY, metrics=[brevity], checks=scored(brevity), cluster="local").verdict
    assert verdict.metrics["brevity"].candidate == verdict.metrics["short"].candidate == 0.25


@pytest.mark.parametrize(
    ("result", "passed"),
    [
        (0.5, True),
        (0.49, False),
        ((0.1, "Too long"), False),
        ({"score": 0.9, "reason": "Short"}, True),
        ({"pass": True, "score": 0.1}, False),
        ({"pass": False, "score": 0.9}, False),
        (True, True),
    ],
)
def test_a_check_s_threshold_decides(result, passed):
    assert first_grade(evaluate(checks=scored(lambda output: result))).passed == passed


@pytest.mark.parametrize("result", [1, 0.01, {"score": 1.0}])
def test_a_score_without_a_threshold_does_not_pass(result):
    run = evaluate(checks=[lambda output: result])
    assert run.verdict.status == "invalid" and "needs a `threshold`" in first_grade(run).reason


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"threshold": 0.1}, "block"),
        ({"threshold": 0.1, "name": "error_rate"}, "block"),
        ({"threshold": 2, "type": "not-python"}, "pass"),
    ],
)
def test_a_check_s_score_is_compared_in_the_direction_that_passes(options, status):
    [check] = scored(brevity, **options)
    run = evaluate(new=WORDY, checks=[check])
    assert run.outputs.passed.all() and gate_named(run, f"metric:{check['name']}").status == status


def test_a_case_s_own_check_is_reported_under_its_function_s_name():
    Path("my_metrics.py").write_text(MODULE)
    check = {"type": "python", "value": "my_metrics:brevity", "threshold": 0.5}
    cases = [case(known["id"], expectations={"checks": [check]}) for known in CASES]
    file = write_parameters(**settings(new=WORDY, cases=cases))
    assert command("gate", file, "--out", "outputs/pr").returncode == 1
    assert verdict_in("outputs/pr")["metrics"]["brevity"]["candidate"] == 0.25
