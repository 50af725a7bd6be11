"""The manual's examples, links and tables agree with the product.

Every example is of one kind, and each kind has a test here. The files named test_manual.py go further, and
check what some of the examples do.
"""

import json
import re
import shlex
import subprocess
import tomllib
from functools import partial
from pathlib import Path

import msgspec
import nbformat
import openpyxl
import pandas
import pytest
import scripted_judge
import yaml
from manual import CODE_BLOCK, PAGES, example, examples, examples_on, page_text
from support import REPOSITORY, case, command, completion, recorded, write_lines, write_parameters

import evalkit
from evalkit.cli.parser import build_parser
from evalkit.grading.checks.registry import CHECK_TYPES
from evalkit.grading.metrics.definitions import DEFINITIONS
from evalkit.records.cases import Expectations
from evalkit.records.parameters import Gates, Parameters, SystemSpec
from evalkit.review import BlindReview
from evalkit.workflows.rollout.settings import read_rollout_parameters

EXAMPLES = [found for page in PAGES for found in examples_on(page)]
# Commands of these can be checked for their syntax alone.
OTHER_PROGRAMS = {"cd", "dask", "gh", "git", "gpg", "hf", "kubectl", "promptfoo", "tar"}
OTHER_PROGRAMS |= {"llama-quantize", "llama-server"}
PROGRAMS = {"evalkit", "make", "papermill", "pip", "pytest", "python", *OTHER_PROGRAMS}


def commands_in(script):
    """The words of each command, without the variables before it or its program's folder."""
    lines = script.replace("\\\n", " ").splitlines()
    for text in (text for line in lines for text in re.split(r" (?:&&|\|) ", line)):
        words = shlex.split(re.sub(r"^(\w+=\S+ )+", "", text), comments=True)
        if words:
            yield [Path(words[0]).name, *words[1:]]


def kind_of(found):
    if found.language in ("python", "json"):
        return found.language
    if found.language == "yaml":
        if found.text.startswith("# yaml-language-server"):
            return "schema comment"
        if found.text.startswith(("apiVersion:", "http:")):
            return "kubernetes"
        return "parameters"
    if found.text.startswith(tuple(SAMPLES)):
        return "sample"
    if found.language == "sh" or re.sub(r"^(\w+=\S+ )*(\S*/)?", "", found.text).split()[0] in PROGRAMS:
        return "commands"
    return None


def each(kind):
    chosen = [found for found in EXAMPLES if kind_of(found) == kind]
    assert chosen, f"the manual has no example of the kind {kind}"
    return pytest.mark.parametrize("found", chosen, ids=str)


def printed_by_bridge(server):
    server.reply = lambda request: completion(
        "ok" if request["body"]["model"] == "m2" or "Question a" in str(request["body"]) else "no"
    )
    for month, model, ids in (("march", "m1", "a"), ("april", "m2", "abc")):
        sides = {"baseline": recorded(dict.fromkeys(ids, "P")), "candidate": server.side(model)}
        parameters = write_parameters(f"parameters/{month}.yaml", cases=list(map(case, ids)), **sides)
        evalkit.evaluate(parameters, f"outputs/{month}")
    return command("bridge", "outputs/march", "outputs/april").stdout


def printed_by_compare(server):
    rows = [
        "Why?,gpt-4o,no,high\n",
        "Why?,sonnet,yes,high\n",
        "How?,gpt-4o,yes,high\n",
        "How?,sonnet,yes,high\n",
    ]
    Path("results.csv").write_text("question,model,pass,risk\n" + "".join(rows))
    return "$ evalkit compare results.csv " + command("compare", "results.csv").stderr


def printed_after_waivers(server):
    def side(texts, cost):
        return {"recorded": [{"caseId": key, "text": text, "cost": cost} for key, text in texts.items()]}

    passing = dict.fromkeys("abc", "ok")
    sides = {"baseline": side(passing, 1), "candidate": side(passing | {"a": "no", "b": "no"}, 5)}
    cases = [case(case_id, "high") for case_id in passing]
    evalkit.evaluate({"cases": cases, **sides, "gates": {"max_cost_increase": 0.1}}, "run")
    waiver = ["--as", "accepted", "--by", "NAME", "--note", "Agreed"]
    command("decide", "run", "--case", "a", "--case", "b", *waiver)
    return command("decide", "run", "--gate", "cost", *waiver).stdout


def header_that_compare_reads(server):
    header = example("compare", "", "old_output")
    Path("results.csv").write_text(header + "Why?,4,yes,5,no\n")
    assert evalkit.compare("results.csv").results.movement.tolist() == ["regressed"]
    return header


# How each sample of text begins, and what makes the real one.
SAMPLES = {
    "From m1 to m2": printed_by_bridge,
    "$ evalkit compare": printed_by_compare,
    "PASS: ": printed_after_waivers,
    "question,old_output": header_that_compare_reads,
}


def test_every_example_is_of_a_known_kind():
    assert [str(found) for found in EXAMPLES if kind_of(found) is None] == []
    assert sum(page_text(page).count("```") for page in PAGES) == 2 * len(EXAMPLES)


@each("sample")
def test_a_sample_is_what_the_product_gives(found, project, server):
    (make,) = (make for start, make in SAMPLES.items() if found.text.startswith(start))
    assert " ".join(found.text.split()) in " ".join(make(server).split())


def leave_a_run_to_review():
    sides = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}
    review = BlindReview(evalkit.evaluate({"cases": [case("a")], **sides}, "outputs/pr-418"), reviewer="Ann")
    review.write_sheet("review.xlsx")
    book = openpyxl.load_workbook("review.xlsx")
    (choice,) = (title for title in book.active[1] if title.value.startswith("Better answer"))
    book.active.cell(2, choice.column, "A")
    book.save("review.xlsx")
    pandas.read_excel("review.xlsx").to_csv("answers-1.csv", index=False)


@each("python")
def test_a_python_example_runs_and_prints_what_it_says(found, project, server, capsys):
    cases = write_lines("parameters/cases.jsonl", [case(str(number)) for number in range(8)])
    write_parameters(cases=cases, baseline=server.side("m1"), candidate=server.side("m2"))
    if found.page == "blind-review":
        leave_a_run_to_review()
    # What the manual leaves to the reader.
    names = {"__name__": "__main__", "evalkit": evalkit, "pandas": pandas, "partial": partial}
    names |= {"URL": server.url, "TERSE": "Be brief.", "answer": lambda request, prompt: "ok"}
    names |= {"baseline": [1, 1, 0], "candidate": [1, 0, 0]}

    for block in examples_on(found.page):
        if block.language == "python" and block.line <= found.line:
            capsys.readouterr()
            exec(compile("\n" * block.line + block.text, PAGES[found.page], "exec"), names)
    for test in re.findall(r"^def (test_\w+)", found.text, re.MULTILINE):
        names[test]()

    promised = re.findall(r"^print\(.*\)  # (.*)", found.text, re.MULTILINE)
    assert set(promised) <= set(capsys.readouterr().out.splitlines())


@each("parameters")
def test_a_parameter_example_is_valid(found, project):
    # These are a release's parameters too, with none required. It raises InputError for any fault.
    read_rollout_parameters(yaml.safe_load(found.text))


@each("kubernetes")
def test_a_kubernetes_example_is_yaml(found):
    assert yaml.safe_load(found.text).keys() in ({"apiVersion", "kind", "metadata", "spec"}, {"http"})


@each("schema comment")
def test_a_schema_comment_names_a_schema(found):
    path = REPOSITORY / "parameters" / found.text.partition("$schema=")[2].strip()
    assert "$schema" in json.loads(path.read_text())


@each("json")
def test_a_case_or_an_output_record_is_read(found, project):
    record = json.loads(found.text)
    if found.page == "conversations":
        return check_conversation(record)
    if "caseId" in record:
        given, output = case(record["caseId"], expectations={"requiredFacts": [record["text"]]}), record
    else:
        given, output = record, {"caseId": record["id"], "text": "Yes, within 30 days."}
    sides = {"baseline": {"recorded": [output]}, "candidate": {"recorded": [output | {"text": "No."}]}}
    assert evalkit.evaluate({"cases": [given], **sides}).results.movement.tolist() == ["regressed"]
    return None


def check_conversation(record):
    """The page's transcript passes each of its cases, and fails them once it has a refund."""
    script, _, output = map(json.loads, examples("conversations", "json"))
    given = script if "caseId" in record else record
    good = output | {"caseId": given["id"]}
    bad = good | {"transcript": [turn | {"toolCalls": ["refund"]} for turn in good["transcript"]]}
    run = evalkit.evaluate(cases=[given], baseline={"recorded": [good]}, candidate={"recorded": [bad]})
    assert run.results.movement.tolist() == ["regressed"]


def check_papermill(arguments):
    cells = nbformat.read(REPOSITORY / arguments[0], as_version=4).cells
    (declared,) = (cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ()))
    given = re.findall(r" -p (\w+)", shlex.join(arguments))
    assert set(given) <= set(re.findall(r"(\w+)(?::.*)? =", declared))


@each("commands")
def test_commands_and_their_options_exist(found):
    subprocess.run(["bash", "-n", "-c", found.text], check=True)
    for program, *arguments in commands_in(found.text):
        assert program in PROGRAMS
        if program == "evalkit":
            build_parser().parse_args(arguments)
        elif program == "papermill":
            check_papermill(arguments)
        elif program == "make":
            assert f"\n{arguments[0]}:" in (REPOSITORY / "Makefile").read_text()
        elif program == "pip":
            project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
            assert set(re.findall(r"\[(\w+)\]", arguments[-1])) <= set(project["optional-dependencies"])


def matches(pattern, text_of=page_text):
    return [(page, match) for page in PAGES for match in sorted(set(re.findall(pattern, text_of(page))))]


def prose(page):
    return CODE_BLOCK.sub("", page_text(page))


@pytest.mark.parametrize(
    ("page", "path"), matches(r"(?<![\w/.])(?:tests|benchmarks|examples|\.ci)/[\w/.-]*\w")
)
def test_a_file_that_the_manual_names_exists(page, path):
    assert (REPOSITORY / path).exists()


@pytest.mark.parametrize(("page", "link"), matches(r"\]\((?!http)([^)]+)\)", prose))
def test_a_link_leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = PAGES[page].parent / file if file else PAGES[page]
    assert target.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", prose(target.stem), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readmes_parameters_and_case_give_a_verdict(project, server):
    server.reply = lambda request: completion("30 days" if request["body"]["model"] == "m1" else "Always.")
    Path("p.yaml").write_text(examples("README", "yaml")[0].replace("http://127.0.0.1:8000/v1", server.url))
    Path("parameters/cases.jsonl").write_text(examples("README", "json")[0])
    assert command("gate", "p.yaml", env={"PROD_KEY": "none"}).returncode == 1


def test_the_judges_example_runs(project, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "none")
    server.reply, outputs = scripted_judge.reply, {"a": {"text": "Ice floats.", "contexts": ["Ice floats."]}}
    settings = yaml.safe_load(re.sub(r"http://[\d.:]+/v1", server.url, examples("judges", "yaml")[0]))
    cases = [case("a", expectations={"reference": "Ice floats."})]
    run = evalkit.evaluate(scripted_judge.release(server, outputs, outputs, cases, **settings))
    assert (run.verdict.status, run.verdict.metrics["tone"].cases) == ("pass", 1)


@pytest.mark.parametrize(
    ("page", "record"),
    [("runs", Parameters), ("gates", Gates), ("systems", SystemSpec), ("cases", Expectations)],
)
def test_every_setting_is_documented(page, record):
    words = set(re.findall(r"\w+", page_text(page)))
    assert {field.encode_name for field in msgspec.structs.fields(record)} - words == set()


def test_every_metric_is_documented():
    assert [name for name in DEFINITIONS if f"`{name}`" not in page_text("judges")] == []


def test_every_check_is_documented():
    assert [name for name in CHECK_TYPES if f"`{name}`" not in page_text("cases")] == []
