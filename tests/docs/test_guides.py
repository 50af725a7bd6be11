"""The examples in the README and the guides run as they are written."""

import json
import re
import sys
from pathlib import Path

import pandas
import pytest
import scripted_judge
import yaml
from manual import PAGES, WRITTEN_PAGES, commands_in, example, examples, examples_on, manual_text
from support import case, commit_all, completion, recorded, write_lines, write_parameters
from traffic import log

import evalkit
from evalkit.cli import main
from evalkit.review import BlindReview

pytestmark = pytest.mark.usefixtures("project")
# The examples, `lab` and `page` have tests of their own, with the servers and kernels that they need.
GUIDES = [page for page in WRITTEN_PAGES if page.startswith("guides/") and page != "guides/examples"]
INVALID = 2
CASES = [
    case(name, "high", tags=["billing"], metadata={"customer_tier": "paid"})
    for name in ("refund-annual", "invoice", "export")
]


def movement(given, good, bad):
    sides = [{"recorded": [output | {"caseId": given["id"]}]} for output in (good, bad)]
    return evalkit.evaluate(cases=[given], baseline=sides[0], candidate=sides[1]).results.movement.item()


@pytest.fixture
def releases(server):
    """outputs/pr-417 passed, and outputs/pr-418 is blocked because the model m2 fails refund-annual."""
    server.reply = lambda request: completion(
        "no" if request["body"]["model"] == "m2" and "refund" in str(request["body"]) else "ok"
    )
    cases = write_lines("parameters/cases.jsonl", CASES)
    for out, model in (("outputs/pr-417", "m3"), ("outputs/pr-418", "m2")):
        file = write_parameters(cases=cases, baseline=server.side("m1"), candidate=server.side(model))
        evalkit.evaluate(file, out)


def write_the_files_that_the_commands_name():
    Path("qa.csv").write_text("Frage,must contain\nWann?,morgen\n")
    for name in ("before.csv", "after.csv"):
        Path(name).write_text("question,answer,pass\nWhy?,Because.,yes\n")
    Path("results.csv").write_text("question,model,reply,ok\nWhy?,gpt-4o,So.,yes\nWhy?,sonnet,No.,no\n")
    write_lines(
        "decisions-draft.jsonl", [{"case_id": "invoice", "decision": "read", "by": "QA", "note": "-"}]
    )
    BlindReview("outputs/pr-418", reviewer="QA").write_sheet("answers.csv")
    sheet = pandas.read_csv("answers.csv")
    sheet[sheet.filter(like="Better answer").columns] = "A"
    sheet.to_csv("answers.csv", index=False)
    Path("logs").mkdir()
    traffic = [record | {"time": None} for record in log(3000)]
    write_lines("logs/production.jsonl", traffic)
    write_lines("logs/shadow.jsonl", [record | {"latencyMs": 99} for record in traffic[::10]])
    write_lines("logs/canary.jsonl", [record | {"latencyMs": 99} for record in traffic])
    commit_all()


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in GUIDES if "evalkit " in "".join(examples(page, "sh"))])
def test_a_guides_commands_do_their_work(page, releases, capsys):
    write_the_files_that_the_commands_name()
    for found in examples_on(page):
        if found.file:
            Path(found.file).write_text(found.text)
        for program, *arguments in commands_in(found.text if found.language == "sh" else ""):
            if (
                program == "evalkit"
                and arguments[0] not in ("lab", "page")
                and "history.html" not in arguments
            ):
                assert main(arguments) != INVALID, (arguments, capsys.readouterr())


@pytest.mark.parametrize(
    "found", [one for page in GUIDES for one in examples_on(page) if one.language == "python"], ids=str
)
def test_a_python_example_runs_and_prints_what_it_says(found, request, capsys):
    if "outputs/" in found.text:
        request.getfixturevalue("releases")
    exec(compile("\n" * found.line + found.text, PAGES[found.page], "exec"), {})
    promised = re.findall(r"^print\(.*\)  # (.*)", found.text, re.MULTILINE)
    assert set(promised) <= set(capsys.readouterr().out.splitlines())


@pytest.mark.slow
def test_the_readmes_parameters_and_case_block_a_change():
    Path("parameters/release.yaml").write_text(example("README", "yaml", "my_app"))
    Path("parameters/cases.jsonl").write_text(example("README", "json", "refund"))
    Path("my_app.py").write_text("def answer(question): return 'Within 30 days.'")
    commit_all()
    Path("my_app.py").write_text("def answer(question): return 'Always.'")
    assert main(["gate", "parameters/release.yaml"]) == 1


def test_the_case_grades_the_output_record_as_the_guide_says():
    given = json.loads(example("guides/cases", "json", "refund-annual"))
    output = json.loads(example("guides/systems", "json", "toolCalls"))
    good = output | {"text": "You get your money back in a thirty-day trial."}
    assert movement(given, good, output | {"text": "The refund is not 30 days."}) == "regressed"


def test_the_conversation_forbids_a_refund_in_any_turn():
    turns = [
        {"user": "Where is order 7?", "text": "It shipped."},
        {"user": "Cancel it.", "text": "Too late."},
    ]
    good = [turn | {"toolCalls": ["find_order"]} for turn in turns]
    bad = [turns[0] | {"toolCalls": ["refund"]}, good[1]]
    given = json.loads(example("guides/cases", "json", "script"))
    assert movement(given, {"transcript": good}, {"transcript": bad}) == "regressed"


def test_the_spreadsheet():
    page = manual_text("guides/cases")
    header, _, row = page[page.index("| question |") :].splitlines()[:3]
    Path("c.tsv").write_text("\n".join(line.strip("| ").replace(" | ", "\t") for line in (header, row)))
    assert main(["cases", "import", "c.tsv", "--out", "c.jsonl"]) == 0
    read = json.loads(Path("c.jsonl").read_text())
    assert (read["risk"], read["tags"]) == ("high", ["billing", "plans"])
    assert read["expectations"]["requiredFacts"] == ["30 days", "annual"]


def test_the_endpoint_the_service_and_the_function(server, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "none")
    monkeypatch.delitem(sys.modules, "my_app", raising=False)
    Path("prompts").mkdir()
    Path("prompts/system.md").write_text("Be brief.")
    Path("my_app.py").write_text(example("guides/systems", "python", "def answer"))
    server.reply = lambda request: completion() | {"data": {"answer": "ok"}}
    function, endpoint, service = (
        yaml.safe_load(re.sub(r"https://\S+", server.url, text))
        for text in examples("guides/systems", "yaml")
    )
    cases = [{"input": "ok?", "vars": {"lang": "German"}, "requiredFacts": ["ok"]}]
    for candidate in (function, endpoint):
        run = evalkit.evaluate({"cases": cases, **service, **candidate})
        assert run.results.movement.tolist() == ["preserved_pass"]
    sent = [request["body"] for request in server.requests]
    assert {"query": "ok?"} in sent and "Answer in German: ok?" in str(sent)


def test_the_judge_and_the_metric(server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "none")
    Path("my_metrics.py").write_text(example("guides/judges", "python", "def words"))
    server.reply, outputs = scripted_judge.reply, {"a": {"text": "Ice floats.", "contexts": ["Ice floats."]}}
    settings = yaml.safe_load(
        re.sub(r"http://[\d.:]+/v1", server.url, example("guides/judges", "yaml", "j1"))
    )
    settings["metrics"] += yaml.safe_load(example("guides/judges", "yaml", "my_metrics"))["metrics"]
    cases = [case("a", expectations={"reference": "Ice floats."})]
    verdict = evalkit.evaluate(scripted_judge.release(server, outputs, outputs, cases, **settings)).verdict
    assert (verdict.status, verdict.metrics["tone"].cases, verdict.metrics["words"].candidate) == (
        "pass",
        1,
        2,
    )


def test_the_redaction_rules():
    given = {"messages": [{"role": "user", "content": "About ACCT-1"}], "vars": {"customer": "Kim"}}
    cases, side = [case("a", tags=["legal"]), case("b") | {"input": given}], recorded({"a": "P", "b": "P"})
    rules = yaml.safe_load(example("guides/privacy", "yaml", "redact"))
    run = evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side} | rules)
    assert [re.findall("ACCT-1|Kim", one.cases.to_csv()) != [] for one in (run, run.published())] == [
        True,
        False,
    ]


def test_gating_from_pytest():
    names = {}
    exec(example("guides/ci", "python", "def test_release"), names)
    sides = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}
    write_parameters(cases=[case("a", "high")], **sides)
    with pytest.raises(evalkit.ReleaseNotPassed, match="the verdict is block"):
        names["test_release"]()
