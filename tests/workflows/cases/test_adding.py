import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import case, command, completion, recorded, write_lines

import evalkit
from evalkit.files.interop.cases import load_cases
from evalkit.util.errors import Problems

REPORT = {"answer": "30 days", "origin": "ticket 4812"}


def cases_in(name):
    problems = Problems()
    cases = load_cases(Path(name).absolute(), problems)[0]
    assert problems == []
    return cases


def test_a_reported_failure_guards_the_next_release(project):
    write_lines("cases.jsonl", [case("a")])
    done = command(
        *("cases", "add", "cases.jsonl", "--question", "Refund window?", "--answer", "It is 30 days."),
        *("--must-contain", "30 days", "--source", "Refunds: 30 days.", "--origin", "ticket 4812"),
        *("--risk", "high", "--tag", "billing"),
    )
    new = cases_in("cases.jsonl")[1]
    assert done.stdout == f'Added {new.id} to cases.jsonl. An answer must contain "30 days".\n'
    assert (new.expectations.reference, new.metadata["origin"]) == ("It is 30 days.", "ticket 4812")
    assert (new.expectations.reference_contexts, new.tags) == (["Refunds: 30 days."], ["billing"])
    sides = {"baseline": lambda request: "ok, 30 days", "candidate": lambda request: "ok, 14 days"}
    assert evalkit.evaluate({"cases": "cases.jsonl", **sides}).verdict.status == "block"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.jsonl", '\ufeff{"input": "Café?"}\r\n{"input": "b"}'),
        ("c.yaml", "# Mine\ncases:\n  - question: Café?  # first\n  - question: b\n"),
        ("c.json", '[\n  {"input": "Café?"},\n  {"input": "b"}\n]\n'),
    ],
)
def test_the_file_keeps_its_form_and_refuses_a_duplicate(project, name, text):
    Path(name).write_bytes(text.encode())
    new = evalkit.add_case(name, "no: 007\n", **REPORT)
    assert cases_in(name)[2:] == [new]
    added = Path(name).read_bytes()
    assert added.startswith(text.rstrip("]\n").encode())
    with pytest.raises(evalkit.InputError, match="already has this input"):
        evalkit.add_case(name, " CAFE\u0301? ", id="other", **REPORT)
    with pytest.raises(evalkit.InputError, match="is already used"):
        evalkit.add_case(name, "New", id=new.id, **REPORT)
    assert Path(name).read_bytes() == added
    assert {file.name for file in project.iterdir()} == {name, "parameters"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.csv", b"question\na\n", "evalkit cases import"),
        ("c.yaml", b"prompts: [a]\ntests:\n- vars: {a: b}\n", "evalkit cases import"),
        ("c.jsonl", '{"input": "a"}\n'.encode("utf-16"), "evalkit cases import"),
        ("c.jsonl", b'{"input": "a"}\n{"inp', "c.jsonl:2: not valid JSON"),
    ],
)
def test_a_file_that_would_be_damaged_is_left_alone(project, name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(evalkit.InputError, match=cause):
        evalkit.add_case(name, "New", **REPORT)
    assert Path(name).read_bytes() == content


def test_additions_at_once_all_arrive(project):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: evalkit.add_case("c.jsonl", f"Question {n}", **REPORT), range(8)))
    assert len(cases_in("c.jsonl")) == 8


def test_a_case_of_a_run_comes_with_its_expectations_and_no_private_text(project):
    cases = [case("a", "high", "I am jo@example.com. When?"), case("b", tags=["health"])]
    side, redact = recorded({"a": "P", "b": "F"}), {"patterns": ["email"], "cases": ["health"]}
    run = evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side, "redact": redact}, out="run")
    new = evalkit.add_case("c.jsonl", run="run", case="a", answer="30 days")
    assert (new.id, new.risk, new.expectations.required_facts) == ("a", "high", ["ok", "30 days"])
    assert new.metadata["origin"] == f"case a of run {run.manifest.run_id}"
    assert "jo@" not in Path("c.jsonl").read_text()
    with pytest.raises(evalkit.InputError, match="withhold this case"):
        evalkit.add_case("c.jsonl", run="run", case="b", answer="30 days")


def test_a_logged_request(project):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "When?"}]
    line = {
        "request_id": "r-7",
        "request": {"model": "m", "messages": messages},
        "response": completion("Never"),
    }
    write_lines("traffic.jsonl", [line])
    arguments = ["cases", "add", "c.jsonl", "--log", "traffic.jsonl", "--answer", "Says 30 days", "--judge"]
    assert "has no request 'r-8'" in command(*arguments, "--request", "r-8").stderr
    assert command(*arguments, "--request", "r-7").returncode == 0
    new = json.loads(Path("c.jsonl").read_text())
    assert (new["input"], new["grading"]) == ({"messages": messages}, "judge")
    assert new["metadata"]["origin"] == "request r-7 of traffic.jsonl"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"answer": "a"}, "needs its origin.*--origin"),
        (REPORT | {"must_not_contain": [" "]}, "no empty phrase"),
        (REPORT | {"risk": "hihg"}, "the new case: risk: 'hihg' is not known"),
        (REPORT | {"source": "key sk-test-0123456789abcdef"}, "holds a secret"),
    ],
)
def test_an_unsound_case_is_not_added(project, monkeypatch, given, cause):
    monkeypatch.setenv("MY_API_KEY", "sk-test-0123456789abcdef")
    with pytest.raises(evalkit.InputError, match=cause):
        evalkit.add_case("c.jsonl", "When?", **given)
    assert not Path("c.jsonl").exists()


def test_a_runs_case_brings_its_accepted_answer(project):
    cases = [{"id": "a", "input": "Refund window?", "reference": "30 days"}]
    sides = dict.fromkeys(("baseline", "candidate"), lambda request: "30 days")
    evalkit.evaluate({"cases": cases, "metrics": ["exact_match"], **sides}, out="run")
    assert evalkit.add_case("new.jsonl", run="run", case="a").expectations.required_facts == ["30 days"]
