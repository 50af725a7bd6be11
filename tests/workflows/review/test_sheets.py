"""Sheets on their way out and back."""

import csv
from pathlib import Path

import openpyxl
import pytest
from review_runs import pick, reviewable_run
from support import command

import evalkit
from evalkit.review import BlindReview

HEADER = 'Item,"Better answer (A, B, equal or both bad)",Reviewer\n'
RISKY = ["=1+1 ok apple", "@team ok apple\x07", "- ok apple", "+ok apple" + "x" * 40_000]


def test_a_workbook_goes_out_as_text_and_comes_back_as_votes(project):
    run = reviewable_run(old=RISKY, gates={"min_reviewed_cases": 4})
    assert command("review", run.path, "--sheet", "out/sheet.xlsx").returncode == 0
    book = openpyxl.load_workbook("out/sheet.xlsx")
    cells = [cell for row in book.active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {"=1+1 ok apple", "- ok apple"} < {cell.value for cell in cells}
    for row in book.active.iter_rows(min_row=2):
        row[4].value = pick([row[2].value, row[3].value], "apple").lower()
    book.active["G3"] = "one"
    book.save("out/sheet.xlsx")

    assert "may hold answers" in command("review", run.path, "--sheet", "out/sheet.xlsx").stderr
    done = command("review", run.path, "--import", "out/sheet.xlsx")
    assert done.returncode == 1
    assert "one has answered 4" in done.stdout and "the baseline in 4" in done.stdout
    assert "Everyone, each case once  4  4  0  0" in command("review", run.path).stdout


def test_a_csv_runs_no_formula_and_comes_back_as_a_spreadsheet_saves_it(project):
    review = BlindReview(reviewable_run(old=RISKY), reviewer="Zoë")
    review.write_sheet("sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    rows[0][4:6], rows[1][4] = [" Both Bad ", "'-1 for both"], "Answer " + pick(rows[1][2:4], "pear")
    with Path("back.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Our review"], [], map(str.upper, header), *rows[::-1]])
    votes = review.import_answers("back.csv").votes
    assert [(v.by, v.winner, v.note) for v in votes] == [
        ("Zoë", "candidate", ""),
        ("Zoë", "both_fail", "-1 for both"),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{0},A,one\n{1},candidate,one", 'answers.csv:3: "candidate" is not a choice'),
        ("{0},A,one\n{other},B,one", "answers.csv:3: this run has no item"),
        ("{0},A,one\n{0},B,One", "One chose otherwise at answers.csv:2"),
        ("{0},A,one\n,B,one", "answers.csv:3: Item is empty"),
        ("{0},A,", "names no reviewer"),
        ("{0},A,one\n{0},B,two\n{1},A,", "answers.csv:4: needs the reviewer's name"),
        ("{0},,one", "holds no answer"),
    ],
)
def test_a_faulty_sheet_is_refused_whole(project, rows, message):
    run = reviewable_run()
    review, twin = BlindReview(run), BlindReview(reviewable_run(out="outputs/twin"))
    ids = [item.id for item in review.items()]
    Path("answers.csv").write_text(HEADER + rows.format(*ids, other=twin.items()[0].id))
    with pytest.raises(evalkit.InputError, match=message):
        review.import_answers("answers.csv")
    assert run.votes == []
    assert evalkit.load_run(run.path).verdict.status == "pass"


def test_the_command_names_what_is_wrong(project):
    run, same = reviewable_run(), reviewable_run(old=["ok"], new=["ok"], out="outputs/same")
    for arguments, message in (
        ([run.path, "--sheet", "sheet.txt"], "must end in .xlsx or .csv"),
        ([run.path, "--page", "answers.xlsx"], "must end in .html"),
        ([run.path, "--import", "page.html"], "the CSV that the page downloads"),
        ([run.path, "--size", "0"], "must be 1 or more"),
        ([same.path, "--page", "page.html"], "nothing to review"),
    ):
        done = command("review", *arguments)
        assert done.returncode == 2
        assert message in done.stderr


def test_an_older_file_does_not_replace_a_newer_vote(project):
    review = BlindReview(reviewable_run())
    review.write_sheet("sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        item = list(csv.reader(file))[1][0]
    for name, choice in (("older.csv", "A"), ("newer.csv", "equal")):
        Path(name).write_text(f"{HEADER}{item},{choice},one\n")
        run = review.import_answers(name)
    with pytest.raises(evalkit.InputError, match="one has changed this vote since"):
        review.import_answers("older.csv")
    assert run.votes[-1].winner == "tie"
