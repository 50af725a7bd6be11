"""Ordinary mistakes with the Python API get a message that says what to write."""

import pytest

import evalkit

CASES = [evalkit.Case("a", "When?", required_facts="30 days", metadata={"tier": "paid"})]


def answer(request):
    return "In 30 days."


def test_a_misspelt_expectation():
    with pytest.raises(evalkit.InputError, match="did you mean 'required_facts'"):
        evalkit.Case("a", "When?", required_fact="30 days")


def test_a_text_in_the_place_of_an_outputs_id(project):
    run = evalkit.evaluate(
        cases=CASES, baseline=answer, candidate=lambda request: evalkit.Output("In 30 days.")
    )
    assert "write Output(text=...)" in run.verdict.reasons[0].detail


def test_a_column_in_the_place_of_a_metric_and_a_frame_in_the_place_of_a_run(project):
    run = evalkit.evaluate(cases=CASES, baseline=answer, candidate=lambda request: "Within 30 days.")
    with pytest.raises(evalkit.InputError, match="write by='tier'"):
        run.slices("tier")
    assert run.slices(by="metadata.tier").slice.tolist() == ["paid"]
    with pytest.raises(evalkit.InputError, match="got a DataFrame"):
        evalkit.plots.flow(run.results)
