from pathlib import Path

import pytest
from support import case, commit_all, gate_named, write_lines, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [case("a", "high", expectations={"requiredFacts": ["ok"], "maxToolCalls": 1}), case("b"), case("c")]
APP = """
def old(request): return 'ok'
def new(request, breaks=''): return 'no' if request.id in breaks else 'ok'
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
                "breaks": "c",
            },
            "c expects more",
        ),
        (
            {"baseline": {"python": "gated_app:new", "arguments": {"breaks": "a"}}, "breaks": "a"},
            "the baseline is set up",
        ),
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


def test_a_baseline_that_runs_the_pull_requests_own_code_needs_review():
    Path("shared_app.py").write_text(APP)
    side = {"python": "shared_app:old"}
    parameters = write_parameters(cases=CASES, baseline=side, candidate=side)
    commit_all()
    Path("shared_app.py").write_text("def old(request): return 'no' if request.id == 'a' else 'ok'")
    run = evalkit.evaluate(parameters, gates_from="main")
    assert run.verdict.status == "review"
    assert "the baseline runs on this change's own shared_app" in gate_named(run, "cases_kept").detail
