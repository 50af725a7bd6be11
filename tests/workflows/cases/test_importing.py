"""`evalkit cases import` takes the files that teams have, without an edit."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest
from support import case, recorded, write_lines

import evalkit
from evalkit.cli import main


@pytest.fixture
def imported(project, capsys):
    """The cases that the command wrote, or its error."""

    def run(*arguments):
        capsys.readouterr()
        if main(["cases", "import", *arguments, "--out", "out.jsonl", "--replace"]):
            return capsys.readouterr().err
        return list(map(json.loads, Path("out.jsonl").read_text().splitlines()))

    return run


def questions(cases):
    assert isinstance(cases, list), cases
    return [found["input"]["messages"][-1]["content"] for found in cases]


def write_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("cases.xlsx")
    return "cases.xlsx"


def test_a_text_file_has_a_question_on_each_line_unless_it_is_json_lines(imported):
    Path("q.txt").write_text('Refund?\n\n"Pro" or "Team", which?\n- 5 seats?\n', "utf-16")
    assert questions(imported("q.txt")) == ["Refund?", '"Pro" or "Team", which?', "- 5 seats?"]
    assert questions(imported(write_lines("j.txt", [case("a")]))) == ["Question a"]


def test_a_customer_question_and_expected_sources_need_no_option(imported):
    Path("c.csv").write_text("CUSTOMER_QUESTION,owner,expected_sources\nRefund?,short,refunds; plans\n")
    [found] = imported("c.csv")
    assert (questions([found]), found["metadata"]) == (["Refund?"], {"owner": "short"})
    answer = {
        "recorded": [{"caseId": found["id"], "text": "Yes", "contexts": [{"id": "plans", "text": "…"}]}]
    }
    run = evalkit.evaluate(
        cases="out.jsonl", baseline=answer, candidate=answer, metrics=["id_context_recall"]
    )
    assert run.verdict.metrics["id_context_recall"].candidate == 0.5


def test_columns_are_given_their_roles(imported):
    Path("c.csv").write_text(
        "Title;;;;;;\nFrage;query;Muss;Auch;Sprache;banned words;expected by\n"
        "Wann?;q1;30|Tage;Plan;de;nie;Friday\n"
    )
    roles = ["question=frage", "must contain=Muss", "must contain=Auch", "vars.lang=Sprache"]
    options = [word for role in roles for word in ("--column", role)]
    assert "--column 'metadata=banned words'" in imported("c.csv", *options)
    [found] = imported(
        "c.csv", *options, "--column", "forbiddenClaims=banned words", "--column", "ignore=expected by"
    )
    assert (questions([found]), found["input"]["vars"]) == (["Wann?"], {"lang": "de"})
    assert found["expectations"] == {"requiredFacts": ["30", "Tage", "Plan"], "forbiddenClaims": ["nie"]}
    assert found["metadata"] == {"query": "q1"}


def test_a_role_reaches_into_json(imported):
    file = write_lines("d.jsonl", [{"inputs": {"q": "Why?"}, "outputs": {"a": "Because."}, "owner": "QA"}])
    [found] = imported(file, "--column", "input=inputs.q", "--column", "reference=outputs.a")
    assert (questions([found]), found["expectations"]) == (["Why?"], {"reference": "Because."})
    assert found["metadata"] == {"owner": "QA"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--column question=NAME"),
        (["--column", "question=Fragen"], "has no column 'Fragen'; did you mean 'Frage'?"),
        (["--column", "questoin=Frage"], "a case has no 'questoin'; did you mean 'question'?"),
        (["--column", "question=Frage", "--column", "question=Muss"], "only one column can be the question"),
        (["--sheet", "Cases"], "is not a workbook"),
    ],
)
def test_a_wrong_option_is_refused(imported, options, message):
    Path("c.csv").write_text("Frage,Muss\nWann?,30\n")
    assert message in imported("c.csv", *options)


@pytest.mark.parametrize("header", ["question", "CUSTOMER_QUESTION"])
@pytest.mark.parametrize(
    "first",
    [
        {"Instructions": [["How to fill this in"], ["Write one question a row."]]},
        {"Start": [["Question", "What the customer asks"], ["Risk", "High, medium or low"]]},
    ],
)
def test_a_first_sheet_of_instructions_is_not_read_as_cases(imported, first, header):
    assert questions(imported(write_workbook(**first, Data=[[header], ["Refund?"]]))) == ["Refund?"]


def test_a_sheet_can_be_named(imported):
    file = write_workbook(Old=[["question"], ["=A1"]], Neu=[["Frage"], ["Wann?"]])
    assert questions(imported(file, "--sheet", "Neu", "--column", "question=Frage")) == ["Wann?"]
    assert "has no sheet 'New'; did you mean 'Neu'?" in imported(file, "--sheet", "New")


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Seats?"}]
# The fields of `DatasetItem` in Langfuse's public API.
ITEM = {"status": "ACTIVE", "datasetId": "d1", "datasetName": "support", "sourceTraceId": None}
ITEM |= {"createdAt": "2026-01-05T10:00:00Z", "expectedOutput": None, "metadata": None}
ITEMS = [
    ITEM | {"id": "a", "input": "Refund?", "expectedOutput": "30 days", "metadata": {"risk": "high"}},
    ITEM | {"id": "b", "input": {"question": "Plan?", "lang": "en"}, "expectedOutput": {"answer": "Pro"}},
    ITEM | {"id": "c", "input": CHAT, "expectedOutput": {"role": "assistant", "content": "Five"}},
    ITEM | {"id": "d", "input": {"args": ["Invoice?"], "kwargs": {}}, "expectedOutput": {"total": 3}},
    ITEM | {"id": "old", "input": "Gone?", "status": "ARCHIVED"},
    ITEM | {"id": "empty", "input": None},
]


@pytest.mark.parametrize("form", ["items.json", "page.json", "items.jsonl", "items.csv"])
def test_a_langfuse_dataset(imported, form):
    write_lines("items.jsonl", ITEMS)
    Path("items.json").write_text(json.dumps(ITEMS))
    Path("page.json").write_text(json.dumps({"data": ITEMS, "meta": {"page": 1}}))
    with Path("items.csv").open("w", newline="") as file:
        csv.writer(file).writerows([ITEMS[0], *(map(json.dumps, item.values()) for item in ITEMS)])
    cases = imported(form)
    assert questions(cases) == ["Refund?", "Plan?", "Seats?", "Invoice?"]
    assert [found["expectations"]["reference"] for found in cases] == [
        "30 days",
        "Pro",
        "Five",
        '{"total":3}',
    ]
    assert (cases[0]["risk"], cases[1]["input"]["vars"], cases[2]["input"]["messages"]) == (
        "high",
        {"lang": "en"},
        CHAT,
    )


def test_langfuse_traces_give_their_inputs_and_not_their_answers_or_users(imported):
    trace = {"id": "t1", "timestamp": "2026-01-05", "userId": "u7", "tags": ["prod"], "output": "Maybe"}
    file = write_lines("traces.jsonl", [trace | {"input": json.dumps({"messages": CHAT})}])
    assert imported(file) == [{"id": "t1", "input": {"messages": CHAT}, "expectations": {}, "tags": ["prod"]}]


def test_a_table_with_expectations_is_not_taken_for_an_export(imported):
    Path("c.csv").write_text("case_id,input,text,dataset_name,must contain\na,Why?,Because.,support,ok\n")
    assert imported("c.csv")[0]["expectations"] == {"requiredFacts": ["ok"]}


@pytest.mark.slow
def test_a_run_gives_its_cases_redacted_and_its_table_of_outputs_each_question_once(imported):
    cases, side = (
        [case("a", question="Mail me at a@example.com"), case("b")],
        recorded({"a": "PP", "b": "PF"}),
    )
    run = evalkit.evaluate(
        cases=cases, baseline=side, candidate=side, redact={"patterns": ["email"]}, out="run"
    )
    for source in ("run", "run/trials.jsonl"):
        found = imported(source)
        assert [row["expectations"] for row in found] == [{"requiredFacts": ["ok"]}] * 2
        assert "example.com" not in str(found)
    run.outputs.to_csv("outputs.csv")
    assert questions(imported("outputs.csv")) == ["Mail me at a@example.com", "Question b"]
    assert "Import their run's folder" in imported(write_lines("outputs.jsonl", side["recorded"]))
