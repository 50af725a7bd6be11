"""The examples on the pages about cases, results and systems work as they are written."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from manual import example, page_text
from support import completion, recorded, write_lines, write_parameters

import evalkit
from evalkit.cli import main
from evalkit.files.interop.cases import load_cases
from evalkit.util.errors import Problems

pytestmark = pytest.mark.usefixtures("project")


def run_command(text):
    return main(shlex.split(text.replace("\\\n", " "))[1:])


def cases_in(name):
    problems = Problems()
    cases = load_cases(Path(name).absolute(), problems)[0]
    assert problems == []
    return cases


def test_the_output_record_is_graded_by_the_case():
    cases = [json.loads(example("cases", "json", "refund-annual"))]
    output = json.loads(example("systems", "json", "caseId"))
    sides = {"baseline": {"recorded": [output]}, "candidate": {"recorded": [output | {"text": "No."}]}}
    assert list(evalkit.evaluate({"cases": cases, **sides}).results.movement) == ["regressed"]


def test_the_spreadsheet():
    page = page_text("cases")
    header, _, row = page[page.index("| question | expected answer") :].splitlines()[:3]
    Path("c.tsv").write_text("\n".join(line.strip("| ").replace(" | ", "\t") for line in (header, row)))
    (read,) = cases_in("c.tsv")
    assert (read.risk, read.tags) == ("high", ["billing", "plans"])
    assert read.expectations.required_facts == ["30 days", "annual"]


def test_adding_exporting_and_importing():
    assert run_command(example("cases", "sh", "cases add")) == 0
    write_parameters(cases="parameters/cases.jsonl", baseline=recorded({}), candidate=recorded({}))
    assert run_command(example("other-tools", "sh", "cases export")) == 0
    Path("parameters/cases.jsonl").unlink()
    assert run_command(example("other-tools", "sh", "cases import")) == 0
    (back,) = cases_in("parameters/cases.jsonl")
    assert (back.risk, back.expectations.checks[0].value) == ("high", "not refundable")


def test_the_wide_table():
    Path("t.csv").write_text(example("compare", "", "old_output") + "Sum?,4,yes,5,no\n")
    assert list(evalkit.compare("t.csv").results.movement) == ["regressed"]


@pytest.mark.slow
def test_the_table_of_four_models():
    answers = {"gpt-4-0314": "No doubt: [Yes]", "gpt-4-0613": "[No]", "a": "yes", "b": "yes"}
    rows = "".join(f"{model},prime,1,Is 7 prime?,yes,{text}\n" for model, text in answers.items())
    Path("PRIME_FULL_EVAL.csv").write_text("model,dataset,id,query,ref_answer,answer\n" + rows)
    run_command(example("compare", "", "PRIME_FULL") + " --out run")
    assert list(evalkit.load_run("run").results.movement) == ["regressed"]


def test_the_endpoint_the_service_and_the_function(server, monkeypatch):
    for name in ("CANDIDATE_KEY", "ASSISTANT_KEY", "TEAM"):
        monkeypatch.setenv(name, f"value-of-{name}")
    files = {"prompts/system.md": "Be brief.", "prompts/tools.json": "[]", "policies/refunds.md": "30 days"}
    for name, text in (files | {"my_app.py": example("systems", "python", "def answer")}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    server.reply = lambda request: completion() | {"data": {"answer": "ok", "sources": []}}
    write_lines("c.jsonl", [{"input": "ok?", "vars": {"user": "u"}, "requiredFacts": ["ok"]}])
    for key in ("endpoint:", "http:"):
        text = re.sub(r"https://\S+", server.url, example("systems", "yaml", f"  {key}"))
        baseline = {"python": "my_app:answer", "isolate": True}
        run = evalkit.evaluate({"cases": "c.jsonl", "baseline": baseline, **yaml.safe_load(text)})
        assert list(run.results.movement) == ["preserved_pass"]
    assert server.requests[0]["body"]["max_tokens"] == 400
    assert server.requests[-1]["body"] == {"query": "ok?", "user": "u"}
