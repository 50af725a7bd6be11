"""A list within `requiredFacts` holds alternatives."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from graded_answers import passing
from support import case, write_lines

import evalkit
from evalkit.cli import main
from evalkit.files.readers.record_files import read_cases
from evalkit.util.errors import InputError, Problems
from evalkit.verdict.gates.loosening import weakened_case

pytestmark = pytest.mark.usefixtures("project")
FACTS = ["order 7", ["cannot be cancelled", "too late to cancel"]]
RIGHT, WRONG = "It is too late to cancel order 7.", "Order 7 is cancelled."


def compared(cases, **parameters):
    sides = {"baseline": lambda request: RIGHT, "candidate": lambda request: WRONG}
    return evalkit.evaluate({"cases": cases, **sides, **parameters})


def test_one_alternative_must_be_there():
    answers = [
        RIGHT,
        "Order 7 can't be cancelled.",
        WRONG,
        "Too late to cancel.",
        "Order 7? Not too late to cancel.",
    ]
    assert passing([({"requiredFacts": FACTS}, answer) for answer in answers]) == [
        True,
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_a_table_may_hold_alternatives(form):
    facts = {"frame": FACTS, "csv": json.dumps(FACTS), "parquet": [["order 7"], FACTS[1]]}[form]
    cases = pd.DataFrame({"id": ["a"], "question": ["Cancel it."], "must contain": [facts]})
    if form != "frame":
        getattr(cases, f"to_{form}")(f"cases.{form}", index=False)
        cases = f"cases.{form}"
    run = compared(cases)
    (result,) = run.results.itertuples()
    assert (result.baseline_pass, result.candidate_pass) == (True, False)
    assert 'required fact "cannot be cancelled" or "too late to cancel"' in run.outputs.to_string()


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ([[]], "empty list of alternatives"),
        ([["a", " "]], "empty phrase"),
        ([["a", 1.5]], r"\[0\]\[1\].*quotes"),
    ],
)
def test_unusable_alternatives_are_refused(facts, message):
    with pytest.raises(InputError, match=message):
        compared([case("a", expectations={"requiredFacts": facts})])


def test_promptfoo_gets_them_as_contains_any():
    write_lines("cases.jsonl", [case("a", expectations={"requiredFacts": FACTS})])
    assert main(["cases", "export", "cases.jsonl", "--to", "promptfoo", "--out", "out.yaml"]) == 0
    (test,) = yaml.safe_load(Path("out.yaml").read_text())["tests"]
    assert test["assert"][1] == {"type": "icontains-any", "value": FACTS[1]}


@pytest.mark.parametrize("rules", [{"patterns": ["too late"]}, {"fields": ["requiredFacts"]}])
def test_redaction_reaches_them(rules):
    run = compared([case("a", "high", expectations={"requiredFacts": FACTS})], redact=rules)
    assert run.verdict.status == "block"
    assert main(["cases", "export", str(run.path), "--to", "promptfoo", "--out", "out.yaml"]) == 0
    published = Path("out.yaml").read_text() + (run.path / "verdict.json").read_text()
    assert "icontains-any" in published
    assert "too late" not in published


@pytest.mark.parametrize(
    ("before", "after", "is_weaker"),
    [
        ("a", ["a", "b"], True),
        (["a", "b"], ["a", "c"], True),
        (["a", "b"], ["b", "a"], False),
        (["a", "b"], "a", False),
    ],
)
def test_one_more_alternative_weakens_a_case(before, after, is_weaker):
    rows = [
        case(str(n), question="?", expectations={"requiredFacts": [fact]})
        for n, fact in enumerate((before, after))
    ]
    assert bool(list(weakened_case(*read_cases(rows, Problems())[0]))) == is_weaker
