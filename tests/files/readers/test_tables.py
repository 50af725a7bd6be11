import csv
import subprocess
import sys
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evalkit
from evalkit.files.interop.cases import load_cases
from evalkit.files.readers.record_files import read_decisions, read_outputs
from evalkit.files.readers.tables import read_table
from evalkit.records import cells
from evalkit.util.errors import InputError, Problems

reusing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
TEXT = st.text(
    st.characters(codec="utf-8", exclude_characters="\r") | st.sampled_from(',;"\t\n'), max_size=12
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@reusing_a_folder
@given(st.lists(st.tuples(TEXT, TEXT), max_size=4), st.sampled_from(",;\t"))
def test_any_text_comes_out_of_a_table_as_it_went_in(tmp_path, rows, separator):
    path = tmp_path / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *rows])
    filled = (
        {name: cell for name, cell in zip(("id", "text"), row, strict=True) if cell.strip()} for row in rows
    )
    assert [row for _, row in read_table(path, ["id", "text"])] == list(filter(None, filled))


PIECES = ["id", "question", "caseId", "text", "tags", "tests", "assert", "vars", "__expected", "turns", "1"]
PIECES += [*',;"\n[]{}:-&*! \0é', ": ", "- ", "\ufeff", "!!int ", "{{", "file://"]


@settings(reusing_a_folder, max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=16).map(lambda pieces: "".join(pieces).encode()) | st.binary(),
    st.sampled_from(["csv", "jsonl", "json", "yaml", "xlsx", "parquet"]),
)
def test_any_file_gives_records_or_problems_that_name_it(tmp_path, content, suffix):
    (path := tmp_path / f"given.{suffix}").write_bytes(content)
    problems = Problems()
    with problems.collecting():
        load_cases(path, problems)
    with problems.collecting():
        read_outputs(path, "outputs", problems)
    assert all(path.name in problem for problem in problems)


@given(st.floats(-1e12, 1e12).map(lambda number: round(number, 2)), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_with_two_decimals_is_read_in_any_convention(number, marks):
    assert cells.parse_number(f"{number:,.2f}".translate(str.maketrans(",.", marks))) == number


@given(st.lists(st.text(max_size=6), max_size=3))
def test_a_list_that_pandas_wrote_is_read_back(texts):
    assert cells.split_items(str(texts)) == texts


def test_a_list_that_numpy_wrote_stays_several_items():
    assert cells.split_items("['30 days' \"it's\"\n 'x']") == ["30 days", "it's", "x"]


def test_a_place_is_the_line_that_an_editor_shows(project):
    Path("t.csv").write_text('Title\n\nid,text\n1,"two\nlines"\n\n2,\n')
    assert list(read_table(project / "t.csv", ["id"])) == [
        ("t.csv:4", {"id": "1", "text": "two\nlines"}),
        ("t.csv:7", {"id": "2"}),
    ]


def test_a_workbook_gives_what_its_cells_show(project):
    book = workbook("t.xlsx", one=[list("abcde"), [7, 1.1, 0.3, 0.125, date(2024, 2, 1)], [8]])
    for cell, style in zip(book["one"][2], ["000", "0.00", "0%", "0.0"], strict=False):
        cell.number_format = style
    book["one"].merge_cells("E2:E3")
    book.save("t.xlsx")
    assert [list(row.values()) for _, row in read_table(project / "t.xlsx")] == [
        ["007", "1.10", "30%", "0.125", "2024-02-01"],
        ["8", "2024-02-01"],
    ]


def test_every_sheet_of_cases_is_read(project):
    header = ["question", "must contain"]
    workbook("t.xlsx", About=[["Read me"]], Billing=[header, ["a", "b"]], Plans=[header, ["c", "d"]])
    assert list(load_cases(project / "t.xlsx", Problems())[1].values()) == [
        "t.xlsx[Billing]:2",
        "t.xlsx[Plans]:2",
    ]


@pytest.mark.parametrize(("cell", "cause"), [("=1+1", "B2 is a formula"), ("#REF!", "B2 holds the error")])
def test_a_cell_with_no_value_is_not_taken_for_an_empty_one(project, cell, cause):
    workbook("t.xlsx", one=[["question", "must not contain"], ["a", cell]])
    with pytest.raises(InputError, match=cause):
        list(read_table(project / "t.xlsx"))


def test_decisions_and_corpora_may_be_tables(project, server):
    Path("d.csv").write_text("Case ID;Decision;By;Note\n007;Accepted;qa;Fine, really\n")
    (decision,) = read_decisions(project / "d.csv")
    assert (decision.case_id, decision.decision, decision.note) == ("007", "accepted", "Fine, really")
    Path("corpus.csv").write_text("id,text\n01,Thirty days; no more\n")
    side = server.side("m", corpus="corpus.csv")
    cases = [{"input": "When?", "contextRefs": ["01"], "requiredFacts": ["ok"]}]
    sides = {"baseline": side, "candidate": side | {"model": "newer"}}
    assert evalkit.evaluate({"cases": cases, **sides}).verdict.status == "pass"
    assert "Thirty days; no more" in str(server.requests[0]["body"])


def test_gate_reads_tables_without_pandas(project):
    workbook(
        "cases.xlsx", one=[["id", "question", "must contain", "risk"], ["a", "Capital?", "Lima", "High"]]
    )
    Path("new.csv").write_text("case id,text\na,Quito\n")
    pd.DataFrame({"caseId": ["a"], "text": ["Lima"], "time": [pd.Timestamp(0)]}).to_parquet("old.parquet")
    Path("p.yaml").write_text(
        "cases: cases.xlsx\nbaseline: {recorded: old.parquet}\ncandidate: {recorded: new.csv}"
    )
    script = (
        "import sys; from evalkit.cli import main; main(['gate', 'p.yaml']); print('pandas' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.startswith("BLOCK"), done.stderr
    assert done.stdout.endswith("False\n")


def test_a_passage_or_an_error_that_is_json_stays_text():
    row = {
        "caseId": "a",
        "contexts": '{"sku": 1}; b',
        "error": '{"code": 5}',
        "usage": '{"prompt_tokens": 2}',
    }
    (output,) = read_outputs(pd.DataFrame([row]), "outputs", Problems())
    assert [passage.text for passage in output.contexts] == ['{"sku": 1}; b']
    assert (output.error.message, output.usage.input_tokens) == ('{"code": 5}', 2)


def test_a_workbook_of_mostly_gaps_is_refused(project, monkeypatch):
    monkeypatch.setattr("evalkit.files.readers.workbooks.MOST_CELLS", 20_000)
    workbook("t.xlsx", one=[{"XFD": "a"}, {"XFD": "b"}])
    with pytest.raises(InputError, match="has over 20,000 cells"):
        list(read_table(project / "t.xlsx"))
