import asyncio
import json
import random
from collections import Counter

import pytest
from support import case, command, data_of, recorded, verdict_in, write_lines, write_parameters

import evalkit
from evalkit.files.store import RunFolder
from evalkit.workflows.noise import load_noise, measure_noise

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(f"c{number}") for number in range(30)]


async def steady(request):
    return "ok"


async def scored(request):
    return {"text": "ok", "scores": {"quality": random.Random(request.trial_id).gauss(0.7, 0.05)}}


def of_patterns(patterns, **parameters):
    cases = [case(case_id) for case_id in patterns]
    return measure_noise({"cases": cases, "baseline": recorded(patterns), **parameters})


def test_only_the_baseline_is_called_and_nothing_is_run_again(server):
    write_lines("cases.jsonl", [case("a", "high"), case("b")])
    candidate = server.side("new", api_key_env="A_KEY_THAT_IS_NOT_SET")
    study = measure_noise(
        write_parameters(cases="cases.jsonl", baseline=server.side("old"), candidate=candidate)
    )
    assert Counter(request["body"]["model"] for request in server.requests) == {"old": 12}
    assert [len(one.trials) for one in study.cases] == [6, 6]


@pytest.mark.parametrize(("own", "asked", "trials"), [(1, None, 6), (2, None, 4), (2, 1, 2)])
def test_repeats_are_trials_a_side_and_leave_the_releases_gates_alone(own, asked, trials):
    study = measure_noise({"cases": CASES[:2], "baseline": steady, "repeats": own}, repeats=asked)
    assert len(study.cases[0].trials) == trials
    assert load_noise(study.path).gates.repeats == own


def test_a_release_takes_its_noise_from_the_folder_that_its_own_parameters_name():
    parameters = {"cases": CASES, "baseline": scored, "candidate": scored, "noise": "outputs/noise/prod"}
    study = measure_noise(parameters, "outputs/noise/prod")
    quality = evalkit.evaluate(parameters, remember=False).verdict.metrics["quality"]
    promised = study.detectable[1]
    assert quality.noise_source == "noise run"
    assert (quality.noise, quality.detectable) == pytest.approx((promised.band, promised.drop), rel=0.05)


def test_recorded_trials_count_once_here_and_in_the_release():
    baseline = recorded({one["id"]: "PPF" for one in CASES})
    study = measure_noise({"cases": CASES, "baseline": baseline}, repeats=5)
    assert study.spreads[0].trials == load_noise(study.path).spreads[0].trials == 90
    run = evalkit.evaluate({"cases": CASES, "baseline": baseline, "candidate": steady, "noise": study.path})
    assert run.manifest.gates.noise_run == study.run.manifest.run_id
    assert [sorted(trials) for trials in data_of(run).folder.noise(run.manifest)["pass_rate"]] == [
        [0, 1, 1]
    ] * 30


def test_the_folder_is_no_release(project):
    study = measure_noise({"cases": CASES, "baseline": steady})
    assert study.path.parent == project / "outputs/noise"
    assert RunFolder.latest(project / "outputs") is None
    waiver = command(
        "decide", study.path, "--gate", "noise_run", "--as", "accepted", "--by", "A", "--note", "n"
    )
    assert waiver.returncode == 2
    assert verdict_in(study.path)["status"] == "invalid"


def test_outputs_are_reused_only_on_request_and_a_release_is_never_overwritten(server):
    parameters = {"cases": CASES[:2], "baseline": server.side("old"), "candidate": server.side("new")}
    measure_noise(parameters, "noise", repeats=1)
    with pytest.raises(evalkit.InputError, match="already holds a noise run"):
        measure_noise(parameters, "noise")
    measure_noise(parameters, "noise", repeats=2, reuse=True)
    assert len(server.requests) == 8
    evalkit.evaluate(parameters, "release")
    with pytest.raises(evalkit.InputError, match="holds a release run"):
        measure_noise(parameters, "release", reuse=True)
    assert verdict_in("release")["status"] == "pass"


def test_the_baselines_concurrency_holds_for_both_sides_together():
    def counting(in_flight):
        async def answer(request):
            in_flight.append(request.trial_id)
            await asyncio.sleep(0.002)
            alone = len(in_flight) == 1
            in_flight.remove(request.trial_id)
            return "ok" if alone else "crowded"

        return answer

    study = measure_noise({"cases": CASES[:4], "baseline": {"python": counting([]), "concurrency": 1}})
    assert study.spreads[0].mean == 1


def test_a_release_run_with_repeats_gives_its_baselines_noise():
    sides = {"baseline": recorded({"a": "PF", "b": "PP"}), "candidate": recorded({"a": "PP", "b": "PF"})}
    run = evalkit.evaluate({"cases": [case("a"), case("b")], **sides})
    assert [one.case.id for one in load_noise(run.path).flaky] == ["a"]


def test_errors_are_counted_and_are_no_failures():
    study = of_patterns({"a": "PPE", "b": "EEE", "c": "PFP"})
    assert study.errors_by_reason == {"error: it broke": ["a", "b", "b", "b"]}
    assert [one.case.id for one in study.flaky] == ["c"]
    assert study.spreads[0][:4] == ("pass_rate", pytest.approx((1 + 2 / 3) / 2), 2, 5)
    assert [row.cases for row in study.pass_k] == [2, 2, 1]


@pytest.mark.parametrize(
    ("letters", "advice"), [("P", "record several trials"), ("EE", "2 × error: it broke")]
)
def test_without_two_valid_trials_there_is_no_noise_to_report(letters, advice):
    with pytest.raises(evalkit.InputError, match=advice):
        of_patterns({"a": letters})


@pytest.mark.parametrize("given", [{}, {"baseline": {"python": "no_such_module:answer"}}])
def test_a_problem_with_the_baseline_is_told_once(given):
    with pytest.raises(evalkit.InputError) as raised:
        measure_noise({"cases": CASES, **given})
    assert len(raised.value.problems) == 1
    assert "baseline" in raised.value.problems[0]


def test_the_two_questions_have_their_own_answers():
    split = of_patterns({f"c{n}": "PPPP" if n % 2 else "FFFF" for n in range(400)}).spreads[0]
    assert split.run_sd == 0
    assert (split.low, split.high) == pytest.approx((0.451, 0.549), abs=0.005)
    random_ = random.Random(0)
    coins = of_patterns({f"c{n}": "".join(random_.choices("PF", k=8)) for n in range(400)}).spreads[0]
    assert coins.run_sd == pytest.approx(0.5 / 400**0.5, rel=0.05)
    assert coins.high - coins.low == pytest.approx(2 * 1.96 * 0.5 / (400 * 8) ** 0.5, rel=0.15)


@pytest.mark.parametrize(
    ("model", "share"),
    [
        ("gpt-4-0613", 68.70),
        ("gpt-4-0613-cot", 77.11),
        ("codellama-13b", 39.74),
        ("codellama-python-13b", 39.75),
    ],
)
def test_cruxeval_pass_shares(reference_data, model, share):
    folder = reference_data / "cruxeval"
    study = measure_noise(
        {"cases": folder / "cases.jsonl", "baseline": {"recorded": folder / f"{model}.jsonl"}}
    )
    assert study.spreads[0][1:4] == (pytest.approx(share / 100, abs=0.0000501), 800, 8000)


def test_tau_bench_pass_power_k_and_flaky_tasks(reference_data):
    folder = reference_data / "tau-bench"
    lines = (folder / "cases.jsonl").read_text().splitlines()
    study = measure_noise(
        {
            # The published figures rest on the reward alone, not on the required tools.
            "cases": [json.loads(line) | {"expectations": {}} for line in lines],
            "baseline": {"recorded": folder / "gpt-4o.jsonl"},
            "metrics": [{"name": "reward", "threshold": 1}],
        }
    )
    assert [round(row.pass_power_k, 3) for row in study.pass_k] == [0.420, 0.273, 0.220, 0.200]
    assert len(study.flaky) == 26
