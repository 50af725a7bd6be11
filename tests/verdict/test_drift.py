from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit import stats
from evalkit.records.cases import Case, CaseInput
from evalkit.records.outputs import Output
from evalkit.records.trials import Grade, Trial
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.trials.drift import find_drift


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), max_size=4))
def test_the_p_value_is_exact_whichever_trial_is_the_new_one(cases):
    turned = ([case[n:] + case[:n] for n in range(len(case))] for case in cases)
    p_values = [stats.rank_shift(choice) for choice in product(*turned)]
    assert all(sum(other <= p for other in p_values) <= (p + 1e-9) * len(p_values) for p in p_values)


def graded(text, score=1.0, **more):
    trial = Trial("baseline", Output("a", text=text), **more)
    return GradedTrial(
        trial, Grade(trial.slot, "", "pass" if "ok" in text else "fail", metrics={"tone": score})
    )


def known(earlier, fresh, candidate, rerun=False, score=1.0):
    baseline = [graded(earlier, remembered_from="1"), *([graded(fresh, score, rerun=rerun)] if fresh else [])]
    return Evidence(Case("a", CaseInput()), baseline, [graded(candidate)])


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        ([known("no", "ok", "ok")] * 12, "it passed 30 where 18 were expected"),
        ([known("ok", "ok", "ok", score=0.5)] * 12, "its tone changed"),
        ([known("ok", "ok, at length", "ok!")] * 12, "the length of its answers changed"),
        ([known("ok", "no", "no"), known("no", "ok", "ok")] * 6, "its answers changed"),
        ([known("ok", "no", "no", rerun=True)] * 9, "it now fails 9 cases"),
    ],
)
def test_each_kind_of_drift_is_named(cases, said):
    assert said in find_drift([*cases, *[known("ok", "ok", "ok")] * 18])


def test_re_runs_of_flaky_cases_that_the_candidate_failed_are_no_drift():
    assert find_drift([known("ok", "no", "no", rerun=True), known("no", None, "ok")] * 30) is None
