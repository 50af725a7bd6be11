"""The reference is current and complete, and the site builds."""

import re
import runpy
import typing

import pytest
from manual import DOCS, manual_text
from support import REPOSITORY, command

from evalkit.grading.checks.registry import CHECK_TYPES
from evalkit.grading.metrics.definitions import DEFINITIONS
from evalkit.records.health import HealthName


def test_the_reference_is_what_the_code_gives():
    pages = runpy.run_path(str(DOCS / "make_reference.py"))["pages"]()
    stored = {path: path.read_text(encoding="utf-8") for path in (DOCS / "reference").glob("*.md")}
    stale = [path.name for path in pages | stored if pages.get(path) != stored.get(path)]
    assert stale == [], "run `make docs`, and commit what it changes"


@pytest.mark.parametrize(
    ("page", "names"),
    [("checks", CHECK_TYPES), ("metrics", DEFINITIONS), ("health", typing.get_args(HealthName))],
)
def test_every_check_metric_and_signal_is_described(page, names):
    # The table of what each metric needs is made from the names, so it describes nothing.
    text = manual_text(f"reference/{page}").partition("| The case needs |")[0]
    assert [name for name in names if f"`{name}`" not in text] == []


def test_every_gate_that_the_source_names_is_described():
    source = "".join(path.read_text() for path in (REPOSITORY / "evalkit").rglob("*.py"))
    text = manual_text("reference/gates") + manual_text("reference/rollout")
    assert {
        name for name in re.findall(r'GateResult\(\s*"(\w+)"', source) if f"`{name}`" not in text
    } == set()


@pytest.mark.slow
def test_the_site_builds_with_sound_links_and_loads_nothing_from_elsewhere(tmp_path):
    built = command("build", "--strict", "--site-dir", tmp_path, cwd=REPOSITORY, program="mkdocs")
    assert built.returncode == 0, built.stderr
    assert "max_spend" in (tmp_path / "search/search_index.json").read_text()
    for page in tmp_path.rglob("*.html"):
        assert re.findall(r'<(?:script|link|img|iframe)[^>]*="(?:https?:)?//[^>]*>', page.read_text()) == []
