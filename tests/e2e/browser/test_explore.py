"""The explore notebook's filters and causes lead to their cases, live and in a static export."""

import json

import pytest
from playwright.sync_api import expect
from support import REPOSITORY, case, command, recorded

import evalkit
from evalkit.report.page import render_page

ODD_TAG = "<img src=x onerror=alert(1)> $5 or $6"


@pytest.fixture
def run(project):
    """Of 60 cases, the 12 with the odd tag regress; 4 of those are high-risk."""
    cases = [
        case(f"c{n}", "low" if n % 3 else "high", tags=["calm" if n % 5 else ODD_TAG]) for n in range(60)
    ]
    baseline = recorded({f"c{n}": "P" for n in range(60)})
    candidate = recorded({f"c{n}": "P" if n % 5 else "F" for n in range(60)})
    return evalkit.evaluate({"cases": cases, "baseline": baseline, "candidate": candidate})


def bar(page, name):
    return page.locator(".ekx-rows > button").filter(has=page.get_by_text(name, exact=True))


def test_live_filters_narrow_each_other_and_the_stepper(run, lab, page):
    with lab() as address:
        page.goto(address.replace("release.ipynb", "explore.ipynb"))
        page.get_by_role("heading", name="Where did they move?").scroll_into_view_if_needed()
        expect(page.locator("button[data-by]").first).to_be_attached()
        bar(page, ODD_TAG).click()
        expect(bar(page, "high")).to_contain_text("4 / 4")
        bar(page, "high").click()
        expect(page.locator(".ekx-head [role=status]")).to_contain_text("4 of 60 cases")
        expect(page.locator(".eks-narrowed")).to_contain_text(f"tag: {ODD_TAG} and risk: high")
        expect(page.locator(".eks-item .eks-name")).to_have_text(["c0", "c15", "c30", "c45"])
        page.locator(".ekx-head").get_by_role("button", name="Clear").click()
        expect(page.locator(".eks-narrowed")).to_be_empty()


def test_a_static_export_keeps_its_conclusions_and_its_leads(run, project, page):
    done = command(REPOSITORY / "notebooks/explore.ipynb", "out.ipynb", program="papermill")
    assert done.returncode == 0, done.stderr
    executed = json.loads((project / "out.ipynb").read_text())
    (project / "page.html").write_text(render_page(executed, run.verdict))
    page.goto((project / "page.html").as_uri())
    expect(page.locator(".ekx-causes")).to_contain_text(f'12 of 12 regressions have the tag "{ODD_TAG}"')
    page.locator(".ekx-causes").get_by_role("button").click()
    expect(page.locator(".eks-item .eks-name")).to_have_count(12)
    bar(page, "high").click()
    expect(page.locator(".eks-narrowed")).to_contain_text("risk: high")
    assert (page.errors, page.network) == ([], [])
