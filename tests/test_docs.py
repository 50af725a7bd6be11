"""The docs' examples and tables agree with the product."""

import re
import shutil

import msgspec
import pytest
from support import REPOSITORY

from evalkit.records.cases import Expectations
from evalkit.records.parameters import Gates, Parameters, SystemSpec
from evalkit.scoring.checks import CHECK_TYPES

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
