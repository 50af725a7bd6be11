"""What a `Run` shows of itself and of its cases."""

import pytest
from support import recorded

import evalkit
from evalkit import Case


def make_run(**keywords):
    cases = [
        Case("a", "One?", required_facts="ok", risk="high", vars={"plan": "pro", "city": "Zqxville"},
             metadata={"tier": "paid", "seats": 3, "risk": "own", "plan": "old", "team": {"size": 2}}),
        Case("b", "Two?", required_facts="ok", metadata={"tier": "free", "topics": ["x", "y"]}),
        Case("c", "Three?", required_facts="ok", tags=["t"]),
    ]  # fmt: skip
    sides = {
        "baseline": recorded(dict.fromkeys("abc", "P")),
        "candidate": recorded({"a": "F", "b": "P", "c": "P"}),
    }
    return evalkit.evaluate(cases=cases, **sides, **keywords)


def test_metadata_and_vars_are_columns_of_the_cases_and_of_the_results(project):
    made = make_run()
    expected = {"risk": "high", "metadata.risk": "own", "plan": "old", "vars.plan": "pro", "team.size": 2}
    for run in (made, evalkit.load_run(made.path)):
        for frame in (run.cases, run.results):
            assert list(frame.case_id) == ["a", "b", "c"]
            assert frame.iloc[0][list(expected)].to_dict() == expected
    assert made.results.groupby("tier").movement.first().to_dict() == {
        "free": "preserved_pass",
        "paid": "regressed",
    }


def test_slices_by_any_column(project):
    run = make_run()
    table = run.slices(by=["seats", "topics", "tag"])
    assert {(row.by, row.slice): (row.cases, row.delta) for row in table.itertuples()} == {
        ("seats", "3"): (1, -1), ("seats", "(none)"): (2, 0),
        ("topics", "x"): (1, 0), ("topics", "y"): (1, 0), ("topics", "(none)"): (2, -0.5),
        ("tag", "t"): (1, 0), ("tag", "(none)"): (2, -0.5),
    }  # fmt: skip
    with pytest.raises(evalkit.InputError, match="no case has 'teir'; did you mean 'tier'"):
        run.slices(by="teir")


@pytest.mark.parametrize("rules", [{"fields": ["vars.city"]}, {"patterns": ["Zqx\\w+"]}, "everything"])
def test_a_published_run_hides_them(project, rules):
    run = make_run(redact=rules)
    assert "Zqx" in run.cases.to_csv() and "Zqx" not in run.results.to_csv()
    published = run.published()
    assert "Zqx" not in published.cases.to_csv() + published.results.to_csv()


def test_results_open_without_the_cases_file(project):
    path = make_run().path
    next(path.glob("cases-*.jsonl")).unlink()
    assert list(evalkit.load_run(path).results.movement) == ["regressed", "preserved_pass", "preserved_pass"]


def test_a_run_displays_as_its_verdict_and_lists_no_internals(project):
    run = make_run()
    assert repr(run).startswith("BLOCK") and "<strong>BLOCK</strong>" in run._repr_html_()
    assert " ".join(dir(run)) == (
        "cases causes decide decisions found_causes manifest outputs path published reload results show "
        "slices stepper verdict votes"
    )
    run.decide(evalkit.Decision("accepted", by="QA", note="Fine", case_id="a"))
    assert repr(run).startswith("PASS")
