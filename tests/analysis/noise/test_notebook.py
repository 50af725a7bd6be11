import json
from html import escape
from pathlib import Path

import pytest
from notebook_cells import Cells
from support import REPOSITORY, case, command, recorded, write_lines, write_parameters

import evalkit
from evalkit.notebook.noise import open_study

pytestmark = pytest.mark.usefixtures("project")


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
    return Cells(
        "noise", cases=[case(case_id) for case_id in patterns], baseline=recorded(patterns), releases=2
    )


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


def test_unedited_it_says_its_calls_first_and_does_not_pay_twice(server, monkeypatch):
    said = []
    monkeypatch.setattr("evalkit.notebook.noise.say", lambda text: said.append((text, len(server.requests))))
    write_lines("cases.jsonl", [case("a"), case("b")])
    write_parameters(cases="cases.jsonl", baseline=server.side("old"), candidate=server.side("new"))
    for given in ({}, {}, {"noise_repeats": 4}, {"reuse": False}):
        open_study({"releases": 1} | given)
    write_lines("cases.jsonl", [case("a")])
    open_study({"releases": 1})
    assert [(" ".join(text.split()[2:4]), calls_before) for text, calls_before in said] == [
        ("12 calls", 0),
        ("no call", 12),
        ("4 calls", 12),
        ("12 calls", 16),
        ("6 calls", 28),
    ]
    assert [request["body"]["model"] for request in server.requests] == ["old"] * 34


def test_the_tag_can_be_swapped_for_any_column():
    own = [{"team": "a", "year": 2024, "trial": "x"}, {"team": "b", "langs": ["de", "fr"]}, {}]
    cases = [case(str(n), tags=["t"] * n, metadata=metadata) for n, metadata in enumerate(own)]
    cells = Cells("noise", cases=cases, baseline=recorded({"0": "PF", "1": "PP", "2": "PE"}), releases=1)

    def shares(column):
        (bars,) = cells.run("slices", 'by = "tags"', f"by = {column!r}")[0].data
        return dict(zip(bars.y, bars.x, strict=True))

    assert shares("tags") == {"t": 0, "(none)": 1}
    assert shares("team") == {"a": 1, "b": 0, "(none)": 0}
    assert shares("langs") == {"de": 0, "fr": 0, "(none)": 0.5}
    assert shares("case.trial") == {"x": 1, "(none)": 0}
    assert len(shares("year")) == 2


@pytest.mark.parametrize("patterns", [{"a": "PP"}, {"a": "FF"}, {"a": "PF" * 600, "b": "P", "c": "EE"}])
def test_odd_suites_draw_and_say_no_nonsense(patterns):
    cells = of_patterns(patterns)
    assert cells.nonsense() == []
    assert all(cells.shown[name][0].data for name in ("spread", "slices", "pass-k", "alarms", "detectable"))
    assert not cells.variables["plan"].repeats_suffice


def test_a_suite_that_only_scores_grade_is_about_its_score():
    rows = [{"caseId": "a", "trial": n, "scores": {"quality": score}} for n, score in enumerate((0.6, 0.8))]
    cells = Cells("noise", cases=[case("a", expectations={})], baseline={"recorded": rows}, releases=1)
    assert cells.text("answer").startswith("0.7\nquality")
    assert list(cells.shown["spread"][0].data[0].y) == [0.6, 0.8]
    assert "a drop of 0.01 in quality" in cells.text("plan")
    assert "No check can fail" in cells.text("pass-k") and "pass rate" not in cells.text("detectable")
    assert cells.nonsense() == []


def test_a_suite_that_nothing_grades_has_nothing_to_draw():
    cells = Cells("noise", cases=[case("a", expectations={})], baseline=recorded({"a": "PF"}), releases=1)
    assert not cells.shown["slices"][0].data and cells.nonsense() == []
    assert "the pass rate says nothing" in cells.text("answer")


def test_users_text_stays_text_and_private_text_is_hidden():
    text, private = "<img src=x>", "kim@example.com"
    rows = [
        {"caseId": text, "text": f"ok {private}", "model": text, "scores": {text: 0.5}},
        {"caseId": text, "trial": 1, "text": text, "model": "m", "scores": {text: 0.1}, "toolCalls": [text]},
        {"caseId": text, "trial": 2, "error": f"{text} {private}"},
    ]
    cases = [case(text, "high", question=text, tags=[text, private], metadata={"who": private})]
    baseline = {"recorded": rows, "name": text}
    cells = Cells("noise", cases=cases, baseline=baseline, redact={"patterns": ["email"]}, releases=1)
    html = "".join(value.html for shown in cells.shown.values() for value in shown if hasattr(value, "html"))
    assert escape(text) in html and "<img" not in html
    assert cells.shown["slices"][0].layout.yaxis.labelalias[text] == escape(text)
    assert private not in cells.text() + cells.variables["trials"].to_csv()
