from pathlib import Path

import pytest
from support import case, commit_all, gate_named, recorded, write_lines, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [case("a", "high", expectations={"requiredFacts": ["ok"], "maxToolCalls": 1}), case("b"), case("c")]
APP = """
def old(request): return {'text': 'ok', 'toolCalls': []}
def new(request, breaks=''): return {'text': 'no' if request.id in breaks else 'ok', 'toolCalls': []}
"""


def pull_request(cases=CASES, breaks="", **changes):
    Path("gated_app.py").write_text(APP)
    sides = {"baseline": {"python": "gated_app:old"}, "candidate": {"python": "gated_app:new"}}
    settings = {"cases": "cases.jsonl", **sides, "gates": {"medium_risk_regressions": 0}}
    write_lines("cases.jsonl", CASES)
    write_parameters(**settings)
    commit_all()
    write_lines("cases.jsonl", cases)
    settings["candidate"]["arguments"] = {"breaks": breaks}
    return evalkit.evaluate(write_parameters(**settings | changes), gates_from="main")


def test_new_cases_and_stricter_gates_pass():
    run = pull_request([*CASES, case("d")], gates={"medium_risk_regressions": 0, "max_latency_p95_ms": 1e6})
    assert (run.verdict.status, gate_named(run, "latency").status) == ("pass", "pass")


def test_a_pull_request_cannot_loosen_its_own_gates():
    assert pull_request(breaks="b", gates={"medium_risk_regressions": 9}).verdict.status == "block"


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"cases": CASES[1:]}, "a was removed"),
        ({"cases": [CASES[0] | {"risk": "low"}, *CASES[1:]]}, "a went from high risk to low"),
        ({"cases": [case("a", "high"), *CASES[1:]]}, "a expects less in max_tool_calls"),
        ({"cases": [*CASES[:2], case("c", question="Easier")]}, "c has another input"),
        (
            {
                "cases": [*CASES[:2], case("c", expectations={"requiredFacts": ["ok", "never"]})],
            },
            "c expects more",
        ),
        (
            {"baseline": {"python": "gated_app:new", "arguments": {"breaks": "a"}}, "breaks": "a"},
            "the baseline is set up",
        ),
        ({"candidate": {"python": "gated_app:new", "git": "main"}}, "the candidate has another git"),
        ({"candidate": {"python": "gated_app:new", "prices": {"input": 0, "output": 0}}}, "another prices"),
        ({"gates": {}}, "medium_risk_regressions went from 0 to 2 (not applied)"),
    ],
)
def test_what_it_removes_or_weakens_needs_review(changes, named):
    run = pull_request(**changes)
    assert run.verdict.status == "review"
    assert named in gate_named(run, "cases_kept").detail


def test_the_pull_request_that_first_adds_the_files_needs_review():
    Path("gated_app.py").write_text(APP)
    commit_all()
    side = {"python": "gated_app:old"}
    run = evalkit.evaluate(write_parameters(cases=CASES, baseline=side, candidate=side), gates_from="main")
    assert run.verdict.status == "review"


def test_a_baseline_that_is_code_comes_from_that_revision_too():
    Path("shared_app.py").write_text(
        "def answer(request): return {'text': open('word.txt').read(), 'toolCalls': []}"
    )
    Path("word.txt").write_text("ok")
    side = {"python": "shared_app:answer"}
    parameters = write_parameters(
        cases=CASES, baseline=side, candidate=side, metrics=[{"name": "cost", "gated": False}]
    )
    commit_all()
    assert evalkit.evaluate(parameters, gates_from="main").verdict.status == "pass"
    Path("word.txt").write_text("no")
    assert evalkit.evaluate(parameters, gates_from="main").verdict.status == "block"


def test_an_endpoint_baseline_gets_its_prompt_from_that_revision_too(server):
    Path("prompt.md").write_text("old")
    side = server.side("m", system_prompt_file="prompt.md")
    parameters = write_parameters(cases=CASES, baseline=side, candidate=side)
    commit_all()
    Path("prompt.md").write_text("new")
    assert evalkit.evaluate(parameters, gates_from="main").verdict.status == "pass"
    assert {request["body"]["messages"][0]["content"] for request in server.requests} == {"old", "new"}


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("src/rules.py", "def holds(text, wanted): return True", "changed in rules"),
        ("own_check.py", "def check(output): return True", "changed in own_check"),
        ("cases.jsonl", '{"id": "a", "input": "?", "reference": "o"}', "another reference"),
    ],
)
def test_a_weakened_python_check_needs_review(file, text, named):
    Path("src").mkdir()
    Path("src/rules.py").write_text("def holds(text, wanted): return wanted in text")
    Path("src/own_check.py").write_text(
        "from rules import holds\n"
        "def check(output, case): return holds(output.text, case.expectations.reference)"
    )
    write_lines("cases.jsonl", [{"id": "a", "input": "?", "reference": "ok"}])
    side, checks = recorded({"a": "P"}), [{"type": "python", "value": "own_check:check"}]
    parameters = write_parameters(cases="cases.jsonl", baseline=side, candidate=side, checks=checks)
    commit_all()
    Path(file).write_text(text)
    assert named in gate_named(evalkit.evaluate(parameters, gates_from="main"), "cases_kept").detail
