"""Each kind of run opens with what holds it: on the page, in the summary and in the terminal."""

import re

import pytest
import scripted_judge
from held_runs import RUNS, WORST
from support import REPOSITORY, case, data_of, recorded

import evalkit
from evalkit.records.health import DESCRIPTIONS
from evalkit.records.results import GateResult
from evalkit.report import blocks, charts
from evalkit.report.gate_titles import TITLES, gate_title
from evalkit.report.markup import Block


def opening(run):
    data = data_of(run)
    return " ".join(Block.of(blocks.verdict(data).content, blocks.worst_case(data).content).text.split())


def is_in_order(text, *wanted):
    return bool(re.search(".*".join(map(re.escape, wanted)), text, re.DOTALL))


OPENINGS = {
    "score": ["BLOCK", "0.9 → 0.791", "Faithfulness", 'the tag "shipping"', "faithfulness 0.3", "at once"],
    "cost": ["BLOCK", "$0.20 → $0.61 per 1,000 cases", "Cost", "model: m1 → m2", "$1.20 per 1,000"],
    "latency": ["BLOCK", "0.82 s → 2.29 s", "Response time", "latency 831 ms", "latency 4.5 s"],
    "health": ["BLOCK", "Answers that get cut off", "0 → 9 of 40", 'it finished with "length"'],
    "judge": ["REVIEW", "The judge's preference", "ok, but wrong", "prefers the baseline: one is wrong"],
    "invalid": ["INVALID", "Cases that could not be compared", "The call failed", "the server is down"],
    "review": ["REVIEW", "Cases that must be read", "No idea.", "Why the candidate fails"],
}


@pytest.mark.parametrize("kind", OPENINGS)
def test_a_run_opens_with_what_holds_it_and_with_its_worst_case(project, server, kind):
    server.reply = scripted_judge.reply
    run = evalkit.evaluate(RUNS[kind] | ({"judge": server.side("judge")} if kind == "judge" else {}))
    assert is_in_order(opening(run), *OPENINGS[kind]), opening(run)
    assert f"The worst case {WORST}" in opening(run)
    assert "100.0% → 100.0%" not in opening(run) + repr(run)
    assert data_of(run).worst_first[0].case_id == WORST
    for text in (repr(run), (run.path / "summary.md").read_text()):
        assert re.search(r"case-\d+", text.partition("Cases to look at")[2] or text)[0] == WORST


def test_a_pass_opens_with_its_figures_and_what_it_could_miss(project):
    run = evalkit.evaluate(RUNS["pass"])
    assert is_in_order(opening(run), "PASS", "100.0% → 100.0%", "model: m1 → m2", "could go unseen")
    assert "worst case" not in opening(run)
    assert not any(chart(data_of(run)).data for chart in (charts.flow, charts.slices, charts.movement_by_tag))


def test_a_failing_gate_is_stated_once_and_its_name_can_be_found(project):
    run = evalkit.evaluate(RUNS["score"])
    data, finding = data_of(run), "got worse beyond noise"
    page = "".join(block(data).content for block in (blocks.verdict, blocks.gates, blocks.next_action))
    for text in (page, (run.path / "summary.md").read_text()):
        assert text.count(finding) == 1
        assert "metric:faithfulness" in text
    assert "no fall to explain" not in blocks.causes(data).text


def test_a_case_keeps_its_place_when_it_is_waived_and_is_no_longer_the_worst(project):
    run = evalkit.evaluate(RUNS["health"])
    order = [result.case_id for result in data_of(run).worst_first]
    run.decide(evalkit.Decision("accepted", by="QA", note="Short is fine", case_id=WORST))
    assert [result.case_id for result in data_of(run).worst_first] == order
    assert "The worst case case-33" in opening(run)


@pytest.mark.parametrize("shared", ["The same line.\n" * 40, "The same words. " * 300])
def test_long_answers_are_shown_where_they_differ_and_stay_text(project, shared):
    sides = {
        side: {"recorded": [{"caseId": "a", "text": shared + middle + shared}]}
        for side, middle in (("baseline", "It is ok."), ("candidate", "It is <b>not</b>."))
    }
    html = blocks.worst_case(data_of(evalkit.evaluate({"cases": [case("a", "high")], **sides}))).content
    assert is_in_order(html, "It is ok.", "It is &lt;b&gt;not&lt;/b&gt;.")
    assert len(html) < 2500


def test_the_baselines_three_counts_of_passes_are_told_apart(project):
    sides = {"baseline": {"a": "PP", "b": "PF", "c": "FF"}, "candidate": {"a": "FF", "b": "PP", "c": "FF"}}
    run = evalkit.evaluate({"cases": list(map(case, "abc")), **{s: recorded(p) for s, p in sides.items()}})
    assert "the baseline passes 2 of 3 cases in at least one trial" in blocks.gates(data_of(run)).text
    note = charts.flow(data_of(run)).layout.annotations[0].text
    assert "1 case in every trial, 2 in at least one, and 50.0% of its first trials" in note


def test_every_gate_has_a_title_of_its_own():
    made = re.compile(rf'\b(?:{GateResult.__name__}|Verdict\.invalid)\(\s*"(\w+)"')
    names = {
        name for file in (REPOSITORY / "evalkit").rglob("*.py") for name in made.findall(file.read_text())
    }
    assert len(names) > 30
    assert names <= TITLES.keys()
    assert not any("health" in gate_title(f"health:{signal}") for signal in DESCRIPTIONS)
    assert gate_title("min_pass_rate:tag:a:b") == "Minimum pass rate of the tag a:b"
    assert gate_title("metric:ttft_ms") == "Time to first token"
