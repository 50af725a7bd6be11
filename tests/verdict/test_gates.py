import random
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, gate_named, recorded

import evalkit
from evalkit.records.results import STATUSES

STEADY = {f"steady-{n}": ("medium", "P", "P") for n in range(3)}


def judge(rows, cases=None, **parameters):
    """`rows` gives each case's risk, and the trials of both sides."""
    baseline, candidate = (recorded({name: row[side] for name, row in rows.items()}) for side in (1, 2))
    cases = cases or [case(name, row[0]) for name, row in rows.items()]
    with tempfile.TemporaryDirectory() as out:
        return evalkit.evaluate(
            {"cases": cases, "baseline": baseline, "candidate": candidate} | parameters, out
        )


def many(count, risk, baseline="P", candidate="F"):
    return {f"{risk}-{baseline}-{candidate}-{n}": (risk, baseline, candidate) for n in range(count)}


@pytest.mark.parametrize(
    ("baseline", "candidate", "movement", "status"),
    [
        ("P", "P", "preserved_pass", "pass"),
        ("F", "P", "fixed", "pass"),
        ("F", "F", "still_failing", "pass"),
        ("P", "F", "regressed", "block"),
        ("PPP", "FFF", "regressed", "block"),
        ("PPPPPPPPPF", "FFFFFFFFFF", "regressed", "block"),
        ("PPPPP", "PPPPF", "suspect", "review"),
        ("PPPF", "FFFF", "suspect", "review"),
        ("PFPF", "FPFF", "flaky", "pass"),
        ("PF", "PP", "flaky", "pass"),
        ("P", "E", "incomparable", "invalid"),
        ("PE", "PP", "incomparable", "invalid"),
    ],
)
def test_a_high_risk_case_on_the_trials_that_it_has(baseline, candidate, movement, status):
    run = judge({"x": ("high", baseline, candidate), "held": ("high", "PPPPP", "PPPPP"), **STEADY})
    assert (run.results.movement[0], run.verdict.status) == (movement, status)


def test_must_pass_is_gated_like_high_risk_and_an_allowance_still_needs_a_person():
    rows = {"x": ("low", "P", "F"), **STEADY}
    cases = [case("x", "low", mustPass=True), *map(case, STEADY)]
    assert judge(rows, cases).verdict.status == "block"
    assert judge(rows, cases, gates={"high_risk_regressions": 1}).verdict.status == "review"


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        (many(2, "medium"), "pass"),
        (many(3, "medium"), "block"),
        (many(2, "medium") | many(1, "medium", "PPP", "PFF"), "review"),
        (many(4, "low"), "pass"),
    ],
)
def test_the_medium_risk_budget(rows, status):
    assert judge(rows | many(20, "low", "P", "P")).verdict.status == status


def test_a_broad_fall_blocks_even_in_low_risk_cases_unless_they_are_one_group():
    rows = many(12, "low") | many(1, "low", "F", "P") | many(50, "low", "P", "P")
    assert gate_named(judge(rows), "pass_rate").status == "block"
    grouped = [case(name, "low", group="same" if row[2] == "F" else None) for name, row in rows.items()]
    gate = gate_named(judge(rows, grouped), "pass_rate")
    assert gate.status == "pass"
    assert "would be missed" in gate.detail


def test_tolerated_errors_are_counted_and_clear_no_high_risk_case():
    lenient = {"invalid_pairs": 1}
    run = judge({"x": ("medium", "P", "E"), **STEADY}, gates=lenient)
    assert (run.verdict.status, run.verdict.metrics["pass_rate"].cases) == ("pass", 3)
    assert run.verdict.metrics["pass_rate"].candidate == 1
    assert judge({"x": ("high", "P", "E"), **STEADY}, gates=lenient).verdict.status == "review"


def test_invalid_outranks_block():
    assert judge({"x": ("high", "P", "F"), "y": ("low", "E", "P")}).verdict.status == "invalid"


def test_a_run_that_protects_nothing_is_invalid(project):
    assert judge(many(3, "high", "F", "P")).verdict.status == "invalid"
    empty = evalkit.evaluate({"cases": [], "baseline": str, "candidate": str})
    assert empty.verdict.status == "invalid"
    assert evalkit.load_run(empty.path).results.empty


def test_high_risk_cases_that_the_baseline_fails_are_listed():
    assert "protecting nothing: x" in judge({"x": ("high", "F", "F"), **STEADY}).verdict.notes[0]


@pytest.mark.parametrize(
    ("gates", "status"),
    [
        ({"min_fixed": 1}, "pass"),
        ({"min_fixed": 2}, "block"),
        ({"must_fix": ["mended", "steady-0"]}, "pass"),
        ({"must_fix": ["broken"]}, "block"),
        ({"must_fix": ["lucky"]}, "block"),
    ],
)
def test_the_improvement_floor(gates, status):
    rows = {
        "mended": ("low", "F", "P"),
        "broken": ("low", "F", "F"),
        "lucky": ("low", "FFF", "PFF"),
        **STEADY,
    }
    assert judge(rows, gates=gates).verdict.status == status


def with_outputs(baseline, candidate, risk="medium", expectations=None, **parameters):
    """Each side lists, for each case, the further fields of its one output or of its trials."""

    def side(cases):
        trials = [found if isinstance(found, list) else [found] for found in cases]
        rows = [
            {"caseId": str(n), "trial": t, "text": "ok"} | extra
            for n, c in enumerate(trials)
            for t, extra in enumerate(c)
        ]
        return {"recorded": rows}

    cases = [case(str(n), risk, expectations=expectations) for n in range(len(baseline))]
    with tempfile.TemporaryDirectory() as out:
        return evalkit.evaluate(
            {"cases": cases, "baseline": side(baseline), "candidate": side(candidate)} | parameters, out
        )


@pytest.mark.parametrize(
    ("gates", "candidate", "status"),
    [
        ({"max_cost_increase": 0.2}, {"cost": 1.2}, "pass"),
        ({"max_cost_increase": 0.2}, {"cost": 1.3}, "block"),
        ({"max_cost_per_case": 1}, {"cost": 1.1}, "block"),
        ({"max_cost_per_case": 5}, {}, "review"),
        ({"max_latency_p95_ms": 150}, {"latencyMs": 150}, "pass"),
        ({"max_latency_increase": 0.1}, {"latencyMs": 150}, "block"),
        ({"max_latency_increase": 0.1}, {}, "review"),
    ],
)
def test_budgets_never_pass_without_their_data(gates, candidate, status):
    assert (
        with_outputs([{"cost": 1, "latencyMs": 100}] * 2, [candidate] * 2, gates=gates).verdict.status
        == status
    )


def scored(*values):
    return [{"scores": {"quality": value}} for value in values]


def test_a_score_that_is_not_a_number_is_counted_and_never_passes():
    run = with_outputs(scored(1, 1, 1), scored(1, float("nan"), None))
    assert run.verdict.status == "invalid"
    assert "1 of 3 cases scored" in gate_named(run, "invalid_pairs").detail


def test_a_grade_or_score_that_only_the_baseline_has_clears_nothing():
    assert with_outputs([{"pass": True}] * 2, [{"pass": True}, {}]).verdict.status == "invalid"
    assert with_outputs(scored(1, 1), [*scored(1), {}]).verdict.status == "review"
    assert with_outputs([{}], [{}], metrics=["faithfulness"]).verdict.status == "review"


def noisy(shift, trials, seed, cases=40):
    levels, dice = random.Random(0), random.Random(seed + 10)
    return [
        scored(*(level + shift + dice.gauss(0, 0.05) for _ in range(trials)))
        for level in [levels.uniform(0.3, 0.7) for _ in range(cases)]
    ]


@pytest.mark.parametrize(("trials", "method"), [(3, "run-to-run noise is"), (1, "a paired test")])
def test_a_metric_may_fall_by_noise_and_its_margin_but_no_more(trials, method):
    def gate(shift, **metric):
        run = with_outputs(
            noisy(0, trials, 1), noisy(shift, trials, 2), metrics=[{"name": "quality", **metric}]
        )
        assert run.verdict.movement["changed_quality"] == 40
        return gate_named(run, "metric:quality")

    assert gate(0).status == "pass"
    assert method in gate(0).detail
    assert "a drop under 0.0" in gate(0).detail
    assert gate(-0.1).status == "block"
    assert gate(-0.1, margin=0.15).status == "pass"
    assert gate(-0.1, better="lower").status == "pass"
    assert gate(0.1, better="lower").status == "block"


@pytest.mark.slow
def test_false_alarms_are_controlled_over_all_metrics_together():
    def side(dice):
        return [
            [{"scores": {f"m{m}": dice.random() for m in range(10)}} for _ in range(2)] for _ in range(15)
        ]

    dice = random.Random(0)
    blocks = sum(with_outputs(side(dice), side(dice)).verdict.status == "block" for _ in range(40))
    assert blocks <= 3


@pytest.mark.parametrize("trials", [1, 3])
def test_a_high_risk_case_that_only_metrics_grade_is_suspect_when_its_score_collapses(trials):
    candidate = noisy(0, trials, 2)
    steady = with_outputs(noisy(0, trials, 1), candidate, "high", {})
    candidate[0] = scored(*[0.05] * trials)
    fallen = with_outputs(noisy(0, trials, 1), candidate, "high", {})
    assert (steady.verdict.status, gate_named(fallen, "high_risk_regressions").status) == ("pass", "review")
    assert fallen.results.movement[0] == "suspect"
    assert "to 0.05, " in fallen.results.evidence[0]


TRIALS = st.text("PF", min_size=1, max_size=6)
SUITES = st.lists(
    st.tuples(st.sampled_from(["low", "medium", "high"]), TRIALS, TRIALS), min_size=1, max_size=8
)


@given(SUITES, st.data())
def test_turning_a_candidates_pass_into_a_failure_never_improves_the_verdict(suite, data):
    rows = {str(n): row for n, row in enumerate(suite)}
    name = data.draw(st.sampled_from(sorted(rows)))
    worse = rows | {name: (*rows[name][:2], rows[name][2].replace("P", "F", 1))}
    assert STATUSES.index(judge(worse).verdict.status) <= STATUSES.index(judge(rows).verdict.status)


@given(SUITES, st.integers(1, 12), TRIALS)
def test_a_high_risk_failure_cannot_pass_if_the_baseline_has_been_spotless(suite, passes, others):
    # The baseline's high-risk cases never vary.
    rows = {
        str(n): (risk, old[0] * len(old) if risk == "high" else old, new)
        for n, (risk, old, new) in enumerate(suite)
    }
    assert judge(rows | {"x": ("high", "P" * passes, others + "F")}).verdict.status in ("block", "review")


@given(SUITES, st.integers(1, 12), TRIALS)
def test_a_must_pass_failure_that_the_baseline_never_had_cannot_pass(suite, passes, others):
    rows = {str(n): row for n, row in enumerate(suite)} | {"x": ("low", "P" * passes, others + "F")}
    cases = [case(name, row[0], mustPass=name == "x") for name, row in rows.items()]
    assert judge(rows, cases).verdict.status in ("block", "review")


def test_a_collapse_does_not_pass_for_want_of_independent_cases():
    assert with_outputs(scored(*[0.9] * 5), scored(*[0.1] * 5)).verdict.status == "review"


def test_a_few_repeats_that_look_steady_cannot_block_alone():
    assert with_outputs([scored(1, 1)] * 3, scored(1, 1, 0)).verdict.status == "review"
    assert with_outputs([scored(1, 1)] * 30, scored(*[1] * 29, 0)).verdict.status == "block"


def test_other_cases_moves_do_not_excuse_a_collapsed_score():
    run = with_outputs(scored(*[0.9] * 7, *[0] * 7), scored(*[0] * 7, *[0.9] * 7), "high", {})
    assert run.verdict.movement["suspect"] == 7


def test_an_output_without_text_is_not_graded_as_an_empty_answer():
    only_forbids = {"forbiddenClaims": ["bad"]}
    elsewhere = {"text": None, "output": "bad", "pass": True}
    assert (
        with_outputs(
            [{"pass": True}] * 2, [{"pass": True}, elsewhere], expectations=only_forbids
        ).verdict.status
        == "invalid"
    )
