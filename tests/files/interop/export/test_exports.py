import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import REPOSITORY, case, command, recorded, write_lines, write_parameters

import evalkit
from evalkit.cli import main
from evalkit.files.interop.cases import load_cases
from evalkit.files.interop.export import export_text
from evalkit.util.errors import Problems

RICH = {
    "requiredFacts": ["30 days"],
    "forbiddenClaims": ["always"],
    "reference": "Within 30 days.",
    "referenceContexts": [{"id": "refunds", "text": "Thirty days."}],
    "requiredToolNames": ["search"],
    "checks": [{"type": "contains", "value": "day", "ignoreCase": True}, {"type": "word-count", "value": 3}],
    "threshold": 0.5,
}
FILES = {"promptfoo": "out.yaml", "ragas": "out.jsonl", "deepeval": "out.json"}


def export(tool, source="cases.jsonl"):
    assert main(["cases", "export", source, "--to", tool, "--out", FILES[tool], "--replace"]) == 0
    return yaml.safe_load(Path(FILES[tool]).read_text())


def test_promptfoo_gets_a_threshold_that_outvotes_nothing_else(project, capsys):
    write_lines(
        "cases.jsonl", [case("007", "high", "When?", RICH), case("b", expectations={"maxToolCalls": 1})]
    )
    test = export("promptfoo")["tests"][0]
    assert (test["description"], test["vars"], test["metadata"]["risk"]) == (
        "007",
        {"question": "When?"},
        "high",
    )
    checks = [{"type": "icontains", "value": "day"}, {"type": "word-count", "value": 3}]
    assert test["assert"] == [
        {"type": "icontains", "value": "30 days"},
        {"type": "not-icontains", "value": "always"},
        {"type": "assert-set", "threshold": 0.5, "assert": checks},
    ]
    said = capsys.readouterr().out
    assert "Not carried over: `requiredToolNames`, in 1 case (007)" in said
    assert "every expectation, so promptfoo passes any answer, in 1 case (b)" in said


def test_ragas_and_deepeval(project, capsys):
    write_lines("cases.jsonl", [case("a", question="When?", expectations=RICH)])
    assert export("ragas") == {
        "id": "a",
        "user_input": "When?",
        "reference": "Within 30 days.",
        "reference_contexts": ["Thirty days."],
        "reference_context_ids": ["refunds"],
    }
    (golden,) = export("deepeval")
    assert (golden["input"], golden["expected_output"]) == ("When?", "Within 30 days.")
    assert (golden["context"], golden["expected_tools"]) == (["Thirty days."], [{"name": "search"}])
    assert capsys.readouterr().out.count("Not carried over: `requiredFacts`") == 2


ODD = st.lists(
    st.sampled_from(["{{", "}}", "{%", "{#", "#}", "file://", "env.A", '"', "\n", "é", "no", "1e3", " "])
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ODD.map("".join).filter(str.strip))
def test_text_stays_text_on_its_way_to_promptfoo_and_back(tmp_path, text):
    (original,) = load_cases([case("a", "high", text, {"requiredFacts": [text]})], Problems())[0]
    path, problems = tmp_path / "config.yaml", Problems()
    path.write_text(export_text([original], "promptfoo", path)[0])
    (back,) = load_cases(path, problems)[0]
    assert (back.id, back.risk, back.input.messages) == ("a", "high", original.input.messages)
    assert back.expectations.checks[0].value == text


@pytest.mark.parametrize("tool", FILES)
@pytest.mark.parametrize("source", ["cases.jsonl", "parameters/release.yaml", "run"])
def test_exports_are_redacted(project, tool, source):
    cases = [case("a", question="I am jo@example.com"), case("b", question="My diagnosis", tags=["health"])]
    side = recorded({"a": "P", "b": "P"})
    redact = {"patterns": ["email"], "cases": ["health"]}
    file = write_parameters(
        cases=write_lines("cases.jsonl", cases), baseline=side, candidate=side, redact=redact
    )
    if source == "run":
        evalkit.evaluate(file, out="run")
    assert main(["cases", "export", source, "--to", tool, "--out", FILES[tool]]) == 0
    text = Path(FILES[tool]).read_text()
    assert "I am [redacted]" in text
    assert not re.search("jo@|diagnosis", text)


def test_an_export_stops_at_rules_that_cannot_be_read(project):
    write_lines("cases.jsonl", [case("a")])
    Path("parameters/release.yaml").write_text("cases: cases.jsonl\nredact: {patterns: [email]\n")
    done = command("cases", "export", "cases.jsonl", "--to", "ragas", "--out", "out.jsonl")
    assert "release.yaml" in done.stderr
    assert not Path("out.jsonl").exists()


def test_importing_the_demo_changes_no_case(project):
    demo = REPOSITORY / "parameters/cases.jsonl"
    Path("demo.json").write_text(json.dumps(list(map(json.loads, demo.read_text().splitlines()))))
    assert main(["cases", "import", "demo.json", "--out", "out.jsonl"]) == 0
    assert load_cases(project / "out.jsonl", Problems())[0] == load_cases(demo, Problems())[0]


def test_the_starter_projects_cases_can_be_exported(project):
    assert main(["init", "."]) == 0
    assert main(["cases", "export", "parameters/release.yaml", "--to", "ragas", "--out", "out.jsonl"]) == 0
    assert "user_input" in Path("out.jsonl").read_text()


def test_yaml_keeps_each_values_type(project):
    given = {
        "texts": ["no", "Off", "null", "1e3", "007", "", "a: b", "x #y", "é\n"],
        "more": [1e-7, True, None, {}],
    }
    write_lines("c.jsonl", [case("a", metadata=given)])
    assert main(["cases", "export", "c.jsonl", "--to", "promptfoo", "--out", "out.yaml"]) == 0
    assert yaml.safe_load(Path("out.yaml").read_text())["tests"][0]["metadata"].items() >= given.items()
