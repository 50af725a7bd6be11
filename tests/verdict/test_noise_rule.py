"""Latency, cost and scores allow for noise by one rule."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, gate_named

import evalkit
from evalkit.records.results import STATUSES
from evalkit.report.labels import before_and_after
from evalkit.verdict.gates.cost_and_latency import cost_gate, latency_gate
from evalkit.verdict.gates.noise_rule import Worsening, weigh

pytestmark = pytest.mark.usefixtures("project")
BUDGETS = evalkit.Gates(max_latency_increase=0.2, max_cost_increase=0.2)
GATES = {
    "latency": lambda before, after: latency_gate(before, after, BUDGETS, ""),
    "cost": lambda before, after: cost_gate(before, after, BUDGETS),
}


@pytest.mark.parametrize(
    ("measured", "at_least", "allowed", "status"),
    [
        (0.2, 0.1, 0.2, "pass"),
        (0.3, 0.25, 0.2, "block"),
        (0.3, 0.1, 0.2, "review"),
        (0.3, -0.1, 0.2, "pass"),
        (0.6, -math.inf, 0.2, "review"),
        (0.0, -0.3, -0.2, "review"),
    ],
)
def test_the_rule(measured, at_least, allowed, status):
    assert weigh(Worsening(measured, at_least), allowed, large=0.5) == status


@given(*[st.floats(-2, 2)] * 2, *[st.floats(0, 2)] * 2)
def test_a_worse_change_never_gets_a_better_status(measured, allowed, noise, more):
    before, after = (weigh(Worsening(x, x - noise), allowed, 0.5) for x in (measured, measured + more))
    assert STATUSES.index(after) <= STATUSES.index(before)


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("cases", [30, 100])
def test_unchanged_releases_pass_and_doubled_ones_are_held(gate, cases):
    draws = np.random.default_rng(0).lognormal(6, 0.6, (400, 2, cases))
    unchanged, doubled = (
        np.mean([GATES[gate](before, factor * after).status != "pass" for before, after in draws])
        for factor in (1, 2)
    )
    assert unchanged <= 0.04 and doubled >= 0.94


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([100], [130], "review"),
        ([100, 100], [115, 150], "review"),
        ([0] * 20, [0] * 20, "pass"),
        ([0] * 20, [5] * 20, "block"),
        ([5] * 20, [0] * 20, "pass"),
        ([100] * 100, [100] * 85 + [2000] * 15, "block"),
        ([100] * 30, [100] * 27 + [2000] * 3, "review"),
    ],
)
def test_few_values_zeros_and_slow_tails(gate, before, after, status):
    assert GATES[gate](np.array(before, float), np.array(after, float)).status == status


def release(baseline, candidate, trials=1, cases=None, **parameters):
    """Each side lists the fields of each case's output."""
    cases = cases or [case(str(n), "low", expectations={}) for n in range(len(baseline))]
    sides = {
        side: {
            "recorded": [
                {"caseId": str(n), "trial": trial, "text": side, **fields}
                for n, fields in enumerate(outputs)
                for trial in range(trials)
            ]
        }
        for side, outputs in (("baseline", baseline), ("candidate", candidate))
    }
    return evalkit.evaluate({"cases": cases, **sides, **parameters})


@pytest.mark.parametrize(("factor", "status"), [(1.2, "pass"), (1.25, "review"), (2, "block")])
def test_a_release_that_is_slower_on_every_case(factor, status):
    times = np.random.default_rng(0).lognormal(6, 0.6, 40)
    sides = ([{"pass": True, "latencyMs": scale * time} for time in times] for scale in (1, factor))
    assert release(*sides, gates={"max_latency_increase": 0.2}).verdict.status == status


def test_latency_has_no_gate_without_a_budget():
    run = release([{"pass": True, "latencyMs": 100}] * 3, [{"pass": True, "latencyMs": 200}] * 3)
    assert "latency" not in [gate.name for gate in run.verdict.gates]


def scored(values):
    return [{"scores": {"quality": value}} for value in values]


@pytest.mark.parametrize("risk", ["low", "high"])
def test_a_negligible_fall_passes_and_is_shown_as_a_fall(risk):
    cases = [case(str(n), risk, expectations={}) for n in range(300)]
    run = release(scored([0.9] * 300), scored([0.899] + [0.9] * 299), trials=2, cases=cases)
    assert run.verdict.status == "pass"
    assert "0.9 → 0.899997 " in gate_named(run, "metric:quality").detail
    assert before_and_after("quality", run.verdict.metrics["quality"]) == "0.9 → 0.899997"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([5] * 10, [1] * 5 + [5] * 5),
        ([5] * 5 + [1] * 5, [1] * 5 + [5] * 5),
        ([5, 5], [1, 1]),
        ([5] * 40, [1] * 5 + [5] * 35),
    ],
)
@pytest.mark.parametrize("group", [None, "one"])
def test_a_large_loss_never_passes(before, after, group):
    cases = [case(str(n), "low", expectations={}, group=group) for n in range(len(before))]
    assert release(scored(before), scored(after), cases=cases).verdict.status == "review"


def test_gains_elsewhere_do_not_hide_the_collapse_of_a_tag():
    cases = [case(str(n), "low", expectations={}, tags=["billing"] * (n < 12)) for n in range(60)]
    run = release(scored([5] * 12 + [1] * 12 + [4] * 36), scored([1] * 12 + [5] * 12 + [4] * 36), cases=cases)
    gate = gate_named(run, "metric:quality")
    assert (gate.status, len(gate.cases)) == ("review", 12)
    assert "12 of 12 cases tagged billing" in gate.detail


def test_a_margin_covers_the_collapses_that_fit_in_it():
    metrics = [{"name": "quality", "margin": 0.1}]
    assert release(scored([1] * 100), scored([0] * 8 + [1] * 92), metrics=metrics).verdict.status == "pass"
