import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from evalkit.stats import detectable_drop, paired_interval, paired_test, slice_table

shares = st.sampled_from([0.0, 1.0, 0.3]) | st.floats(0, 1)


def flipped(cases, regressed, fixed):
    position = np.arange(cases)
    return position < cases - fixed, position >= regressed


@given(st.lists(st.tuples(shares, shares, st.integers(0, 5)), min_size=1, max_size=60), st.booleans())
def test_an_interval_has_width_holds_delta_and_is_possible(rows, grouped):
    baseline, candidate, groups = zip(*rows, strict=True)
    delta, low, high = paired_interval(baseline, candidate, groups=groups if grouped else None)
    assert delta == pytest.approx(np.mean(candidate) - np.mean(baseline))
    assert -1 <= low <= delta <= high <= 1
    assert low < high


@pytest.mark.parametrize("cases", [10, 25, 60, 300])
@pytest.mark.parametrize(("regress", "fix"), [(0.03, 0.01), (0.01, 0), (0.1, 0), (0.3, 0.2), (0.95, 0.02)])
def test_pass_rates_are_covered(cases, regress, fix):
    outcomes = np.random.default_rng(0).multinomial(cases, [regress, fix, 1 - regress - fix], 20_000)
    distinct, counts = np.unique(outcomes[:, :2], axis=0, return_counts=True)
    intervals = [paired_interval(*flipped(cases, *outcome)) for outcome in distinct]
    assert np.average([low <= fix - regress <= high for _, low, high in intervals], weights=counts) >= 0.93


@pytest.mark.parametrize("cases", [10, 40, 300])
def test_scores_that_rarely_collapse_are_covered(cases):
    random = np.random.default_rng(0)
    candidates = random.normal(0.9, 0.01, (600, cases)) * (random.random((600, cases)) > 0.03)
    intervals = [paired_interval(np.full(cases, 0.9), candidate) for candidate in candidates]
    assert np.mean([low <= -0.027 <= high for _, low, high in intervals]) >= 0.93


def test_rare_flips_get_close_to_the_ideal_width():
    _, low, high = paired_interval(*flipped(300, 9, 3))
    assert high - low <= 1.15 * 2 * 1.96 * math.sqrt((0.04 - 0.02**2) / 300)


@pytest.mark.parametrize("kind", ["small differences", "flips", "latency"])
def test_large_suites_agree_with_scipy(kind):
    random = np.random.default_rng(0)
    baseline, candidate = {
        "small differences": random.normal(0.5, 0.002, (2, 2000)),
        "flips": (random.random((2, 2000)) < 0.8).astype(float),
        "latency": random.lognormal(6, 0.5, (2, 2000)),
    }[kind]
    expected = scipy_stats.bootstrap((candidate - baseline,), np.mean, n_resamples=3000, random_state=random)
    _, *ends = paired_interval(baseline, candidate)
    assert ends == pytest.approx(list(expected.confidence_interval), abs=0.3 * expected.standard_error)


def test_copies_within_a_group_add_no_evidence():
    baseline, candidate = flipped(40, 8, 3)
    copies = paired_interval(baseline.repeat(10), candidate.repeat(10), groups=np.arange(40).repeat(10))
    assert copies == pytest.approx(paired_interval(baseline, candidate))


def test_bounds_set_the_scale():
    baseline, candidate = np.random.default_rng(0).random((2, 20))
    ratings = paired_interval(1 + 4 * baseline, 1 + 4 * candidate, bounds=(1, 5))
    assert ratings == pytest.approx(4 * np.array(paired_interval(baseline, candidate)), rel=1e-5)
    with pytest.raises(ValueError, match="outside the bounds"):
        paired_interval([0, 3], [1, 2], bounds=(1, 5))


def test_open_bounds_keep_small_costs_from_being_read_as_shares():
    costs = np.random.default_rng(0).uniform(0.001, 0.003, 30)
    assert paired_interval(costs, costs * 1.5, bounds=(0, math.inf)).low > 0
    assert paired_interval(costs, costs * 1.5).low < 0


def test_an_unbounded_constant_still_has_width():
    _, low, high = paired_interval([5] * 500, [7] * 500)
    assert low < 2 < high


def test_the_seed_decides_the_draws_and_series_are_read_by_position():
    baseline, candidate = flipped(50, 9, 4)
    result = paired_interval(pd.Series(baseline, index=range(50, 0, -1)), candidate.tolist(), seed=1)
    assert result == paired_interval(baseline, candidate, seed=1) != paired_interval(baseline, candidate)
    assert {type(value) for value in result} == {float}


@pytest.mark.parametrize(
    "function",
    [
        paired_interval,
        paired_test,
        lambda *sides, groups: detectable_drop(*sides, groups=groups, alpha=0.05),
        lambda *sides, groups: slice_table(*sides, {"first": [0]}, groups=groups),
    ],
)
@pytest.mark.parametrize(
    ("baseline", "candidate", "groups", "message"),
    [
        ([], [], None, "baseline is empty"),
        ([1, 0], [1], None, "lengths differ"),
        ([1, 0], [1, math.nan], None, "candidate holds NaN or infinity at position 1"),
        ([1, None], [1, 0], None, "baseline holds NaN"),
        ([[1, 0]], [[1, 0]], None, "one-dimensional"),
        (["yes"], [1], None, "only numbers"),
        ([1, 0], [1, 0], ["a"], "groups has 1"),
        ([1, 0], [1, 0], ["a", None], "groups holds None or NaN"),
    ],
)
def test_bad_input_is_refused(function, baseline, candidate, groups, message):
    with pytest.raises(ValueError, match=message):
        function(baseline, candidate, groups=groups)


def test_importing_loads_no_heavy_library():
    script = "import sys, evalkit.stats; print(*{'scipy', 'pandas', 'plotly'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", script], text=True).strip()
