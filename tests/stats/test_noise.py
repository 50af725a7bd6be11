import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.stats import run_noise


def test_a_deterministic_system_has_no_noise():
    assert run_noise([[0.1] * 3, [0.7] * 2, [1]], [[0.2] * 3, [0.7] * 7, [0]]) == (0, 0, 0)


def test_sd_uses_unbiased_variances_and_the_repeats_of_a_run():
    trials = [[0, 1], [1, 1], [0.2, 0.5, 0.8]]
    assert run_noise(trials).sd == pytest.approx(math.sqrt(2 * (0.5 / 2 + 0.09 / 3)) / 3)
    assert run_noise(trials, repeats=(1, 4)).sd == pytest.approx(math.sqrt(0.59 * 1.25) / 3)
    assert run_noise(trials, [[1, 1]] * 3).sd == pytest.approx(math.sqrt(0.5 / 2 + 0.09 / 3) / 3)


def test_single_trials_are_as_noisy_as_the_rest():
    assert run_noise([[0, 1], [1]], repeats=(1, 1)).sd == pytest.approx(math.sqrt(4 * 0.5) / 2)
    assert run_noise([[1], [1]], [[0, 1], [0, 1]]).sd == pytest.approx(math.sqrt(2 * 0.5 + 2 * 0.25) / 2)


def test_a_large_suite_has_the_normal_band():
    noise = run_noise(np.random.default_rng(0).normal(500, 40, (3000, 3)), alpha=0.01)
    sd = 40 * math.sqrt(2 / 9000)
    assert noise == pytest.approx((2.326 * sd, sd, 3.168 * sd), rel=0.05)


@given(st.lists(st.lists(st.integers(0, 10), min_size=1, max_size=5), max_size=12))
def test_any_variation_gives_a_band_that_grows_with_strictness(cases):
    trials = [[0, 3], *cases]
    loose, strict = run_noise(trials), run_noise(trials, alpha=0.005)
    assert 0 < loose.band < strict.band < strict.detectable


@pytest.mark.parametrize(("cases", "alpha"), [(10, 0.05), (30, 0.05), (15, 0.01)])
@pytest.mark.parametrize("kind", ["pass/fail", "scores"])
def test_an_unchanged_system_seldom_exceeds_a_band_from_two_trials(kind, cases, alpha):
    random = np.random.default_rng(0)
    levels = np.linspace(0.2, 0.8, cases)[:, None]

    def run(trials):
        if kind == "scores":
            return random.normal(levels, levels / 10, (cases, trials))
        return (random.random((cases, trials)) < levels).astype(float)

    drops = (run(5000) - run(5000)).mean(axis=0)
    bands = [run_noise(run(2), repeats=(1, 1), alpha=alpha, seed=seed).band for seed in range(300)]
    assert alpha / 10 < np.mean([np.mean(drops > band) for band in bands]) <= 1.15 * alpha


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (([[1], [0]],), "at least two trials"),
        (([],), "baseline_trials is empty"),
        (([[1, 0], []],), "case 1 has none"),
        (([1, 0],), "sequence of trials"),
        (([[1, math.nan]],), "NaN"),
        (([[1, 0]], [[1, 0], [1, 0]]), "lengths differ"),
    ],
)
def test_bad_trials_are_refused(sides, message):
    with pytest.raises(ValueError, match=message):
        run_noise(*sides)
