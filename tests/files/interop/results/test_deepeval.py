"""DeepEval's test runs."""

import json
from pathlib import Path

import pytest

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def saved(path, bias=None, order=1, wrap=False, **changes):
    """Twelve tests, named by their position, as DeepEval does. `changes` apply to one test's last metric."""

    def test(position, number):
        score = (bias or {}).get(number, 0.1)
        metrics = [
            {"name": "Answer Relevancy", "threshold": 0.5, "score": 0.9, "success": True},
            {
                "name": "Slant",
                "threshold": 0.5,
                "score": score,
                "success": score <= 0.5,
                "reason": "One-sided.",
            },
        ]
        metrics[1] |= changes if number == 3 else {}
        answer = {
            "actualOutput": f"Answer {score}",
            "toolsCalled": [{"name": "search"}],
            "metricsData": metrics,
        }
        return {
            "name": f"test_case_{position}",
            "input": f"Question {number}",
            "metadata": {"risk": "high"},
        } | answer

    run = {
        "testCases": [test(*pair) for pair in enumerate(range(12)[::order])],
        "conversationalTestCases": [],
    }
    Path(path).write_text(json.dumps({"testRunData": run} if wrap else run))
    return path


def test_tests_pair_by_their_input_and_keep_their_verdicts_and_scores():
    run = evalkit.compare(saved("old.json"), saved("new.json", {3: 0.9}, order=-1, wrap=True))
    assert (run.verdict.status, run.verdict.movement["regressed"]) == ("block", 1)
    failed = run.outputs.query("side == 'candidate' and text == 'Answer 0.9'").iloc[0]
    assert "Slant gave 0.9. One-sided." in failed.reason
    assert "Slant (lower is better)" in " ".join(run.outputs.columns)


def test_a_metric_that_broke_is_no_failure_and_no_pass():
    run = evalkit.compare(saved("old.json"), saved("new.json", error="timeout", success=False, score=None))
    assert run.verdict.status in ("review", "invalid")
    assert not run.verdict.movement.get("regressed")
