"""The noise and history notebooks, as pages and in JupyterLab."""

from pathlib import Path

from playwright.sync_api import expect
from support import case, command, recorded

import evalkit

CASES = [case(f"c{n}", tags=["<b>billing</b>"]) for n in range(12)]


def side(*patterns):
    return recorded({each["id"]: patterns[n % len(patterns)] for n, each in enumerate(CASES)})


def expect_offline_and_fit_for_a_phone(page, file, charts):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(Path(file).resolve().as_uri())
    expect(page.locator(".js-plotly-plot:has(.point, .hm, .js-line)")).to_have_count(charts)
    expect(page.locator(".ytick").get_by_text("<b>billing</b>").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert (page.errors, page.network) == ([], [])


def test_the_history_is_one_page_for_someone_without_jupyter(project, page):
    first = evalkit.evaluate(cases=CASES, baseline=side("P", "F"), candidate=side("P"))
    evalkit.evaluate(cases=CASES, baseline=side("P"), candidate=side("P", "P", "F"))
    evalkit.promote(first.path, by="QA", reason="It fixes half of the cases")
    assert "no run has the metric" in command("history", "--page", "h.html", "--metric", "other").stderr
    done = command("history", "--page", "h.html", "--case", "c2")
    assert done.stdout.endswith("Wrote h.html\n"), done.stderr
    expect_offline_and_fit_for_a_phone(page, "h.html", charts=4)
    expect(page.locator(".legend").get_by_text("promoted")).to_be_visible()
    expect(page.get_by_text("c2 first broke in run #2")).to_be_visible()


def test_the_planner_answers_on_the_page_and_reads_what_is_typed_in_jupyterlab(project, lab, page):
    study = evalkit.measure_noise(cases=CASES, baseline=side("PPPP", "PFPP"))
    done = command("page", "noise", "--out", "n.html", "-p", "releases", 2)
    assert done.returncode == 0, done.stderr
    expect_offline_and_fit_for_a_phone(page, "n.html", charts=6)
    expect(page.get_by_text("Repeats cannot reach that drop with 12 cases")).to_be_visible()

    page.set_viewport_size({"width": 1366, "height": 9000})
    with lab("noise", study.path) as address:
        page.goto(address)
        for label, typed in {"Drop": "3 points", "Cases": "1,000", "Power": "90%"}.items():
            page.get_by_label(label, exact=True).fill(typed)
            page.get_by_label(label, exact=True).press("Enter")
        answer = page.locator(".widget-html-content")
        expect(answer).to_contain_text("To catch a drop of 3 points 90% of the time, run 1,000 cases")
        page.get_by_label("Cases", exact=True).fill("many")
        page.keyboard.press("Enter")
        expect(answer).to_contain_text("cases: expected a whole number")
