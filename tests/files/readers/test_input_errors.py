import json
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, command, recorded, verdict_in, write_lines, write_parameters

import evalkit
from evalkit.files.readers.record_files import read_cases, read_outputs
from evalkit.util.errors import Problems

SIDE = recorded({"a": "P"})
GOOD = {"cases": [case("a")], "baseline": SIDE, "candidate": SIDE}


def problems_of(parameters):
    with pytest.raises(evalkit.InputError) as raised:
        evalkit.evaluate(parameters)
    return str(raised.value)


def test_every_problem_is_reported_at_once_with_its_line_before_any_call(project, server):
    lines = [
        json.dumps(case("a")),
        '{"id": "b", "input": ',
        json.dumps(case("c", risk="hihg")),
        json.dumps(case("a")),
        json.dumps(case("e", expectations={"requiredFact": ["x"]})),
        json.dumps(case("f", expectations={"checks": [{"type": "contians", "value": "x"}]})),
        json.dumps(case("g", expectations={"checks": [{"type": "regex", "value": "("}]})),
    ]
    Path("cases.jsonl").write_text("\n".join(lines))
    Path("p.yaml").write_text(
        f"cases: cases.jsonl\nbaseline: {{endpoint: '{server.url}'}}\n"
        f"candidate:\n  endpoint: '{server.url}'\n  api_key_env: EVALKIT_TEST_UNSET\n"
        "concurency: 4\ngates:\n  medium_risk_regressions: -1\n"
    )
    done = command("run", "p.yaml", "--out", "run")
    assert done.returncode == 2
    for expected in [
        "p.yaml:5: candidate.api_key_env: the environment variable EVALKIT_TEST_UNSET is not set",
        "p.yaml:6: concurency: unknown key; did you mean 'concurrency'?",
        "p.yaml:8: gates.medium_risk_regressions: expected a whole number >= 0, got -1",
        "cases.jsonl:2: not valid JSON",
        "cases.jsonl:3: risk: 'hihg' is not known; did you mean 'high'?",
        "cases.jsonl:4: id: 'a' is already used at cases.jsonl:1",
        "cases.jsonl:5: expectations.requiredFact: unknown key; did you mean 'requiredFacts'?",
        "cases.jsonl:6: checks[0]: type: 'contians' is not a check; did you mean 'contains'?",
        "cases.jsonl:7: checks[0]: '(' is not a valid pattern",
    ]:
        assert expected in done.stderr
    assert "Traceback" not in done.stderr
    assert server.requests == []
    assert verdict_in("run")["status"] == "invalid"
    assert all(
        "cases.jsonl:3" in Path("run", name).read_text()
        for name in ("summary.md", "junit.xml", "report.html")
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"baseline": None}, "baseline: is missing"),
        ({"cases": "absent.jsonl"}, "cannot read absent.jsonl"),
        ({"candidate": {"model": "m"}}, "needs exactly one of"),
        ({"candidate": SIDE | {"python": "a:b"}}, "has python and recorded"),
        ({"candidate": SIDE | {"sampling": {"seed": 1}}}, "applies only to endpoint"),
        ({"candidate": {"endpoint": "localhost:1"}}, "starts with http://"),
        ({"candidate": {"endpoint": "http://127.0.0.1:1", "temperature": 0}}, "sampling: {temperature: ...}"),
        ({"candidate": {"python": "absent:answer"}}, "cannot import absent"),
        ({"candidate": {"python": lambda: "ok"}}, "cannot be called with a request"),
        ({"candidate": {"command": "no-such-program"}}, "there is no program"),
        ({"candidate": SIDE | {"revisions": {"prompt": "prompts/gone.md"}}}, "no such file or folder"),
        ({"candidate": SIDE | {"name": 1.10}}, "put it in quotes"),
        ({"candidate": recorded({"c": "P"})}, "outputs for unknown cases c, and no output for a"),
        ({"candidate": {"recorded": [{"caseId": "a"}]}}, 'needs "text"'),
        ({"candidate": {"recorded": [{"caseId": "a", "text": "", "passed": False}]}}, "did you mean 'pass'"),
        ({"candidate": {"recorded": [{"caseId": "a", "text": ""}] * 2}}, 'number repeats with "trial"'),
        ({"gates": {"must_fix": ["b"]}}, "there is no case 'b'"),
        ({"gates": {"max_cost_increase": "nan"}}, "expected a number"),
        ({"repeats": True}, "expected a whole number"),
        ({"checks": [{"type": "equals", "value": False}]}, "put it in quotes"),
        ({"checks": [{"type": "contains", "value": ""}]}, "expected some text"),
        ({"checks": [{"type": "is-json", "value": {"type": "thing"}}]}, "not a valid JSON Schema"),
        ({"cases": [case("a", expectations={"requiredFacts": [" "]})]}, "empty phrase"),
        ({"cases": [case("a", grading="judge")]}, "needs a `judge`"),
    ],
)
def test_bad_input_names_its_cause(project, change, expected):
    assert expected in problems_of(GOOD | change)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cases: [a\nbaseline: b", "p.yaml:2: not valid YAML"),
        ("repeats: 1\nrepeats: 2", "p.yaml:2: repeats: given twice"),
        ("", "expected keys and values"),
        ("a: &a [*a]", "nests too deeply"),
    ],
)
def test_broken_yaml(project, text, expected):
    Path("p.yaml").write_text(text)
    assert expected in problems_of("p.yaml")


def test_yaml_keeps_numbers_with_leading_zeros_as_typed(project):
    write_lines("out.jsonl", [{"caseId": "007", "text": "007"}])
    Path("p.yaml").write_text(
        "cases: [{id: 007, input: Who, checks: [{type: equals, value: 007}]}]\n"
        "baseline: {recorded: out.jsonl}\ncandidate: {recorded: out.jsonl}\n"
    )
    assert evalkit.evaluate("p.yaml").results.case_id.tolist() == ["007"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace('"\u00e9"', '" e\u0301"').encode(),
        lambda text: text.replace("requiredFacts", "required_facts").replace('"high"', '"High"').encode(),
    ],
)
def test_files_as_people_save_them(project, saved):
    rows = [case("é", "high", expectations={"requiredFacts": ["naïve\u2028"]}), case("b")]
    Path("cases.jsonl").write_bytes(
        saved("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    )
    assert read_cases(Path("cases.jsonl").absolute(), Problems())[0] == read_cases(rows, Problems())[0]


def test_malformed_unicode_in_a_question_or_an_answer_is_repaired(project):
    Path("cases.jsonl").write_bytes(b'{"id": "a", "input": "x \\ud83d \xff", "requiredFacts": ["ok"]}')
    Path("out.jsonl").write_bytes(b'{"caseId": "a", "text": "ok \\udc00 \xfe"}')
    sides = {"baseline": {"recorded": "out.jsonl"}, "candidate": lambda request: "ok \ud83d"}
    assert evalkit.evaluate({"cases": "cases.jsonl", **sides}).verdict.status == "pass"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.jsonl", '{"input": "x"}\n{"input": "y", "forbiddenClaims": ["café"]}'),
        ("c.jsonl", '{"input": "x"}\n{"question": "x?", "must contain": "café"}'),
        ("c.json", '[\n{"input": "y", "must not contain": "café"}]'),
        ("promptfoo.jsonl", '{"assert": []}\n{"assert": [{"type": "not-contains", "value": "café"}]}'),
        ("promptfooconfig.json", '{"tests":\n[{"assert": [{"type": "not-contains", "value": "café"}]}]}'),
    ],
)
def test_an_expectation_in_another_encoding_is_refused(project, name, text):
    Path(name).write_bytes(text.encode("cp1252"))
    assert re.search(
        rf"{name}(:2|, item 1): holds bytes that are not UTF-8", problems_of(GOOD | {"cases": name})
    )


def test_an_outputs_id_in_another_encoding_is_refused(project):
    Path("out.jsonl").write_bytes('{"caseId": "café", "text": "ok"}'.encode("cp1252"))
    problems = problems_of(GOOD | {"baseline": {"recorded": "out.jsonl"}})
    assert "out.jsonl:1: caseId: holds bytes that are not UTF-8" in problems


def test_a_flat_dataframe_serves_as_cases_and_functions_as_checks(project):
    frame = pd.DataFrame(
        {
            "input": ["one", "two"],
            "required_facts": [["ONE"], None],
            "checks": [None, [lambda output: output.text == "two"]],
            "risk": ["High", float("nan")],
            "tags": ["x", ("x", "y")],
        }
    )
    sides = {"baseline": lambda request: request.question, "candidate": lambda request: "one"}
    results = evalkit.evaluate({"cases": frame, **sides}).results
    assert results.movement.tolist() == ["preserved_pass", "regressed"]
    assert results.risk.tolist() == ["high", "medium"]
    assert results.tags.tolist() == [["x"], ["x", "y"]]
    assert (
        evalkit.evaluate({"cases": frame[::-1], **sides}).results.case_id.tolist()
        == results.case_id.tolist()[::-1]
    )


def test_a_run_never_replaces_files_that_are_not_its_own(project):
    write_parameters("p.yaml", **GOOD)
    Path("summary.md").write_text("mine")
    assert command("gate", "p.yaml", "--out", ".").returncode == 2
    assert Path("summary.md").read_text() == "mine"


KEYS = st.sampled_from(
    [
        "id",
        "input",
        "messages",
        "role",
        "content",
        "expectations",
        "checks",
        "type",
        "caseId",
        "text",
        "toolCalls",
        "function",
        "arguments",
        "error",
        "scores",
        "usage",
        "tags",
        "vars",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
)


@given(st.dictionaries(KEYS, JSON, max_size=4))
def test_any_row_gives_a_record_or_a_problem(extra):
    problems = Problems()
    assert len(read_cases([case("a") | extra], problems)[0]) == (not problems)
    problems = Problems()
    assert len(read_outputs([{"caseId": "a", "text": ""} | extra], "outputs", problems)) == (not problems)


@pytest.mark.parametrize(("other", "latency"), [("0,5", None), ("0.5", 1.84)])
def test_a_point_before_three_digits_is_not_guessed_at_among_semicolons(project, other, latency):
    Path("out.csv").write_text(f"caseId;text;latencyMs;cost\na;ok;1.840;{other}\n")
    parameters = {
        "cases": [case("a")],
        "baseline": {"recorded": "out.csv"},
        "candidate": {"recorded": "out.csv"},
    }
    if latency:
        assert evalkit.evaluate(parameters).verdict.metrics["latency_ms"].candidate == latency
    else:
        with pytest.raises(evalkit.InputError, match=r"out\.csv:2: latencyMs: '1\.840' is ambiguous"):
            evalkit.evaluate(parameters)


def test_yaml_is_refused_for_its_bytes_and_not_for_a_replacement_character(project):
    Path("c.yaml").write_text("- id: a\n  input: hi \ufffd\n  requiredFacts: [ok]\n")
    assert evalkit.evaluate(GOOD | {"cases": "c.yaml"}).verdict.status == "pass"
    Path("c.yaml").write_bytes("- id: a\n  input: café\n".encode("cp1252"))
    assert "c.yaml:2: holds bytes that are not UTF-8" in problems_of(GOOD | {"cases": "c.yaml"})


def test_a_key_given_twice_is_named_with_its_path(project):
    twice = case("a", expectations={"reference": "x"}, reference="y")
    assert "reference and expectations.reference both" in problems_of(GOOD | {"cases": [twice]})
