from random import Random

import planner as benchmark
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, recorded

import evalkit
from evalkit.analysis.noise.typed_numbers import read_chance, read_count, read_drop

pytestmark = pytest.mark.usefixtures("project")


def studied(patterns, **extra):
    rows = [row | extra for row in recorded({str(n): p for n, p in enumerate(patterns)})["recorded"]]
    return evalkit.measure_noise(
        cases=[case(str(n)) for n in range(len(patterns))], baseline={"recorded": rows}
    )


@given(st.integers(1, 10**8), st.sampled_from(["", ",", ".", " ", "_", "\u202f"]))
def test_a_count_is_read_with_any_separator(count, separator):
    assert read_count("cases", f"{count:,}".replace(",", separator)) == count


def test_shares_are_read_as_people_type_them():
    assert {read_chance("power", typed) for typed in (0.9, "90%", " 90 % ", 90, "0,9")} == {0.9}
    assert {read_drop(typed, None) for typed in (0.025, "2.5%", "2,5 points", 2.5, "2.5e-2")} == {0.025}
    assert [read_drop(typed, 5) for typed in (2, "10 points")] == [2, 0.5]


@pytest.mark.parametrize(
    "question",
    [{"drop": "a lot"}, {"drop": -0.1}, {"drop": 0}, {"power": "100%"}, {"cases": "1,5"}, {"metric": "cost"}],
)
def test_what_cannot_be_read_is_refused_by_name(question):
    with pytest.raises(evalkit.InputError, match=f"^{next(iter(question))}: "):
        studied(["PF"]).plan(**{"drop": 0.1} | question)


def test_a_plan_is_the_least_that_catches_the_drop_and_has_its_price():
    study = studied(["PPPP", "PPPP", "PFPP", "PPFF"] * 25, cost=0.01, latencyMs=2000)
    plan = study.plan("10 points", concurrency=4)
    assert plan.repeats_suffice and plan.cases == 100 and plan.repeats > 1
    assert study.power(100, plan.repeats - 1, 0.1) < 0.8 <= study.power(100, plan.repeats, 0.1)
    assert (plan.calls, plan.cost, plan.seconds) == pytest.approx([n * plan.repeats for n in (200, 2, 100)])
    for option in plan.options.itertuples():
        less, enough = (study.power(option.cases - n, option.repeats, 0.1) for n in (1, 0))
        assert less < 0.8 <= enough
    small = study.plan("2 points", "90%")
    assert not small.repeats_suffice and small.cases > 100
    assert "Repeats cannot reach that drop with 100 cases" in str(small)
    assert study.plan("2 points", "90%", cases=f"{small.cases:,}").repeats == 1
    assert "cannot drop by 95 points" in str(study.plan("95%"))


def test_a_second_round_of_trials_counts_as_far_as_the_budget_pays_for_it():
    def smallest(**settings):
        baseline = recorded({str(n): "PPPF" if n % 3 else "PPPP" for n in range(60)})
        study = evalkit.measure_noise(cases=[case(str(n)) for n in range(60)], baseline=baseline, **settings)
        return study.smallest_drop(200, repeats=5)

    assert smallest(rerun_budget=5000) < smallest() < smallest(confirm=False) == smallest(rerun_budget=10)


def test_repeats_do_nothing_for_a_deterministic_system():
    study = studied(["PPP"] * 50)
    assert study.smallest_drop(50, 10) == study.smallest_drop(50, 1)
    # Six cases must break, and 5% of 157 are six or more four times in five.
    plan = study.plan("5 points")
    assert plan.cases == 157
    assert not plan.repeats_suffice and "every trial gave the same result" in str(plan)
    assert plan.cost is None and "do not give the cost" in str(plan)


def test_a_release_and_the_study_of_its_folder_give_one_smallest_drop():
    def flaky(seed):
        dice = Random(seed)
        return lambda request: "ok" if int(request.id) % 5 or dice.random() < 0.6 else "no"

    cases = [case(str(n), "low", group=str(n // 2)) for n in range(60)]
    settings = {"repeats": 2, "concurrency": 1, "allow_self_comparison": True}
    run = evalkit.evaluate(cases=cases, baseline=flaky(1), candidate=flaky(2), **settings)
    on_the_page = run.verdict.metrics["pass_rate"].detectable
    assert evalkit.load_noise(run.path).detectable[0].drop == pytest.approx(on_the_page)


@pytest.mark.slow
@pytest.mark.parametrize("rates", [benchmark.DETERMINISTIC.rates, benchmark.NOISY])
def test_real_releases_of_the_planned_size_catch_the_drop_about_as_often_as_promised(rates):
    _, caught = benchmark.check(benchmark.Scenario("", rates, drop=0.2), releases=25)
    assert 17 <= caught < 25
