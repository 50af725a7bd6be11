"""A run that only scores grade has no pass rate anywhere."""

import re

import pandas as pd
import pytest
from page_text import page_text
from support import command

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def release(name, **parameters):
    cases = [{"id": f"c{n}", "input": f"Question {n}?", "risk": "high"} for n in range(4)]
    output = {"scores": {"quality": 0.9}, "latencyMs": 100}
    sides = {
        side: {
            "recorded": [{"caseId": case["id"], "text": f"An answer by {side}.", **output} for case in cases],
            "revisions": {"prompt": side},
        }
        for side in ("baseline", "candidate")
    }
    return evalkit.evaluate({"cases": cases, **sides, **parameters}, f"outputs/{name}")


def test_the_results_and_the_history_hold_no_pass_rate():
    release("scores")
    release("threshold", metrics=[{"name": "quality", "threshold": 0.5}])
    results = pd.read_parquet("outputs/scores/results.parquet")
    assert results[["baseline_pass_rate", "candidate_pass_rate"]].isna().all(axis=None)
    history = evalkit.load_history()
    assert history.trend()["mean"].fillna(-1).tolist() == [-1, 1]
    assert history.tradeoffs()["pass_rate"].isna().tolist() == [True, False]
    assert history.prompt_revisions()["number"].tolist() == [2]
    assert history.first_breaks().empty


def test_charts_of_the_pass_rate_say_that_there_is_none():
    run = release("scores")
    assert "no pass rate" in evalkit.plots.quality_within_budget(run).to_json()
    history = evalkit.load_history()
    assert history.main_metric == "quality"
    assert "No valid run has this metric" in evalkit.plots.trend(history, "pass_rate").to_json()
    assert run.slices().empty


@pytest.mark.slow
def test_the_page_speaks_of_no_pass_rate():
    run = release("scores")
    assert command("report", run.path).returncode == 0
    assert re.findall(r".{0,60}pass rate.{0,30}", page_text(run.path / "report.html"), re.IGNORECASE) == []
