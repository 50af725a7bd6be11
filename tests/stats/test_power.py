import math

import numpy as np
import pytest
from scipy import stats as scipy_stats

from evalkit.stats import detectable_drop, paired_test, power, smallest_drop

RATES = np.random.default_rng(0).beta(0.4, 0.15, 200)


def caught(draw, alpha, groups=None):
    return np.mean([paired_test(*draw(), groups=groups) <= alpha for _ in range(800)])


@pytest.mark.parametrize(("cases", "repeats"), [(30, 1), (30, 3), (300, 1), (300, 5), (2000, 1)])
@pytest.mark.parametrize("alpha", [0.05, 0.005])
def test_the_planner_agrees_with_simulation(cases, repeats, alpha):
    random = np.random.default_rng(1)
    drop = smallest_drop(RATES, cases=cases, repeats=repeats, alpha=alpha)
    assert power(RATES, cases=cases, repeats=repeats, drop=drop, alpha=alpha) == pytest.approx(0.8, abs=0.002)

    def draw():
        rates = random.choice(RATES, cases)
        return random.binomial(repeats, [rates, rates * (1 - drop / RATES.mean())]) / repeats

    assert caught(draw, alpha) == pytest.approx(0.8, abs=0.06)


def test_no_drop_is_caught_at_most_alpha_of_the_time():
    assert 0 < power(RATES, cases=100, repeats=1, drop=0, alpha=0.05) <= 0.05


def test_without_flips_the_test_still_needs_five():
    drop = detectable_drop([1] * 300, [1] * 300, alpha=0.05)
    assert scipy_stats.binom.sf(4, 300, drop) == pytest.approx(0.8, abs=0.002)


def test_some_suites_can_catch_nothing():
    assert detectable_drop([1] * 4, [1] * 4, alpha=0.05) == math.inf
    assert detectable_drop([1] * 100, [1] * 100, groups="ab" * 50, alpha=0.05) == math.inf
    assert detectable_drop([0] * 100, [0] * 100, alpha=0.05) == math.inf
    assert smallest_drop([0, 0], cases=100, repeats=3, alpha=0.05) == math.inf


@pytest.mark.parametrize("candidate", [0.7, 0.6])
def test_scores_that_show_no_noise_do_not_give_zero(candidate):
    assert 0.01 < detectable_drop([0.7] * 100, [candidate] * 100, alpha=0.05) < 0.1


@pytest.mark.parametrize(("cases", "group_size"), [(12, 1), (300, 1), (300, 6)])
@pytest.mark.parametrize("kind", ["flips", "scores"])
def test_the_detectable_drop_is_caught_four_times_in_five(kind, cases, group_size):
    random = np.random.default_rng(2)
    units, groups = cases // group_size, np.arange(cases) // group_size

    def draw(drop=0.0):
        if kind == "scores":
            return random.normal([[500], [500 - drop]], 40, (2, units))[:, groups]
        return (random.random((2, units)) < [[0.95], [0.95 - drop]])[:, groups]

    drop = np.median([detectable_drop(*draw(), groups=groups, alpha=0.05) for _ in range(41)])
    assert caught(lambda: draw(drop), 0.05, groups) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("bad", [{"cases": 0}, {"repeats": 1.5}, {"alpha": 1}, {"drop": -0.1}])
def test_a_bad_plan_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        power(RATES, **{"cases": 10, "repeats": 1, "alpha": 0.05, "drop": 0.1} | bad)
