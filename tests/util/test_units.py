import random

import pytest

from evalkit.util.units import duration, in_units, money


@pytest.mark.parametrize(
    ("milliseconds", "written"),
    [(0, "0 ms"), (850.4, "850 ms"), (999.7, "1 s"), (1254, "1.25 s"), (150_000, "2.5 min"), (1e7, "2.78 h")],
)
def test_a_time_has_the_unit_that_suits_it(milliseconds, written):
    assert duration(milliseconds) == written


@pytest.mark.parametrize(
    ("total", "written"),
    [
        (0, "$0"),
        (0.000573, "$0.00057"),
        (0.05, "$0.05"),
        (0.316, "$0.32"),
        (25, "$25.00"),
        (1234.5, "$1,234"),
    ],
)
def test_money_is_given_to_the_cent_unless_that_hides_it(total, written):
    assert money(total) == written


def test_a_small_cost_is_given_for_a_thousand_cases_in_the_users_currency(monkeypatch):
    monkeypatch.setenv("EVALKIT_CURRENCY", "€")
    assert in_units("cost", "{} → {}", 0.000184, 0.0005) == "€0.18 → €0.50 per 1,000 cases"
    assert in_units("cost", "{} → {}", 0.004, 0.25) == "€0.004 → €0.25 a case"


@pytest.mark.parametrize("metric", ["cost", "latency_ms", "faithfulness"])
def test_values_that_differ_are_never_written_alike_or_with_an_exponent(metric):
    chance = random.Random(0)
    for _ in range(200):
        value = 10 ** chance.uniform(-7, 7)
        first, second, _ = in_units(metric, "{}|{}|", value, value * (1 + 10 ** chance.uniform(-6, 0))).split(
            "|"
        )
        assert first != second
        assert "e" not in first + second
