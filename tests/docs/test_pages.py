"""The pages name only what exists: other pages, files, commands and parameters."""

import re
import subprocess
import tomllib

import nbformat
import pytest
import yaml
from manual import CODE_BLOCK, PAGES, WRITTEN_PAGES, commands_in, examples_on, manual_text
from support import REPOSITORY

from evalkit.cli.parser import build_parser
from evalkit.workflows.rollout.settings import read_rollout_parameters

EXAMPLES = [found for page in WRITTEN_PAGES for found in examples_on(page)]
# The tutorial's test runs some of these. The others need a network or a model.
OTHER_PROGRAMS = {"cd", "gh", "git", "head", "hf", "llama-quantize", "llama-server", "python", "sed"}


def each(language):
    return pytest.mark.parametrize("found", [one for one in EXAMPLES if one.language == language], ids=str)


def test_every_example_is_in_a_language_that_a_test_reads():
    assert {found.language for found in EXAMPLES} == {"sh", "yaml", "json", "python", "text"}
    assert {found.page for found in EXAMPLES if found.language == "text"} == {"tutorial"}


def test_the_written_pages_stay_short():
    assert sum(len(manual_text(page).split()) for page in WRITTEN_PAGES) <= 15_000


@each("yaml")
def test_a_parameter_example_is_valid(found, project):
    settings = yaml.safe_load(found.text)
    if "mirrorPercentage" not in found.text:
        # These are a release's parameters too, with none required. It raises InputError for any fault.
        read_rollout_parameters(settings)


@each("sh")
def test_commands_and_their_options_exist(found):
    for program, *arguments in commands_in(found.text):
        if program == "evalkit":
            build_parser().parse_args(arguments)
        elif program == "papermill":
            cells = nbformat.read(REPOSITORY / arguments[0], as_version=4).cells
            (declared,) = (cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ()))
            given = re.findall(r" -p (\w+)", " ".join(arguments))
            assert set(given) <= set(re.findall(r"(\w+)(?::.*)? =", declared))
        elif program == "make":
            assert f"\n{arguments[0]}:" in (REPOSITORY / "Makefile").read_text()
        else:
            assert program in {"pip", *OTHER_PROGRAMS}


def test_every_extra_and_file_that_is_named_exists():
    text = "".join(manual_text(page) for page in PAGES if page != "CHANGELOG")
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r'"\.\[(\w+)\]"', text)) <= set(extras)
    paths = re.findall(r"(?<![\w/.])(?:tests|benchmarks|examples|notebooks|\.ci)/[\w/.-]*\w", text)
    assert {path for path in paths if not (REPOSITORY / path).exists()} == set()
    sources = re.findall(r"`(\w[\w/]*/(?:\w+\.py)?)`", CODE_BLOCK.sub("", manual_text("CONTRIBUTING")))
    places = (REPOSITORY, REPOSITORY / "evalkit")
    assert [path for path in sources if not any((place / path).exists() for place in places)] == []


def anchors_in(path):
    """As GitHub makes them. The site's build checks its own."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_and_every_mention_of_a_page_leads_somewhere():
    links = {
        (PAGES[page].parent, page, link if link[0] != "#" else PAGES[page].name + link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)]+)\)", CODE_BLOCK.sub("", manual_text(page)))
    }
    folders = ["evalkit", "notebooks", "parameters", "examples", "benchmarks", "schemas", "tests", ".ci"]
    search = ["grep", "-rIoE", "--exclude-dir=fixtures", r"\bdocs/[a-z/-]+\.md(#[a-z0-9_-]+)?", *folders]
    mentions = subprocess.run(search, cwd=REPOSITORY, capture_output=True, text=True, check=True).stdout
    links |= {(REPOSITORY, *line.split(":")) for line in mentions.splitlines()}
    anchors = {path: anchors_in(path) for path in PAGES.values()}

    def leads_somewhere(folder, link):
        file, _, anchor = link.partition("#")
        target = (folder / file).resolve()
        return target.exists() and (not anchor or anchor in anchors[target])

    assert [(source, link) for folder, source, link in links if not leads_somewhere(folder, link)] == []
