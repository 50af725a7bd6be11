"""The release notebook as people see it: the published page, and live."""

import contextlib
import json
import re

import pytest
from held_runs import RUNS, WORST
from own_cells import PLAIN_FIGURES, add_cells
from page_layout import layout_faults, unfold, weak_texts
from playwright.sync_api import expect
from support import case, command, data_of, recorded, write_lines, write_parameters

import evalkit

HOSTILE = ["a<b </script>", "<!--<script>", "$5 or $6", '<a href="x">link</a>', "%{x} &amp;"]


@pytest.fixture(scope="module")
def demo_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = command("demo", "--out", "run", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "run/report.html"


def click_mark(mark):
    # A stepper that was just led to keeps itself in view until the person uses a key, the wheel or a button.
    mark.page.keyboard.press("Escape")
    # Plotly lays a sheet over its marks that takes the click.
    mark.click(force=True)


def test_the_demo_page_opens_offline_with_its_verdict_first_and_every_chart_drawn(page, demo_page):
    page.goto(demo_page.as_uri())
    expect(page.locator(".ek-banner")).to_contain_text("BLOCK")
    expect(page.locator(".ek-banner")).to_be_in_viewport(ratio=1)
    expect(page.locator(".ek-answers")).to_be_in_viewport(ratio=0.5)
    expect(page.locator(".chart")).to_have_count(6)
    expect(page.locator(".chart:visible")).to_have_count(2)
    assert page.evaluate("document.body.scrollHeight") < 3500
    assert page.locator("main").inner_text().count("high-risk or must-pass cases regressed") == 1
    unfold(page)
    for chart in page.locator(".chart").all():
        expect(chart.locator(".point:visible, .hm image").first).to_be_visible()
    assert "release_run" not in page.locator("main").inner_text()
    assert (page.errors, page.network) == ([], [])
    assert demo_page.stat().st_size < 2_500_000


def test_a_cause_a_bar_and_a_band_lead_to_their_cases(page, demo_page):
    run, position = evalkit.load_run(demo_page.parent), page.locator(".eks-position")
    page.goto(demo_page.as_uri())
    page.locator(".ek-causes button").first.click()
    expect(position).to_have_text(f"1 of {len(run.found_causes[0].case_ids)}")
    expect(position).to_be_in_viewport()

    click_mark(page.locator(".barlayer .point").first)
    worst = [
        result
        for result in data_of(run).case_results
        if (result.tier, result.movement) == ("high", "regressed")
    ]
    expect(position).to_have_text(f"1 of {len(worst)}")

    page.get_by_text("How many cases always pass").click()
    click_mark(page.locator(".chart").filter(has_text="Baseline").locator(".point").last)
    expect(position).to_have_text(f"1 of {run.verdict.movement['preserved_pass']}")


def test_the_decision_form_stays_in_reach_and_never_covers_the_question_or_answers(page, demo_page):
    page.goto(demo_page.as_uri())
    gap_with_stepper_at = """top => {
        const box = (part) => document.querySelector(`.eks-${part}`).getBoundingClientRect();
        scrollBy(0, box("app").top - top);
        return box("decide").top - box("sides").bottom;
    }"""
    for position in (1, 2, 3):
        expect(page.locator(".eks-position")).to_have_text(re.compile(f"^{position} of"))
        for top in (700, 500, 300, 60):
            assert page.evaluate(gap_with_stepper_at, top) >= 0
        expect(page.locator(".eks-decide")).to_be_in_viewport(ratio=0.9)
        page.get_by_role("button", name="Next").click()


@pytest.fixture(scope="module")
def score_page(tmp_path_factory):
    """A run that a score alone blocks, with figures that a user added."""
    folder = tmp_path_factory.mktemp("score")
    with contextlib.chdir(folder):
        add_cells(*PLAIN_FIGURES)
        done = command("run", write_parameters("release.yaml", **RUNS["score"]), "--out", "run")
    assert done.returncode == 1, done.stderr
    return folder / "run/report.html"


def test_a_score_that_blocks_leads_the_page_and_the_stepper(page, score_page):
    page.goto(score_page.as_uri())
    expect(page.locator(".ek-value").first).to_have_text("0.9 → 0.791")
    expect(page.locator(".eks-case-id")).to_have_text(WORST)
    shown = page.locator("main").inner_text()
    for idle in ("100.0% → 100.0%", "no fall to explain", "Nothing to draw", "Under which tags", "not run"):
        assert idle not in shown
    assert shown.index("At which risks and tags") < shown.index("What happened in each case")


def test_the_verdict_the_cause_and_both_answers_need_no_script(browser, demo_page):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(demo_page.as_uri())
        expect(page.locator(".ek-culprits")).to_contain_text("chunk_words: 120 → 45")
        answers = page.locator(".ek-answers .ek-detail:visible").all_inner_texts()
        assert len(set(answers)) == 2


@pytest.mark.parametrize("name", ["demo_page", "score_page"])
def test_the_page_can_be_read_on_a_phone_and_a_laptop_in_both_themes(page, request, name):
    page.goto(request.getfixturevalue(name).as_uri())
    unfold(page)
    for width, scheme in ((1366, "light"), (390, "dark")):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("[...charts.keys()].every((chart) => chart.layout.width <= chart.clientWidth)")
        assert layout_faults(page) == []
        assert weak_texts(page) == []
    backgrounds = page.locator(".main-svg:first-child").evaluate_all(
        "all => all.map((svg) => svg.style.background)"
    )
    assert set(backgrounds) == {"rgba(0, 0, 0, 0)"}
    assert page.errors == []


def test_the_keyboard_reaches_the_cases_and_those_of_a_bar(page, demo_page):
    page.goto(demo_page.as_uri())
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_text("Skip to the cases")
    expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    expect(page.locator(".eks-position")).to_be_in_viewport()
    page.locator(".ek-marks summary").first.press("Enter")
    page.keyboard.press("Tab")
    count = re.fullmatch(r"high risk: regressed \((\d+)\)", page.locator(":focus").inner_text())[1]
    page.keyboard.press("Enter")
    expect(page.locator(".eks-position")).to_have_text(f"1 of {count}")


def test_paper_gets_what_is_folded_in_dark_ink(page, demo_page):
    page.emulate_media(color_scheme="dark")
    page.goto(demo_page.as_uri())
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(".chart:visible")).to_have_count(6)
    expect(page.locator(".ek-gates")).to_be_visible()
    assert weak_texts(page) == []
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(page.locator(".ek-fold[open]")).to_have_count(0)


def test_users_text_stays_text(page, project):
    cases = [case(text, "high", tags=[text], suite=text) for text in HOSTILE]

    def side(name, answer, file):
        rows = [{"caseId": text, "text": answer, "scores": {HOSTILE[3]: 1}} for text in HOSTILE]
        return {"name": name, "recorded": write_lines(file, rows), "revisions": {"prompt": f"Say\n{name}"}}

    sides = {
        "baseline": side(HOSTILE[0], "ok", "old.jsonl"),
        "candidate": side(HOSTILE[1], "no", "new.jsonl"),
    }
    done = command("run", write_parameters(cases=write_lines("cases.jsonl", cases), **sides), "--out", "run")
    assert done.returncode == 1, done.stderr
    page.goto((project / "run/report.html").as_uri())
    expect(page.locator(".ek-banner header")).to_contain_text(f"{HOSTILE[0]} → Candidate {HOSTILE[1]}")
    expect(page.locator(".ek-added")).to_have_text(f"+{HOSTILE[1]}")
    expect(page.locator(".ek-worst")).to_contain_text(f"Question {HOSTILE[0]}")
    for text in HOSTILE:
        expect(page.locator(".ytick text").filter(has_text=text)).to_have_count(4)
    expect(page.locator(".chart a, .ek-banner a")).to_have_count(0)
    page.locator(".ek-banner button").first.click()
    expect(page.locator(".eks-position")).to_be_in_viewport()
    assert (page.errors, page.network) == ([], [])


def test_bad_input_gives_a_page_with_each_problem_on_its_own_line(page, project):
    cases = write_lines("cases.jsonl", [case("a", "<b>grave"), case("b", "dire")])
    side = {"recorded": write_lines("outputs.jsonl", recorded({"a": "P", "b": "P"})["recorded"])}
    command("run", write_parameters(cases=cases, baseline=side, candidate=dict(side)), "--out", "run")
    page.goto((project / "run/report.html").as_uri())
    expect(page.locator(".ek-banner")).to_contain_text("INVALID")
    assert re.search(r"cases.jsonl:1.*<b>grave.*\n.*cases.jsonl:2", page.locator(".ek-detail").inner_text())
    assert (page.errors, page.network) == ([], [])


@pytest.mark.parametrize("options", [[], ["--present"]], ids=["JupyterLab", "Voila"])
def test_the_live_verdict_follows_a_decision(page, lab, project, monkeypatch, options):
    cases = [case("a", "high"), case("b")]
    sides = {"baseline": recorded({"a": "P", "b": "P"}), "candidate": recorded({"a": "F", "b": "P"})}
    evalkit.evaluate({"cases": cases, **sides}, out="run")
    # JupyterLab otherwise draws only the cells that are in sight.
    settings = project / "settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"windowingMode": "none"}))
    monkeypatch.setenv("JUPYTERLAB_SETTINGS_DIR", str(project / "settings"))
    with lab("run", *options) as address:
        page.goto(address)
        expect(page.locator(".ekl .ek-banner")).to_contain_text("BLOCK")
        expect(page.locator(".eks-position")).to_have_text(re.compile("^1 of"))
        page.locator(".ek-banner button").first.click()
        expect(page.locator(".eks-position")).to_be_in_viewport()
        page.get_by_label("Decision", exact=True).select_option("accepted")
        page.get_by_label("Your name").fill("A reviewer")
        page.get_by_label("Note", exact=True).fill("Known")
        page.get_by_role("button", name="Record", exact=True).click()
        expect(page.locator(".ek-banner")).to_contain_text("PASS")
        expect(page.locator(".ek-gates .ek-block")).to_have_count(0)
        expect(page.locator(".barlayer .point").first).to_be_visible()
