import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.stats.decline_power import DeclinePower
from evalkit.stats.exact_tests import sign_test
from evalkit.stats.rate_model import RATES, PassCounts, RateModel

MODEL = RateModel()
SIDE = st.integers(1, 40).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


def fitted(rates, trials=6):
    passes = np.random.default_rng(0).binomial(trials, [rates, rates]).T.tolist()
    return RateModel().fitted([PassCounts(old, trials, new, trials) for old, new in passes], 2)


@pytest.mark.parametrize("shape", [(0.211, 0.063), (1.2, 0.1), (0.64, 0.86)])
def test_the_fit_finds_the_mean_and_the_flakiness_of_a_suite(shape):
    rates = np.random.default_rng(1).beta(*shape, 2000)
    shares = fitted(rates).shares
    assert shares @ RATES == pytest.approx(rates.mean(), abs=0.02)
    assert shares @ (RATES * (1 - RATES)) == pytest.approx((rates * (1 - rates)).mean(), abs=0.01)


def test_cases_that_really_changed_are_not_taken_for_noise():
    counts = [PassCounts(5, 5, 5, 5)] * 60 + [PassCounts(5, 5, 0, 5)] * 30 + [PassCounts(0, 5, 5, 5)] * 10
    assert RateModel().fitted(counts, 2).shares @ (RATES * (1 - RATES)) < 0.005


@given(SIDE, SIDE)
def test_the_evidence_on_an_unchanged_case_is_not_expected_to_grow(baseline, candidate):
    """This is what lets a case be run until it is settled, without raising the false alarm rate."""
    model = RateModel(np.gradient(RATES) / np.gradient(RATES).sum())
    chance = model.posterior(baseline[0] + candidate[0], baseline[1] + candidate[1]) @ RATES
    now = model.regression_evidence(PassCounts(*baseline, *candidate))
    failed, passed = (
        model.regression_evidence(PassCounts(*baseline, candidate[0] + more, candidate[1] + 1))
        for more in (0, 1)
    )
    assert chance * passed + (1 - chance) * failed == pytest.approx(now)


@given(st.integers(1, 8), st.integers(1, 8), st.floats(0.01, 0.99))
def test_the_decline_score_of_an_unchanged_case_has_mean_zero_at_any_rate(before, after, rate):
    def chance(passes, trials):
        return math.comb(trials, passes) * rate**passes * (1 - rate) ** (trials - passes)

    mean = sum(
        chance(old, before) * chance(new, after) * MODEL.decline_score(PassCounts(old, before, new, after))
        for old in range(before + 1)
        for new in range(after + 1)
    )
    assert mean == pytest.approx(0, abs=1e-7)


def test_thousands_of_trials_do_not_underflow():
    assert MODEL.regression_evidence(PassCounts(990, 1000, 10, 1000)) > 1e9
    assert MODEL.regression_evidence(PassCounts(600, 1000, 600, 1000)) < 0.01
    assert MODEL.decline_score(PassCounts(900, 1000, 700, 900)) > 0


@pytest.mark.parametrize("shape", [(0.211, 0.063), (0.64, 0.86), (5, 0.001)])
def test_the_smallest_drop_is_caught_about_four_times_in_five(shape):
    dice = np.random.default_rng(2)
    rates = dice.beta(*shape, (400, 300))
    drop = DeclinePower(fitted(rates[:5].ravel()), 300, (1, 1), 0.02).smallest_drop()
    before, after = (
        dice.random(rates.shape) < rates,
        dice.random(rates.shape) < rates * (1 - drop / rates.mean()),
    )
    flips = zip((before & ~after).sum(axis=1).tolist(), (after & ~before).sum(axis=1).tolist(), strict=True)
    assert np.mean([sign_test(*counts) <= 0.02 for counts in flips]) == pytest.approx(0.8, abs=0.1)
