from pathlib import Path

import pytest
from notebook_cells import Cells
from support import case, recorded

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def release(cases, before, after, **more):
    ids = [each["id"] for each in cases]
    baseline, candidate = (recorded(dict(zip(ids, letters, strict=True))) for letters in (before, after))
    return evalkit.evaluate({"cases": cases, "baseline": baseline, "candidate": candidate, **more})


def regressions(cells, column):
    bars = cells.run("tags", 'by = "tags"', f"by = {column!r}")[0].data[0]
    for following in ("tags-table", "when"):
        assert cells.run(following)
    return dict(zip(bars.y, bars.x, strict=True))


def test_the_tag_can_be_swapped_for_any_column_over_runs_of_different_suites():
    support = [case("a", tags=["x", "y"], metadata={"team": "pay", "status": "new"}), case("b")]
    search = [case("a", metadata={"team": "search", "langs": ["de", "fr"], "year": 2024})]
    release(support, "PP", "FF")
    release(search, "P", "F")
    release(support, "PP", "FP")
    release(support, "PP", "EE")
    next(release([case("c", metadata={"team": "lost"})], "P", "F").path.glob("cases-*")).unlink()
    cells = Cells("history", case_id="a")
    assert regressions(cells, "tags") == {"x": 2, "y": 2, "(none)": 3}
    assert regressions(cells, "team") == {"pay": 2, "search": 1, "(none)": 2}
    assert regressions(cells, "langs") == {"de": 1, "fr": 1, "(none)": 4}
    assert regressions(cells, "metadata.status") == {"new": 2, "(none)": 3}
    assert cells.nonsense() == []


def test_one_run_of_one_case_is_shown_and_exported_in_place_of_the_demo():
    release([case("only")], "P", "P")
    cells = Cells("history", export_to="all.csv")
    assert cells.text("open").startswith("1 run") and cells.nonsense() == []
    assert ["only" in line for line in Path("all.csv").read_text().splitlines()] == [False, True]


def test_with_no_run_an_export_has_no_rows_of_the_demo():
    cells = Cells("history", export_to="all.jsonl")
    assert "no finished run" in cells.text("open") and cells.nonsense() == []
    assert Path("all.jsonl").read_text() == ""


def test_where_scores_alone_grade_the_runs_the_score_is_followed():
    cases = [case(name, expectations={}) for name in "abc"]
    for score in (0.2, 0.9):
        old, new = ([{"caseId": name, "scores": {"quality": s}} for name in "abc"] for s in (0.8, score))
        evalkit.evaluate({"cases": cases, "baseline": {"recorded": old}, "candidate": {"recorded": new}})
    cells = Cells("history")
    assert "Each candidate's quality" in cells.text("trend") and cells.nonsense() == []
    assert list(cells.shown["when"][0].data[0].z[0]) == pytest.approx([-0.6, 0.1])


@pytest.mark.parametrize("rules", ["everything", {"cases": ["legal"]}, {"fields": ["metadata.customer"]}])
def test_a_later_runs_redaction_hides_an_earlier_runs_metadata(rules):
    cases = [case("a", tags=["legal"], metadata={"customer": "Zqx Ltd"})]
    release(cases, "P", "F")
    assert "Zqx" in evalkit.load_history().results.to_csv()
    release([case("b"), *cases], "PP", "PF", redact=rules)
    assert "Zqx" not in evalkit.load_history().results.to_csv()


def test_a_project_without_runs_gets_the_demo_with_every_figure_drawn():
    cells = Cells("history")
    assert all(
        text in cells.text() for text in ("evalkit's demo", "judge changed", "case set changed", "hurt")
    )
    figures = ("trend", "tags", "when", "prompts", "judge", "tradeoffs", "breaks")
    assert [name for name in figures if not cells.shown[name][0].data] == []
    assert len(evalkit.load_history()) == 0
