"""Large losses never pass, and noise does not block."""

import random

import pytest
from support import case, gate_named, recorded, scripted

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def release(cases, broken=(), fixed=(), live=False, **parameters):
    before = {row["id"]: "F" if row["id"] in fixed else "P" for row in cases}
    after = {row["id"]: "F" if row["id"] in broken else "P" for row in cases}
    sides = (scripted(**before), scripted(**after)) if live else (recorded(before), recorded(after))
    return evalkit.evaluate(cases=cases, baseline=sides[0], candidate=sides[1], **parameters)


def numbered(start, stop):
    return [str(n) for n in range(start, stop)]


def low_risk(count, **more):
    return [
        case(name, "low", **{key: of(int(name)) for key, of in more.items()}) for name in numbered(0, count)
    ]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("cases", "broken", "fixed"),
    [
        (low_risk(10), numbered(0, 5), []),
        (low_risk(30), numbered(0, 15), numbered(15, 21)),
        (low_risk(300, group=lambda n: f"g{n // 30}"), numbered(0, 150), []),
        (low_risk(200, tags=lambda n: ["billing"] if n < 30 else []), numbered(0, 30), numbered(30, 46)),
        ([{"id": "0", "input": "A?", "requiredFacts": ["ok"]}, case("1")], ["0", "1"], []),
    ],
    ids=["half", "with fixes", "groups", "one tag", "all"],
)
def test_a_large_loss_cannot_pass(cases, broken, fixed, live):
    verdict = release(cases, broken, fixed, live).verdict
    assert verdict.status in ("block", "review")
    assert [gate.name for gate in verdict.reasons] in (["large_loss"], ["pass_rate"])


def test_a_small_loss_of_low_risk_cases_passes():
    assert (
        release(low_risk(40, tags=lambda n: [f"t{n % 4}"]), numbered(0, 4), live=True).verdict.status
        == "pass"
    )


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("risk", ["low", "medium"])
def test_a_case_pasted_under_other_ids_counts_once(risk, live):
    copies = [case(f"copy-{n}", risk, "The same question") for n in range(7)]
    run = release(copies + low_risk(12), [row["id"] for row in copies], live=live)
    assert (run.verdict.status, run.verdict.movement["regressed"]) == ("pass", 7)


def test_cases_with_one_input_that_move_apart_are_not_copies():
    cases = [case(name, "low", "The same question") for name in numbered(0, 40)]
    assert release(cases, numbered(0, 7)).verdict.status == "block"


@pytest.mark.parametrize(
    ("falls", "rises", "status"),
    [(1, 0, "block"), (1, 1, "review"), (2, 1, "block"), (2, 3, "review"), (8, 2, "block")],
)
def test_flips_the_other_way_measure_the_noise_of_single_recorded_trials(falls, rises, status):
    cases = [case(name, "high" if int(name) < 20 else "low") for name in numbered(0, 100)]
    run = release(cases, numbered(0, falls), numbered(50, 50 + rises))
    assert run.verdict.status == status
    assert (run.verdict.movement["regressed"], run.verdict.movement["fixed"]) == (falls, rises)
    assert ("Run these again on both sides: 0" in run.verdict.reasons[0].detail) == (status == "review")


def test_an_unchanged_system_with_flaky_cases_is_not_blocked_on_single_recorded_trials():
    dice, cases = (
        random.Random(0),
        [case(name, "high" if int(name) % 5 else "medium") for name in numbered(0, 60)],
    )

    def side():
        return recorded({row["id"]: "PF"[int(row["id"]) < 30 and dice.random() > 0.7] for row in cases})

    statuses = [
        evalkit.evaluate(cases=cases, baseline=side(), candidate=side()).verdict.status for _ in range(8)
    ]
    assert statuses.count("block") <= 1


def test_a_broad_gate_that_trips_by_chance_names_no_regressed_case():
    cases = [case(name, ("high", "medium", "low")[int(name) % 3]) for name in numbered(0, 120)]
    # Every flaky case happens to start with a baseline pass, or with a candidate pass.
    unlucky, lucky = numbered(0, 30), numbered(30, 37)
    before = dict.fromkeys(unlucky, "PF") | dict.fromkeys(lucky, "FP")
    after = dict.fromkeys(unlucky, "FP") | dict.fromkeys(lucky, "PF")
    run = evalkit.evaluate(
        cases=cases, baseline=scripted(**before), candidate=scripted(**after), rerun_budget=2000
    )
    assert [gate.name for gate in run.verdict.reasons] == ["pass_rate"]
    assert run.verdict.movement["regressed"] == 0


def test_a_high_risk_slip_is_noise_only_if_the_baseline_slips_too():
    cases = [case(name, "high") for name in numbered(0, 12)]

    def status(**baseline):
        sides = {"baseline": scripted(**baseline), "candidate": scripted(**{"0": "PF|P"}, **baseline)}
        return evalkit.evaluate(cases=cases, remember=False, **sides).verdict.status

    assert status() == "review"
    assert status(**dict.fromkeys(numbered(1, 6), "PPPF")) == "pass"


def test_a_prohibition_is_not_excused_by_slips_on_other_cases():
    guarded = case("0", "high", expectations={"forbiddenClaims": ["no"]})
    cases, flaky = (
        [guarded, *(case(name, "high") for name in numbered(1, 12))],
        dict.fromkeys(numbered(1, 6), "PPPF"),
    )
    run = evalkit.evaluate(
        cases=cases, baseline=scripted(**flaky), candidate=scripted(**{"0": "PF|P"}, **flaky)
    )
    assert (run.verdict.status, run.verdict.reasons[0].cases) == ("review", ["0"])


def test_a_slight_decline_is_found_with_reruns_that_the_first_trials_call_for():
    slipping = dict.fromkeys(numbered(0, 5), "F|PPPPPPPPPF") | dict.fromkeys(numbered(5, 10), "PF|P")
    run = evalkit.evaluate(cases=low_risk(100), baseline=scripted(), candidate=scripted(**slipping))
    assert gate_named(run, "pass_rate").status == "block"
    assert "with re-runs" in gate_named(run, "pass_rate").detail


def test_high_risk_cases_that_all_slip_more_often_block():
    cases = [case(name, "high") for name in numbered(0, 40)]
    slipping = {name: "P" * (1 + int(name) % 4) + "F|P" for name in numbered(0, 24)} | {"39": "FP"}
    run = evalkit.evaluate(cases=cases, baseline=scripted(**{"39": "PF"}), candidate=scripted(**slipping))
    assert run.verdict.status in ("block", "review")
    assert (
        "high-risk cases" in run.verdict.reasons[0].detail or "high-risk or" in run.verdict.reasons[0].detail
    )
