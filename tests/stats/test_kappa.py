import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.stats import agreement

tables = st.lists(st.integers(0, 40), min_size=9, max_size=9).filter(any).map(lambda n: np.reshape(n, (3, 3)))


def test_a_table_worked_by_hand():
    # They agree on 35 of 50, and by chance on 0.5 * 0.6 + 0.5 * 0.4.
    found = agreement([[20, 5], [10, 15]])
    assert found.kappa.value == pytest.approx(0.4)
    assert found.share == pytest.approx((0.7, 0.5625, 0.8090), abs=1e-4)


def test_perfect_agreement_keeps_an_interval_and_one_choice_has_no_kappa():
    assert agreement([[5, 0], [0, 5]]).kappa.low < 0.7
    assert agreement([[9, 0], [0, 0]]).kappa is None


@given(tables)
def test_intervals_hold_their_estimates_whichever_rater_is_first(table):
    found, swapped = agreement(table), agreement(table.T)
    assert 0 <= found.share.low <= found.share.value <= found.share.high <= 1
    if found.kappa:
        assert -1.000001 <= found.kappa.low <= found.kappa.value <= found.kappa.high <= 1.000001
        assert found.kappa.value == pytest.approx(swapped.kappa.value)


@pytest.mark.parametrize("table", [[1, 2], [[0, 0], [0, 0]], [[1, -1], [0, 1]], [[1, np.nan], [0, 1]]])
def test_what_is_no_table_of_counts_is_refused(table):
    with pytest.raises(ValueError, match="table must"):
        agreement(table)
