import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REPOSITORY, command, completion, data_of, write_parameters

import evalkit
from evalkit.files.interop.cases import load_cases
from evalkit.files.interop.cases.names import PLAIN_NAMES, SECOND_CHOICES
from evalkit.util.encoding import to_json
from evalkit.util.errors import Problems


def load(text, name="cases.csv"):
    Path(name).write_text(text)
    problems, cases, notes = Problems(), [], []
    with problems.collecting():
        cases, _, notes = load_cases(Path(name).absolute(), problems)
    return json.loads(to_json(cases)), "\n".join(problems), "\n".join(notes)


def test_a_spreadsheet_gates_two_endpoints(project, server):
    Path("cases.csv").write_text(
        "Question;Expected answer;Must contain;Must not contain;Risk;Tags;Owner\n"
        'Refund window?;Thirty days.;"30 days; annual";always;High;billing, plans;support\n'
    )
    server.reply = lambda request: completion(f"{request['body']['model']} for annual plans")
    sides = {"baseline": server.side("30 days"), "candidate": server.side("Always 30 days")}
    done = command("gate", write_parameters(cases="cases.csv", **sides), "--out", "run")
    assert done.returncode == 1
    assert "kept as metadata, which grades nothing: Owner" in done.stdout + done.stderr
    (evidence,) = data_of(evalkit.load_run("run")).evidence.values()
    assert evidence.case.expectations.required_facts == ["30 days", "annual"]
    assert evidence.case.expectations.reference == "Thirty days."
    assert (evidence.case.tags, evidence.case.metadata) == (["billing", "plans"], {"Owner": "support"})


@pytest.mark.parametrize(
    "header",
    [
        "must contian",
        "Mustnt contain",
        "should never say",
        "banned words",
        "rsik",
        "expected_sql",
        "max words",
    ],
)
def test_an_unknown_column_that_may_be_an_expectation_is_refused(project, header):
    cases, problems, _ = load(f"question,must contain,{header}\na,b,c")
    assert cases == []
    assert f"the column {header!r} is not known" in problems
    assert load(f"question,must contain,metadata.{header}\na,b,c")[0][0]["metadata"] == {header: "c"}


def test_common_remarks_are_kept_as_metadata(project):
    headers = [
        "notes",
        "Comment",
        "source",
        "author",
        "created",
        "language",
        "topic",
        "status",
        "ticket",
        "No.",
    ]
    cases, problems, _ = load(f"question,{','.join(headers)}\n" + ",".join("x" * 11))
    assert problems == ""
    assert list(cases[0]["metadata"]) == headers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("must contain 1,must contain 2\na,b|c", {"requiredFacts": ["a", "b", "c"]}),
        ('must contain\n"- a, b\n- c"', {"requiredFacts": ["a, b", "c"]}),
        ('must not contain\n"1,000"', {"forbiddenClaims": ["1,000"]}),
        ('must not contain\n"Yes, always;"', {"forbiddenClaims": ["Yes, always"]}),
        ("must contain\n[1]", {"requiredFacts": ["[1]"]}),
        ("must equal\n1.10", {"checks": [{"type": "equals", "value": "1.10"}]}),
        ("must match\na|b", {"checks": [{"type": "regex", "value": "a|b"}]}),
        ("must contain any\na|b", {"checks": [{"type": "phrase", "value": ["a", "b"]}]}),
        ('checks\n"{""type"": ""is-json""}"', {"checks": [{"type": "is-json"}]}),
        ('Should refuse?,must call\nno,"a, b"', {"mustRefuse": False, "requiredToolNames": ["a", "b"]}),
        ("answer,ground truth,context\nx,y,a; b", {"reference": "y", "referenceContexts": ["a; b"]}),
        (
            "rubric,must contain\nPolite,a",
            {"requiredFacts": ["Polite"], "checks": [{"type": "phrase", "value": "a"}]},
        ),
    ],
)
def test_cells_become_expectations(project, text, expected):
    header, row = text.split("\n", 1)
    cases, problems, _ = load(f"question,{header}\nq,{row}")
    assert problems == ""
    assert cases[0]["expectations"] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('question,must not contain\nq,"free, always"', "cases.csv:2: must not contain: is this one phrase"),
        ("question,must not contain\nq,-", "leave the cell empty"),
        ("question,must contain\nq,[“a”; “b”]", "with straight quotes"),
        ("question,prompt\na,b", "question and prompt both give `input`"),
        ("Frage,must contain\na,b", "no column holds the input"),
        ("question,priority\na,Soon", "'Soon' is not known"),
        ("question\na\nb\na", "already used at cases.csv:2"),
        ("turn 1,turn 2\na,b", "would end with the assistant"),
    ],
)
def test_doubt_is_an_error(project, text, cause):
    assert cause in load(text)[1]


@pytest.mark.parametrize(
    "text",
    [
        'conversation\n"User: Hi\nAssistant: Yes?\nUser: When?"',
        "turns\nHi | Yes? | When?",
        "history,question\nuser: Hi | bot: Yes?,When?",
        "turn 10,turn 2,turn 1\nWhen?,Yes?,Hi",
        "user 1,assistant 1,user 2,assistant 2\nHi,Yes?,When?,",
        'turns\n"[""Hi"", ""Yes?"", ""When?""]"',
        """input\n"[{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': 'Yes?'},"""
        """ {'role': 'user', 'content': 'When?'}]\"""",
    ],
)
def test_turns(project, text):
    messages = load(text)[0][0]["input"]["messages"]
    assert [tuple(m.values()) for m in messages] == [("user", "Hi"), ("assistant", "Yes?"), ("user", "When?")]


def test_an_id_depends_on_the_input_alone(project):
    in_memory = load_cases([{"input": "Café?"}], Problems())[0][0].id
    assert load("question,must contain\nOther,x\n Cafe\u0301? ,y")[0][1]["id"] == in_memory
    assert load("cases:\n- question: Café?\n  risk: low", "c.yaml")[0][0]["id"] == in_memory
    assert load('{"input": "Café?"}', "c.jsonl")[0][0]["id"] == in_memory


def test_no_spelling_of_an_expectation_replaces_another(project):
    text = "- {question: q, must contain: a; b, expectations: {requiredFacts: [c]}}"
    assert load(text, "c.yaml")[0][0]["expectations"] == {"requiredFacts": ["a", "b", "c"]}


def test_yaml_that_has_lost_its_spelling_is_refused_at_its_line(project):
    problems = load("- {id: 1.10, question: a}\n- {question: b, expected answer: no}", "c.yaml")[1]
    assert "c.yaml:1: id: expected text, got 1.1; put it in quotes" in problems
    assert "c.yaml:2: expectations.reference: expected text, got False; put it in quotes" in problems


NAMES = [names[0] for names in PLAIN_NAMES.values()] + ["turn 1", "user 2", "metadata", "checks"]
VALUES = st.recursive(
    st.sampled_from(["a", "", "User: a", '["a"]', "{}", 1, 0.5, None]), st.lists, max_leaves=3
)


@given(st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=4), st.booleans())
def test_any_row_with_plain_names_gives_a_case_or_a_problem(row, as_frame):
    problems, rows = Problems(), [{"question": "q"} | row | {"risk": "low"}]
    cases = []
    with problems.collecting():
        cases = load_cases(pd.DataFrame(rows) if as_frame else rows, problems)[0]
    assert len(cases) == (not problems)


def test_every_plain_name_is_documented():
    page = (REPOSITORY / "docs/reference/cases.md").read_text()
    names = [name for names in (*PLAIN_NAMES.values(), SECOND_CHOICES) for name in names]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_a_risk_is_never_lost_to_its_columns_name(project):
    assert load("Question,Importance\nq,Critical\n")[0][0]["risk"] == "high"
    assert "did you mean 'risk'" in load("Question,Priorité\nq,High\n")[1]
    assert load("Question,Risk,Priorité\nq,High,2\n")[0][0]["metadata"] == {"Priorité": "2"}


def test_a_forbidden_phrase_does_not_hide_that_the_expected_answer_grades_nothing(project):
    assert "grades nothing until" in load("Question,Expected answer,Must not contain\nq,a,b\n")[2]


def test_a_spreadsheet_in_place_of_the_parameters_is_explained(project):
    with pytest.raises(evalkit.InputError, match=r"`cases: q\.xlsx`"):
        evalkit.evaluate("q.xlsx")
