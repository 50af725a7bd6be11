import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, data_of, recorded

import evalkit
from evalkit.report import case_links, charts, palette
from evalkit.report.charts import chart_text

CHARTS = [
    charts.differences,
    charts.movement_by_risk,
    charts.movement_by_tag,
    charts.risk_by_tag,
    charts.flow,
    charts.slices,
]


def compare(cases, patterns, **parameters):
    """`patterns` holds each case's trials as "baseline candidate", such as "PP PF"."""
    baseline, candidate = (
        recorded({one["id"]: pattern.split()[side] for one, pattern in zip(cases, patterns, strict=True)})
        for side in (0, 1)
    )
    return evalkit.evaluate({"cases": cases, "baseline": baseline, "candidate": candidate, **parameters})


def bars(chart):
    """By row label and movement, each bar's length."""
    rows = chart.layout["yaxis"]["ticktext"]
    return {(rows[y], t["name"]): x for t in chart.data for x, y in zip(t["x"], t["y"], strict=True)}


def notes(chart):
    return " ".join(note["text"] for note in chart.layout["annotations"])


def test_the_two_prime_tags_move_in_opposite_directions(project, reference_data):
    folder = reference_data / "llmdrift/prime"
    sides = {"baseline": "gpt-4-0314.jsonl", "candidate": "gpt-4-0613.jsonl"}
    recordings = {side: {"recorded": str(folder / name)} for side, name in sides.items()}
    chart = charts.movement_by_tag(
        data_of(evalkit.evaluate({"cases": str(folder / "cases.jsonl"), **recordings}))
    )
    drawn = bars(chart)
    net = {
        row: sum(x for (y, _), x in drawn.items() if y == row) for row in chart.layout["yaxis"]["ticktext"]
    }
    assert net["prime (500)"] < -400
    assert net["composite (500)"] > 100
    assert sum(x for (_, name), x in drawn.items() if name == "regressed") == -476
    assert sum(x for (_, name), x in drawn.items() if name == "fixed") == 147


def test_a_must_pass_case_is_drawn_as_high_risk_and_its_bar_leads_to_it(project):
    cases = [case("a", "low", mustPass=True), case("b", "high"), case("c", "low")]
    chart = charts.movement_by_risk(data_of(compare(cases, ["P F", "P P", "F P"])))
    high, low = chart.layout["yaxis"]["ticktext"]
    assert "1 of 2 regressed" in high
    assert bars(chart) == {(high, "regressed"): 0.5, (high, "preserved pass"): 0.5, (low, "fixed"): 1}
    assert chart.data[0]["customdata"][0]["caseIds"] == ["a"]


def test_of_200_tags_those_that_moved_most_are_kept_and_the_rest_counted(project):
    cases = [case(f"c{i}", tags=[f"t{i}"]) for i in range(199)] + [
        case(f"g{i}", tags=["gain"]) for i in range(3)
    ]
    run = compare(cases, ["P F"] * 50 + ["P P"] * 149 + ["F P"] * 3)
    assert bars(charts.movement_by_tag(data_of(run)))["gain (3)", "fixed"] == 3
    for chart in (charts.movement_by_tag(data_of(run)), charts.risk_by_tag(data_of(run))):
        assert len(chart.layout["yaxis"]["ticktext"]) == 15
        assert "36 tags that moved no more than these and 149 tags where no case moved" in notes(chart)
    assert "183 slices with weaker evidence" in notes(charts.slices(data_of(run)))


def test_a_run_without_tags_says_so(project):
    assert "no case has a tag" in notes(charts.movement_by_tag(data_of(compare([case("a")], ["P F"]))))


def test_risk_by_tag_leaves_a_cell_without_cases_blank(project):
    cases = [case("a", "high", tags=["x"]), case("b", "high", tags=["x"]), case("c", "low", tags=["x"])]
    (heatmap,) = charts.risk_by_tag(data_of(compare(cases, ["P F", "P P", "F P"]))).data
    assert list(heatmap.z) == [[-0.5, None, 1]]
    assert list(heatmap.text) == [["1 regressed of 2", "", "1 fixed of 1"]]


def test_the_flow_accounts_for_every_case(project):
    run = compare([case(name) for name in "abcde"], ["P F", "P F", "F P", "PF PF", "P E"])
    traces = charts.flow(data_of(run)).data
    bands = zip(traces[::2], traces[1::2], strict=True)
    assert {marks["meta"]["label"]: shape["y"][-1] - shape["y"][0] for shape, marks in bands} == {
        "regressed: always pass → always fail": 2,
        "fixed: always fail → always pass": 1,
        "flaky: vary → vary": 1,
        "incomparable: not compared → not compared": 1,
    }


def test_a_difference_is_drawn_against_its_noise_band(project):
    run = compare([case(f"c{i}") for i in range(40)], ["PF FP", "PP PF", "PP PP", "FP PP"] * 10)
    chart, rate = charts.differences(data_of(run)), run.verdict.metrics["pass_rate"]
    (band,) = chart.layout["shapes"]
    assert (band["x0"], band["x1"]) == (-100 * rate.noise, 100 * rate.noise)
    assert chart.data[0]["x"][0] + chart.data[0]["error_x"]["array"][0] == pytest.approx(100 * rate.high)


def test_unknown_noise_is_said_and_the_detectable_fall_drawn(project):
    run = compare([case(f"c{i}") for i in range(60)], ["P F", "P P", "F P"] * 20)
    chart = charts.differences(data_of(run))
    (line,) = chart.layout["shapes"]
    assert line["x0"] == line["x1"] == -100 * run.verdict.metrics["pass_rate"].detectable
    assert "noise is not known" in notes(chart)


def test_a_rise_is_worse_where_lower_is_better(project):
    def side(level):
        values = {f"c{i}": level + i % 3 for i in range(30)}
        rows = [{"caseId": i, "text": "ok", "scores": {"harm": v, "help": v}} for i, v in values.items()]
        return {"recorded": rows}

    metrics = [{"name": "harm", "better": "lower"}, "absent"]
    cases = [case(f"c{i}") for i in range(30)]
    run = evalkit.evaluate({"cases": cases, "baseline": side(1), "candidate": side(9), "metrics": metrics})
    chart = charts.differences(data_of(run))
    traces = dict(zip(run.verdict.metrics, chart.data, strict=True))
    assert traces["harm"]["marker"]["color"] == palette.WORSE
    assert traces["help"]["marker"]["color"] == palette.BETTER
    assert traces["absent"]["x"] == ()
    assert "<b>absent</b><br>No case has it" in notes(chart)


def test_the_slices_chart_agrees_with_the_table(project):
    cases = [case(f"c{i}", tags=["down" if i < 30 else "level"]) for i in range(90)]
    run = compare(cases, ["P F"] * 30 + ["P P"] * 60)
    worse = next(trace for trace in charts.slices(data_of(run)).data if trace["name"] == "worse")
    table = run.slices()
    assert sorted(worse["x"]) == pytest.approx(sorted(100 * table[table.moved].delta))


@pytest.mark.parametrize("pattern", ["P F", "P P", "P E", "F F", "unfinished"])
def test_every_chart_is_valid_plotly_whatever_the_run(project, pattern):
    run = compare([case("a", tags=["x"])], [pattern.replace("unfinished", "P P")])
    if pattern == "unfinished":
        data_of(run).folder.withdraw_verdict()
        run = evalkit.load_run(run.path)
    for draw in CHARTS:
        chart = draw(data_of(run))
        json.dumps(chart._repr_mimebundle_(), allow_nan=False)
        assert chart.data or "Nothing to draw" in notes(chart)


def test_a_link_with_too_many_cases_keeps_the_worst_and_says_so(project):
    cases = [case(f"{'long' * 50}{i}", "high" if i == 999 else "low") for i in range(1000)]
    run = compare(cases, ["P F"] * 1000)
    ids = [one["id"] for one in cases]
    many, few = case_links.links(data_of(run), [("many", ids), ("few", ids[:2])])
    assert len(json.dumps([many, few])) < case_links.MOST_BYTES
    assert many["caseIds"][0] == ids[999]
    assert many["label"] == f"many (the worst {len(many['caseIds'])} of 1,000)"
    assert (few["label"], few["caseIds"]) == ("few", ids[:2])


@given(st.text("ab<>$%{}&;\n ", max_size=200))
def test_chart_text_leaves_plotly_nothing_to_obey(text):
    assert not set(chart_text(text)) & set("<>$%\n")


def test_long_names_that_differ_at_the_end_stay_apart():
    first, second = (chart_text("x" * 300 + end) for end in "12")
    assert first != second
    assert len(first) == 40
