import json
from html import escape
from pathlib import Path

import pytest
from support import REPOSITORY, case, command, recorded, write_lines, write_parameters

import evalkit
from evalkit.notebook.noise import open_study
from evalkit.report import noise as views
from evalkit.workflows.noise import measure_noise

pytestmark = pytest.mark.usefixtures("project")
BLOCKS = (views.health, views.spread_table, views.pass_k_table, views.diagnoses, views.flaky_cases,
          views.detectable_table, views.plan_table, views.next_steps)  # fmt: skip


def executed(*arguments):
    """What each code cell showed, as plain text."""
    notebook = REPOSITORY / "notebooks/noise.ipynb"
    done = command(notebook, "out.ipynb", "-p", "releases", 5, *arguments, program="papermill")
    assert done.returncode == 0, done.stderr[-2000:]
    cells = json.loads(Path("out.ipynb").read_bytes())["cells"]
    return {
        cell["id"]: "\n".join("".join(out.get("data", {}).get("text/plain", "")) for out in cell["outputs"])
        for cell in cells
        if cell["cell_type"] == "code"
    }


def of_patterns(patterns):
    return measure_noise({"cases": [case(case_id) for case_id in patterns], "baseline": recorded(patterns)})


def test_by_default_it_measures_the_demo(project):
    shown = executed()
    assert "cases are flaky" in shown["answer"]
    assert "Sampling" in shown["diagnoses"]
    assert "(this suite)" in shown["plan-table"]
    [folder] = (project / "outputs/noise").iterdir()
    assert f'noise: "outputs/noise/{folder.name}"' in shown["next"]


def test_it_takes_a_releases_parameter_file(server):
    write_lines("cases.jsonl", [case("a"), case("b"), case("c")])
    write_lines("old.jsonl", recorded({"a": "PFP", "b": "PPE", "c": "EEE"})["recorded"])
    sides = {"baseline": {"recorded": "old.jsonl"}, "candidate": server.side("new")}
    shown = executed("-f", write_parameters(cases="cases.jsonl", **sides, noise="not/made/yet"))
    assert "a passed 2 of 3" in shown["flaky"]
    assert "4 of 9 trials had no valid output" in shown["answer"]
    assert "lack of a valid trial: 1 case" in shown["answer"]
    assert "it broke  4  b, c" in shown["health"]
    assert server.requests == []


def test_it_opens_a_stored_run_or_a_parameter_file():
    write_lines("cases.jsonl", [case("a")])
    file = write_parameters(cases="cases.jsonl", baseline=recorded({"a": "PF"}))
    made, _ = open_study({"parameters_file": file, "releases": 1})
    opened, alarms = open_study({"stored_run": str(made.path), "releases": 2})
    assert (opened.spreads, alarms.releases) == (made.spreads, 2)


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"noise_repeats": 0}, "noise_repeats"),
        ({"releases": "many"}, "releases"),
        ({"cases": [case("a")]}, "baseline: is missing"),
    ],
)
def test_unsound_parameters_are_errors(given, problem):
    with pytest.raises(evalkit.InputError, match=problem):
        open_study(given)


def test_the_planners_sliders_move_each_other_and_the_answer():
    study = of_patterns({f"c{number}": "PPPF" if number % 4 else "PPPP" for number in range(100)})
    planner = views.Planner(study)
    assert f"{study.detectable[0].drop * 100:.1f} points" in planner.summary.value
    planner.repeats.value = 5
    assert planner.calls.value == 1000
    planner.calls.value = 4000
    planner.power.value = 0.9
    assert planner.cases.value == 400
    drop = study.smallest_drop(400, 5, 0.9)
    assert f"{drop * 100:.1f} points" in planner.summary.value
    assert study.power(400, 5, drop) == pytest.approx(0.9, abs=0.01)
    assert drop < study.detectable[0].drop / 2


@pytest.mark.parametrize(
    "patterns", [{"a": "PP"}, {"a": "FF"}, {"a": "PF", "b": "P", "c": "F"}, {"a": "PF" * 600}]
)
def test_odd_suites_draw_and_say_no_nonsense(patterns):
    study = of_patterns(patterns)
    alarms = study.false_alarms(3)
    blocks = [views.headline(study, alarms), views.false_alarm_table(alarms), *(b(study) for b in BLOCKS)]
    assert not {"nan", "inf", "None", "nan%"} & {word for block in blocks for word in block.text.split()[1:]}
    for chart in (views.spread_chart(study), views.pass_k_chart(study), views.false_alarm_chart(alarms)):
        assert chart.data
    assert "no fall" in views.Planner(study).summary.value


def test_a_suite_that_only_scores_grade_leads_with_its_score():
    rows = [{"caseId": "a", "trial": n, "scores": {"quality": score}} for n, score in enumerate((0.6, 0.8))]
    study = measure_noise({"cases": [case("a", expectations={})], "baseline": {"recorded": rows}})
    assert views.headline(study, study.false_alarms(1)).text.startswith("0.7\nquality")
    assert study.true_rates.typical().min() == 1


def test_users_text_stays_text():
    text = "<img src=x>"
    rows = [
        {"caseId": text, "text": "ok", "model": text, "scores": {text: 0.5}},
        {"caseId": text, "trial": 1, "text": text, "model": "m", "scores": {text: 0.1}, "toolCalls": [text]},
        {"caseId": text, "trial": 2, "error": text},
    ]
    baseline = {"recorded": rows, "name": text}
    study = measure_noise({"cases": [case(text, "high", question=text)], "baseline": baseline})
    html = "".join(block(study).html for block in BLOCKS)
    assert escape(text) in html
    assert "<img" not in html + json.dumps(views.spread_chart(study).to_dict())
