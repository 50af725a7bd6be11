"""Opens a run's stepper in the browser, and works its controls."""

from playwright.sync_api import expect
from support import case

import evalkit
from evalkit.report.page import render_page


def evaluate(cases, baseline, candidate, **more):
    sides = [side if isinstance(side, dict) else {"recorded": side} for side in (baseline, candidate)]
    return evalkit.evaluate({"cases": cases, "baseline": sides[0], "candidate": sides[1], **more}, out="run")


def one_case(baseline, candidate, **settings):
    return evaluate([case("a", **settings)], [{"caseId": "a", **baseline}], [{"caseId": "a", **candidate}])


def html_of(stepper):
    return stepper._repr_mimebundle_()[0]["text/html"]


def write_page(run, stepper=None):
    """Returns its address."""
    output = {"output_type": "display_data", "data": {"text/html": html_of(stepper or run.stepper())}}
    cell = {"cell_type": "code", "metadata": {}, "outputs": [output]}
    path = run.path.parent / "page.html"
    path.write_text(render_page({"cells": [cell]}, run.verdict))
    return path.as_uri()


def show(page, run, stepper=None, fragment=""):
    address = write_page(run, stepper)
    page.goto("about:blank")
    page.goto(address + fragment)
    expect(page.locator(".eks-status").first).to_have_text(run.verdict.status)


def expect_case(page, case_id, position):
    expect(page.locator(".eks-case-id")).to_have_text(case_id)
    expect(page.locator(".eks-position")).to_have_text(position)


def draft(page, decision, scope="case", note="Looked at it"):
    page.get_by_label("Decide on").select_option(scope)
    page.get_by_label("Decision", exact=True).select_option(decision)
    page.get_by_label("Your name").fill("Reviewer")
    page.get_by_label("Note").fill(note)
    page.get_by_role("button", name="Add draft").click()
