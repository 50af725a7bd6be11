"""The records that users construct mean what the same dicts mean, and are checked as those are."""

import inspect
import pickle

import pytest
from msgspec.structs import replace
from support import case, recorded, write_lines

import evalkit
from evalkit import Case, Check, Decision, Gates, Metric, Output, SystemSpec, ToolCall, Usage

SOUND = {"cases": [case("a", "high")], "baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}


def test_a_constructed_case_is_stored_as_the_same_row_of_a_file(project):
    row = {"id": "a", "input": "Question?", "required_facts": ["ok"], "risk": "high", "vars": {"n": 1}}
    built = Case(**row, checks=[Check("contains", "o", weight=2)])
    file = write_lines("cases.jsonl", [row | {"checks": [{"type": "contains", "value": "o", "weight": 2}]}])
    from_object, from_file = (evalkit.evaluate(SOUND, cases=cases) for cases in ([built], file))
    assert from_object.manifest.cases.hash == from_file.manifest.cases.hash
    assert from_object.verdict.status == "block"
    assert pickle.loads(pickle.dumps(built)) == built
    assert "required_facts" in inspect.signature(Case).parameters


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"risk": "hgih"}, "risk: 'hgih' is not known"), ({"required_fact": "x"}, "required_fact: unknown key")],
)
def test_a_wrong_case_is_refused_when_it_is_made(fields, message):
    with pytest.raises(evalkit.InputError, match=message):
        Case(id="a", input="Question?", **fields)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cases": [replace(Case("a", "Why?", required_facts="ok"), risk="hgih")]}, "row 1: risk: 'hgih'"),
        ({"gates": Gates(high_risk_regressions=-1)}, "gates.high_risk_regressions: expected"),
        ({"metrics": [Metric("quality", better="hihger")]}, r"metrics\[0\].better: 'hihger'"),
        ({"checks": [Check("contains", "x", weight="heavy")]}, r"checks\[0\].weight: expected a number"),
        ({"candidate": SystemSpec(python=str, timeout=0)}, "candidate.timeout: expected"),
        ({"candidate": {"recorded": [Output("a", text="ok", passed="perhaps")]}}, "pass: expected true"),
        ({"candidate": {"recorded": [Output(text="ok")]}}, "caseId: is missing"),
    ],
)
def test_a_wrong_object_gets_the_error_that_a_dict_gets(project, keywords, message):
    with pytest.raises(evalkit.InputError, match=message):
        evalkit.evaluate(SOUND, **keywords)


def test_compare_needs_a_case_id_on_each_output(project):
    with pytest.raises(evalkit.InputError, match="caseId: is missing"):
        evalkit.compare([Output(text="a", passed=True)], [Output(text="b", passed=False)])


def test_a_wrong_decision_is_refused(project):
    run = evalkit.evaluate(SOUND)
    with pytest.raises(evalkit.InputError, match="'acepted' is not known"):
        run.decide(Decision("acepted", by="QA", note="Fine", case_id="a"))
    assert evalkit.load_run(run.path).decisions.empty


def test_a_system_replies_with_an_output_that_has_no_case_id(project):
    def answer(request):
        return Output(text="ok", tool_calls=[ToolCall("search"), "refund"], usage=Usage(3, 2))

    outputs = evalkit.evaluate(SOUND, candidate=answer).outputs
    reply = outputs[outputs.side == "candidate"].iloc[0]
    assert (reply.case_id, reply.passed, reply.input_tokens) == ("a", True, 3)
    assert [call["name"] for call in reply.tool_calls] == ["search", "refund"]
