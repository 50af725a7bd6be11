import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from evalkit.stats import benjamini_hochberg, count_test, paired_test, t_quantile


@given(st.integers(1, 3000), st.integers(0, 3000), st.integers(0, 50))
def test_flips_get_the_exact_sign_test(regressed, fixed, same):
    counts = [regressed, fixed, same]
    expected = scipy_stats.binomtest(fixed, regressed + fixed, alternative="less").pvalue
    assert paired_test(np.repeat([1, 0, 1], counts), np.repeat([0, 1, 1], counts)) == pytest.approx(expected)


def exact_p(steps):
    """The sign-flip p-value of whole-number moves, by convolution."""
    chances = np.ones(1)
    for size in np.abs(steps):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    return chances[: steps[steps > 0].sum() + 1].sum()


@given(st.lists(st.integers(-10, 10), min_size=1, max_size=20))
def test_up_to_twenty_moves_are_exact(steps):
    steps = np.array(steps)
    assert paired_test(np.full(len(steps), 0.3), 0.3 + steps / 10) == pytest.approx(exact_p(steps))


@pytest.mark.parametrize("cases", [25, 60, 400])
@pytest.mark.parametrize("grid", [1, 3, 100])
def test_more_moves_stay_close_to_exact_and_err_on_the_safe_side(cases, grid):
    random = np.random.default_rng(0)
    for _ in range(15):
        steps = np.round(grid * random.normal(-2 / cases**0.5, 1, cases)).astype(int)
        exact = exact_p(steps)
        assert 0.96 * exact <= paired_test(np.zeros(cases), steps / grid) <= 1.1 * exact + 0.001


def test_rounding_is_no_move():
    assert paired_test([0.1 + 0.2] * 30, [0.3] * 30) == 1


def test_a_group_is_one_piece_of_evidence():
    assert paired_test([1] * 30, [0] * 30, groups="abc" * 10) == pytest.approx(1 / 8)


def test_only_a_drop_beyond_the_margin_counts():
    baseline, candidate = np.ones(1000), np.arange(1000) >= 100
    assert paired_test(baseline, candidate, margin=0.05) < 0.001
    assert paired_test(baseline, candidate, margin=0.1) > 0.4
    assert paired_test([0.8] * 30, [0.7] * 30, margin=0.1) == 1


@pytest.mark.parametrize("cases", [10, 40, 200])
def test_a_drop_of_just_the_margin_rarely_fires(cases):
    candidates = np.random.default_rng(0).random((1000, cases)) > 0.1
    assert np.mean([paired_test(np.ones(cases), one, margin=0.1) <= 0.05 for one in candidates]) <= 0.05


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_count_test_is_fishers(table):
    passed, failed, passes, fails = table
    expected = scipy_stats.fisher_exact([[passed, failed], [passes, fails]], alternative="greater").pvalue
    assert count_test(passed, passed + failed, passes, passes + fails) == pytest.approx(expected)


def test_count_test_refuses_more_passes_than_trials():
    with pytest.raises(ValueError, match="4 of 3"):
        count_test(4, 3, 0, 3)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_benjamini_hochberg_agrees_with_scipy(p_values):
    expected = np.atleast_1d(scipy_stats.false_discovery_control(p_values))
    assert benjamini_hochberg(p_values) == pytest.approx(expected)


@given(st.floats(1e-8, 1 - 1e-8), st.floats(1, 200) | st.floats(200, 1e9))
def test_t_quantile_agrees_with_scipy(probability, degrees):
    expected = scipy_stats.t.ppf(probability, degrees)
    assert t_quantile(probability, degrees) == pytest.approx(expected, rel=1e-6, abs=1e-6)
