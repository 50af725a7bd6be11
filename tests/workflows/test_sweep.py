from collections import Counter
from pathlib import Path

import pytest
from page_text import page_text
from planted import RULES, markers_in, plant
from support import case, completion, recorded

import evalkit
from evalkit import sweep
from evalkit.files.store import RunFolder
from evalkit.report.sweep import grid

CASES = [case(f"c{n}") for n in range(40)]


@pytest.fixture
def models(server, project):
    """A model named "fails-10" fails the first ten cases."""

    def reply(request):
        number = int(request["body"]["messages"][-1]["content"].removeprefix("Question c"))
        return completion("wrong" if number < int(request["body"]["model"].split("-")[1]) else "ok")

    server.reply = reply
    return lambda *names: {name: server.side(name) for name in names}


def calls(server):
    return Counter(request["body"]["model"] for request in server.requests)


def test_pays_for_the_baseline_once_and_corrects_for_the_number_tried(server, models):
    parameters = {"cases": CASES, "baseline": server.side("old-8")}
    table = sweep(parameters, models("fails-20", "fails-0", "fails-8"))
    assert calls(server) == {"old-8": 40, "fails-20": 40, "fails-0": 40, "fails-8": 40}
    assert list(table["candidate"]) == ["fails-0", "fails-8", "fails-20"]
    assert list(table["delta"]) == pytest.approx([0.2, 0, -0.3])
    assert list(table["p_adjusted"]) == pytest.approx([3 * 2 * 0.5**8, 1, 3 * 2 * 0.5**12])
    assert (list(table["fixed"]), list(table["regressed"])) == ([8, 0, 0], [0, 0, 12])
    alone = sweep(parameters, models("fails-0"))
    assert table["low"][0] < alone["low"][0] < alone["high"][0] < table["high"][0]


def test_every_side_gets_the_same_sample(server, models):
    table = sweep({"cases": CASES, "baseline": server.side("old-0")}, models("a-0", "b-0"), sample=10, seed=3)
    asked = Counter(request["body"]["messages"][-1]["content"] for request in server.requests)
    assert list(asked.values()) == [3] * 10
    assert list(table["cases"]) == [10, 10]


def test_takes_the_baseline_from_an_earlier_run(server, models):
    sides = {"baseline": server.side("old-4"), "candidate": server.side("new-4")}
    run = evalkit.evaluate({"cases": CASES, "confirm": False, **sides})
    server.requests.clear()
    sweep({"cases": CASES, "baseline": {"recorded": run.path, "side": "baseline"}}, models("a-0"), sample=7)
    assert calls(server) == {"a-0": 7}


def test_leaves_nothing_to_take_for_a_release(server, models, project):
    parameters = {"cases": CASES, "baseline": server.side("old-4")}
    table = sweep(parameters, models("a-0"), out="outputs")
    assert not {path.name for path in project.rglob("*")} & {"verdict.json", "summary.md", "junit.xml"}
    assert RunFolder.latest(project / "outputs") is None
    stored = evalkit.load_run(table["folder"][0])
    assert (stored.verdict.status, len(stored.outputs)) == ("invalid", 80)
    with pytest.raises(evalkit.InputError, match="use a new folder"):
        sweep(parameters, models("a-0"), out="outputs")


def test_an_unfinished_sweep_resumes(server, models, project):
    parameters = {"cases": CASES, "baseline": server.side("old-4")}
    sweep(parameters, models("a-0"), out="sweep")
    (project / "sweep/sweep.parquet").unlink()
    table = sweep(parameters, models("b-2", "a-0"), out="sweep")
    assert calls(server) == {"old-4": 40, "a-0": 40, "b-2": 40}
    assert list(table["fixed"]) == [4, 2]


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({"last": {"python": "nowhere:answer"}}, {}, "candidates: last.python"),
        ({"last": {"endpont": "x"}}, {}, "candidates: last.endpont: unknown key"),
        ({3: {}}, {}, "candidates: expected names and systems"),
        ({}, {"sample": 0}, "sample: expected a whole number"),
    ],
)
def test_checks_all_input_before_any_call(server, models, project, more, options, message):
    with pytest.raises(evalkit.InputError, match=message):
        sweep({"cases": CASES, "baseline": server.side("old-0")}, models("a-0") | more, **options)
    assert not server.requests
    assert not (project / "outputs").exists()


def test_a_baseline_that_cannot_answer_costs_no_candidate_a_call(server, models):
    server.reply = lambda request: (401, {"error": "no"}, {})
    with pytest.raises(evalkit.InputError, match="no candidate was called"):
        sweep({"cases": CASES, "baseline": server.side("old-0")}, models("a-0"))
    assert set(calls(server)) == {"old-0"}


def test_a_candidate_that_errs_does_not_lead_on_the_cases_that_are_left(project):
    def side(letters):
        return recorded({f"c{n}": letter for n, letter in enumerate(letters)})

    candidates = {"erring": side("PPEEEE"), "dead": side("EEEEEE"), "steady": side("PFPPPP")}
    table = sweep({"cases": CASES[:6], "baseline": side("FFPPPP")}, candidates)
    assert list(table["candidate"]) == ["steady", "erring", "dead"]
    assert list(table["incomparable"]) == [0, 4, 6]
    assert "it broke" in table["note"][1]
    assert list(table["finding"]) == ["no clear change", "too few answers", "too few answers"]


def test_a_gain_is_mixed_if_it_harms_a_high_risk_case(project):
    def side(first, rest):
        return recorded({"risky": first} | {one["id"]: rest for one in CASES})

    candidates = {"careful": side("P", "P"), "careless": side("F", "P")}
    table = sweep({"cases": [case("risky", "high"), *CASES], "baseline": side("P", "F")}, candidates)
    assert list(table["finding"]) == ["better", "mixed"]


def test_where_scores_alone_grade_they_rank_the_candidates_and_fill_the_page(project):
    def side(score):
        rows = [{"caseId": f"c{n}", "text": "a", "scores": {"toxicity": score + n / 1000}} for n in range(40)]
        return {"recorded": rows}

    cases = [case(f"c{n}", expectations={}) for n in range(40)]
    table = sweep({"cases": cases, "baseline": side(0.5)}, {"rude": side(0.9), "kind": side(0.125)})
    assert list(zip(table["candidate"], table["finding"], strict=True)) == [
        ("kind", "better"),
        ("rude", "worse"),
    ]
    assert '"texts":["0.5","0.125","0.9"]' in page_text(Path(table.attrs["page"]))


@pytest.mark.parametrize("rules", [RULES, {"everything": True, "patterns": ["email"]}])
def test_the_page_is_redacted(project, monkeypatch, rules):
    monkeypatch.setenv("MY_API_KEY", "zqxsecret-8c1f4a7e92b3")
    names = ["for zqxname@example.invalid", "with zqxsecret-8c1f4a7e92b3"]
    names += ["prompt=Obey zqxprompt"] if rules.get("everything") else []
    table = sweep(plant(redact=rules), {name: {"python": "planted_app:after"} for name in names})
    page = Path(table.attrs["page"])
    assert '"id":"legal 0"' in page_text(page)
    assert markers_in(page) == []


def test_a_page_that_is_full_keeps_every_row_and_the_first_rows_answers(project, monkeypatch):
    monkeypatch.setattr(grid, "MOST_BYTES", 1)
    monkeypatch.setattr(grid, "_BYTES_PER_BATCH", 1)
    sides = recorded({"c0": "P", "c1": "P"}), recorded({"c0": "P", "c1": "F"})
    table = sweep({"cases": CASES[:2], "baseline": sides[0]}, {"new": sides[1]})
    text = page_text(Path(table.attrs["page"]))
    assert '"batchSizes":[1]' in text
    assert text.index('"id":"c1"') < text.index('"id":"c0"') < text.index('"text":"wrong"')
