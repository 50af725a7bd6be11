"""The public functions take the parameters as keywords, which replace those of a file or dict."""

import inspect
from pathlib import Path

import pandas as pd
import pytest
from support import case, commit_all, recorded, write_parameters

import evalkit
from evalkit.records.parameters import Parameters
from evalkit.workflows.compare.comparison import Comparison
from evalkit.workflows.rollout.settings import RolloutParameters

# Each function's record of parameters, and those of them that mean nothing to it.
OFFLINE_ONLY = (
    "cases target repeats confirm rerun_budget fail_fast remember cluster pairwise noise simulated_user"
)
UNUSED = {
    "evaluate": (Parameters, ""),
    "compare": (
        Parameters,
        "target repeats confirm rerun_budget fail_fast remember concurrency max_spend cluster simulated_user",
    ),
    "measure_noise": (Parameters, "candidate target allow_self_comparison noise remember fail_fast"),
    "sweep": (Parameters, "target allow_self_comparison noise confirm rerun_budget fail_fast pairwise gates"),
    "try_cases": (
        Parameters,
        "target allow_self_comparison noise confirm rerun_budget fail_fast pairwise gates",
    ),
    "shadow": (RolloutParameters, f"{OFFLINE_ONLY} canary"),
    "canary": (
        RolloutParameters,
        f"{OFFLINE_ONLY} shadow allow_self_comparison concurrency max_spend checks metrics judge embeddings",
    ),
}
BLOCKED = {"cases": [case("a", "high")], "baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}


@pytest.mark.parametrize("name", UNUSED)
def test_every_parameter_is_a_typed_keyword(name):
    record, unused = UNUSED[name]
    keywords = inspect.signature(getattr(evalkit, name)).parameters
    assert set(record.__struct_fields__) - set(keywords) == set(unused.split())
    assert all(keyword.annotation is not keyword.empty for keyword in keywords.values())


def test_compare_has_each_option_of_the_command_with_its_default():
    keywords = inspect.signature(evalkit.compare).parameters
    for option in inspect.signature(Comparison).parameters.values():
        assert keywords[option.name].default == option.default


def test_keywords_alone_make_a_run(project):
    frame = pd.DataFrame([{"id": "a", "input": "How long?", "required_facts": ["30 days"], "risk": "high"}])
    run = evalkit.evaluate(
        cases=frame, baseline=lambda request: "30 days", candidate=lambda request: "14 days", repeats=2
    )
    assert (run.verdict.status, run.manifest.gates.repeats) == ("block", 2)


@pytest.mark.parametrize("as_source", [dict, lambda given: write_parameters(**given)])
def test_a_keyword_replaces_the_key_in_any_spelling(project, as_source):
    source = as_source(BLOCKED | {"rerunBudget": 5, "seed": 3})
    run = evalkit.evaluate(source, gates={"high_risk_regressions": 1}, rerun_budget=0)
    frozen = run.manifest.gates
    assert (frozen.limits.high_risk_regressions, frozen.rerun_budget, frozen.seed) == (1, 0, 3)
    assert evalkit.evaluate(source).manifest.gates.rerun_budget == 5


def test_an_error_names_the_file_s_line_or_else_the_keyword(project):
    file = write_parameters(seed=-1, repeats=2, **BLOCKED)
    with pytest.raises(evalkit.InputError) as caught:
        evalkit.evaluate(file, repeats=0)
    assert [problem.split(": ")[:2] for problem in caught.value.problems] == [
        [f"{file}:1", "seed"],
        ["parameters", "repeats"],
    ]


def test_a_keyword_cannot_loosen_gates_that_come_from_git(project):
    file = write_parameters(**BLOCKED)
    Path(".gitignore").write_text("outputs\n")
    commit_all()
    run = evalkit.evaluate(file, gates={"high_risk_regressions": 1}, gates_from="main")
    assert (run.verdict.status, run.manifest.gates.limits.high_risk_regressions) == ("block", 0)


def test_compare_takes_gates_as_a_keyword(project):
    before, after = ([{"id": "a", "output": "x", "pass": passed}] for passed in (True, False))
    run = evalkit.compare(before, after, gates=evalkit.Gates(medium_risk_regressions=0))
    assert run.verdict.status == "block"
