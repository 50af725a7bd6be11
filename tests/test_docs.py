"""The docs' examples and tables agree with the product."""

import re
import shutil
from functools import partial
from pathlib import Path

import msgspec
import pandas
import pytest
import scripted_judge
import yaml
from support import REPOSITORY, case, command, completion, write_parameters

import evalkit
from evalkit.grading.checks.registry import CHECK_TYPES
from evalkit.grading.metrics.definitions import DEFINITIONS
from evalkit.records.cases import Expectations
from evalkit.records.parameters import Gates, Parameters, SystemSpec
from evalkit.records.validation import validate
from evalkit.workflows.rollout.settings import RolloutParameters

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def page(name):
    return (REPOSITORY / name).read_text()


@pytest.mark.parametrize("name", ["README.md", "docs/cases.md", "docs/runs.md"])
def test_python_examples_run(name, project):
    shutil.copytree(REPOSITORY / "parameters", "parameters", dirs_exist_ok=True)
    namespace = {"__name__": "__main__"}
    for example in re.findall(r"```python\n(.*?)```", page(name), re.DOTALL):
        exec(example, namespace)
    assert namespace["run"].verdict.status == "block"


@pytest.mark.parametrize(
    ("name", "kind"),
    [("runs", Parameters), ("gates", Gates), ("systems", SystemSpec), ("cases", Expectations)],
)
def test_every_setting_is_documented(name, kind):
    words = set(re.findall(r"\w+", page(f"docs/{name}.md")))
    assert {field.encode_name for field in msgspec.structs.fields(kind)} - words == set()


def examples(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_parameter_examples_are_valid(path):
    for example in map(yaml.safe_load_all, examples(path, "yaml")):
        for settings in (one for one in example if isinstance(one, dict)):
            if settings.keys() & set(RolloutParameters.__struct_fields__):
                faults = []
                validate(settings, RolloutParameters, faults)
                assert faults == []


def test_the_readmes_parameters_and_case_give_a_verdict(project, server):
    server.reply = lambda request: completion("30 days" if request["body"]["model"] == "m1" else "Always.")
    Path("p.yaml").write_text(examples(PAGES[0], "yaml")[0].replace("http://127.0.0.1:8000/v1", server.url))
    Path("parameters/cases.jsonl").write_text(examples(PAGES[0], "json")[0])
    assert command("gate", "p.yaml", env={"PROD_KEY": "none"}).returncode == 1


def test_the_judges_example_runs(project, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "none")
    server.reply, outputs = scripted_judge.reply, {"a": {"text": "Ice floats.", "contexts": ["Ice floats."]}}
    example = re.sub(r"http://[\d.:]+/v1", server.url, examples(REPOSITORY / "docs/judges.md", "yaml")[0])
    cases = [case("a", expectations={"reference": "Ice floats."})]
    run = evalkit.evaluate(scripted_judge.release(server, outputs, outputs, cases, **yaml.safe_load(example)))
    assert (run.verdict.status, run.verdict.metrics["tone"].cases) == ("pass", 1)


def test_the_analyses_examples_run(project, server):
    write_parameters(
        cases=[case(str(n)) for n in range(8)], baseline=server.side("m"), candidate=server.side("m")
    )
    names = {
        "evalkit": evalkit,
        "pandas": pandas,
        "partial": partial,
        "URL": server.url,
        "TERSE": "Be brief.",
    }
    names |= {"answer": lambda request, prompt: "ok", "baseline": [1, 1, 0], "candidate": [1, 0, 0]}
    for name in ("explore", "noise", "statistics"):
        for example in examples(REPOSITORY / f"docs/{name}.md", "python"):
            exec(example, names)
    assert (len(names["table"]), names["study"].flaky) == (2, [])


def test_every_metric_is_documented():
    assert [name for name in DEFINITIONS if f"`{name}`" not in page("docs/judges.md")] == []


def test_every_check_is_documented():
    assert [name for name in CHECK_TYPES if f"`{name}`" not in page("docs/cases.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
