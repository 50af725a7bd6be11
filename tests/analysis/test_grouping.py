"""Labels of any column, and a run narrowed to some of its cases."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import case, data_of, recorded

import evalkit
from evalkit.analysis.subset import Subset
from evalkit.notebook.explore import labelled

VALUES = st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-1e6, 1e6) | st.text("ab$<", max_size=2)


def frame_of(owners):
    return pd.DataFrame(
        {"case_id": range(len(owners)), "owner": owners, "movement": "fixed", "dropped": False}
    )


@settings(max_examples=25)
@given(st.lists(VALUES | st.lists(VALUES, max_size=3), max_size=12) | st.lists(st.floats(), max_size=12))
def test_each_case_has_a_label_and_counts_once_under_it(owners):
    rows = labelled(frame_of(owners), most=5, label="owner")
    assert set(rows.case_id) == set(range(len(owners)))
    assert not rows.duplicated(["case_id", "label"]).any()
    assert all(isinstance(label, str) for label in rows.label)
    assert rows.label.nunique() <= 6


def test_a_rare_value_with_a_worse_case_keeps_its_label():
    cases = frame_of(["common"] * 5 + ["rare", None])
    cases.loc[5, "movement"] = "regressed"
    assert labelled(cases, most=1, label="owner").label.tolist() == ["rare"] + ["(other)"] * 6
    with pytest.raises(evalkit.InputError, match="did you mean 'owner'"):
        labelled(cases, label="ownr")


def test_a_subset_has_its_own_means_and_the_whole_runs_status_columns_and_redaction(tmp_path):
    cases = [case("a", "high", metadata={"owner": "x"}), case("b", question="A private word")]
    sides = {"baseline": recorded({"a": "P", "b": "P"}), "candidate": recorded({"a": "F", "b": "P"})}
    run = evalkit.evaluate(cases=cases, **sides, redact={"patterns": ["private"]}, out=tmp_path)
    part = evalkit.Run(Subset(data_of(run), [1]))
    assert (part.verdict.status, part.verdict.metrics["pass_rate"].delta) == ("block", 0)
    assert part.results.owner.isna().tolist() == [True]
    assert ["private" in shown.cases.question[0] for shown in (part, part.published())] == [True, False]
