"""The comparison of two rates, looked at again and again."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.stats import Rate, rate_difference, rate_evidence

rates = st.integers(1, 10**7).flatmap(lambda total: st.builds(Rate, st.integers(0, total), st.just(total)))


def ever_shown(old, new, claim, runs, looks, times=9, **line):
    """The share of runs in which the claim is shown at any look, with 200 canary requests between looks."""
    random, shown = np.random.default_rng(1), 0
    for _ in range(runs):
        before = random.binomial(200 * times, old, looks).cumsum().tolist()
        after = random.binomial(200, new, looks).cumsum().tolist()
        shown += any(
            rate_evidence(Rate(b, 200 * times * n), Rate(a, 200 * n), claim, 0.05, **line) >= 1
            for n, (b, a) in enumerate(zip(before, after, strict=True), start=1)
        )
    return shown / runs


@pytest.mark.parametrize(("rate", "times"), [(0.002, 9), (0.2, 9), (0.02, 1)])
def test_equal_rates_are_seldom_told_apart(rate, times):
    assert ever_shown(rate, rate, "above", 200, 40, times) <= 0.05


def test_a_rate_at_the_margin_is_seldom_shown_to_be_within_it():
    assert ever_shown(0.01, 0.0175, "below", 300, 40, margin=0.005, relative=0.25) <= 0.05


def test_true_claims_are_soon_shown():
    assert ever_shown(0.01, 0.03, "above", 200, 6) >= 0.95
    assert ever_shown(0.01, 0.01, "below", 100, 40, margin=0.005, relative=0.25) >= 0.95


def test_no_requests_show_nothing():
    assert rate_evidence(Rate(0, 0), Rate(0, 10**6), "below", 0.05, margin=0.5) == 0
    assert rate_difference(Rate(5, 100), Rate(0, 0)) == (-1, 1)


@given(rates, rates)
def test_the_interval_holds_what_was_seen(old, new):
    low, high = rate_difference(old, new)
    assert -1 <= low <= new.share - old.share <= high <= 1


@given(rates, rates)
def test_no_claim_is_shown_against_the_counts(old, new):
    wrong = "below" if new.share >= old.share else "above"
    assert rate_evidence(old, new, wrong, 0.05) < 1
