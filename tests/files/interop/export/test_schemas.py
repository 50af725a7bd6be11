import json

import jsonschema
import pytest
import yaml
from support import REPOSITORY, command

SCHEMAS = REPOSITORY / "schemas"


def validator(name):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def lines(path):
    return [json.loads(line) for line in (REPOSITORY / path).read_text().splitlines()]


def test_the_schemas_are_current(project):
    assert command("cases", "schema").returncode == 0
    made, kept = (
        {file.name: file.read_text() for file in home.iterdir()} for home in (project / "schemas", SCHEMAS)
    )
    assert made.keys() == kept.keys()
    assert [name for name in made if made[name] != kept[name]] == [], "run `evalkit cases schema`"


def test_they_accept_the_projects_own_files():
    starter = "evalkit/starter/parameters"
    given = {
        "case": lines("parameters/cases.jsonl") + lines(f"{starter}/cases.jsonl"),
        "output": [trial["output"] for trial in lines("tests/fixtures/run-format-1/trials.jsonl")],
        "parameters": [
            yaml.safe_load((REPOSITORY / file).read_text())
            for file in ("parameters/release.yaml", "parameters/harmless.yaml", f"{starter}/release.yaml")
        ],
    }
    for name, records in given.items():
        check = validator(name)
        assert [error.message for record in records for error in check.iter_errors(record)] == []


@pytest.mark.parametrize(
    ("name", "record", "is_valid"),
    [
        ("case", {"input": "When?", "required_facts": "30 days", "checks": ["is-json"]}, True),
        ("case", {"input": "When?", "risk": "hihg"}, False),
        ("case", {"input": "When?", "expectations": {"requiredFact": ["a"]}}, False),
        ("case", {"id": "a"}, False),
        ("output", {"case_id": "a", "error": "timeout", "mine": 1}, True),
        ("output", {"text": "a"}, False),
        ("output", {"caseId": "a", "latencyMs": -1}, False),
        ("parameters", {"cases": "c.csv", "baseline": "approved", "candidate": {"python": "a:b"}}, True),
        ("parameters", {"cases": "c.csv", "baseline": "prod", "candidate": {"python": "a:b"}}, False),
        ("parameters", {"cases": "c.csv", "baseline": {}, "candidate": {}, "concurency": 4}, False),
    ],
)
def test_they_take_shorthand_and_find_mistakes(name, record, is_valid):
    assert validator(name).is_valid(record) == is_valid
