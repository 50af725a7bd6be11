"""One state on screen: the explore notebook's figures, causes and stepper agree, live and on its page."""

import nbformat
import pytest
from playwright.sync_api import expect
from support import REPOSITORY, case, command

import evalkit

ODD_TAG = "<img src=x onerror=alert(1)> $5 or $6"
OWN_CELL = """follow(px.bar(x=["my bar"], y=[1]), run, stepper)
follow(run.results.query("case_id in ['c0', 'c1']")[["case_id", "movement"]], run, stepper)"""


@pytest.fixture
def run(project):
    """Of 60 cases, the 12 with the odd tag regress and take 300 ms longer. Billing owns 8, and Search 4."""
    cases, baseline, candidate = [], [], []
    for n in range(60):
        tags, metadata = ["calm" if n % 5 else ODD_TAG], {"owner": "Billing" if n % 3 else "Search"}
        cases.append(case(f"c{n}", "low" if n % 3 else "high", tags=tags, metadata=metadata))
        baseline.append({"caseId": f"c{n}", "text": "ok", "latencyMs": 100})
        candidate.append(
            {"caseId": f"c{n}", "text": "ok" if n % 5 else "no", "latencyMs": 100 if n % 5 else 400}
        )
    notebook = nbformat.read(REPOSITORY / "notebooks/explore.ipynb", as_version=4)
    notebook.cells.insert(5, nbformat.v4.new_code_cell(OWN_CELL, id="own"))
    (project / "notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, project / "notebooks/explore.ipynb")
    return evalkit.evaluate(cases=cases, baseline={"recorded": baseline}, candidate={"recorded": candidate})


def click_mark(mark):
    """With the mouse, since plotly lays a transparent box over its marks."""
    mark.evaluate("mark => mark.scrollIntoView({block: 'center'})")
    mark.hover(force=True)
    mark.click(force=True)


def select_lowest_marks(page, chart):
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    box = chart.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 3, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + box["height"] - 2, steps=5)
    page.mouse.up()


def test_in_jupyterlab_everything_follows_each_filter_and_decision(run, lab, page):
    notebook = page.locator(".jp-NotebookPanel", has_text="Why did these cases move?")
    other_tab = page.locator(".jp-NotebookPanel", has_not_text="Why did these cases move?")

    def cell(code):
        return notebook.locator(".jp-CodeCell", has=page.locator(".jp-InputArea", has_text=code))

    def cross_tab_is(*counts):
        expect(cell("def cross_tab").locator(".heatmap-label")).to_have_text(list(map(str, counts)))

    stepper, position = notebook.locator(".eks-app"), notebook.locator(".eks-position")
    own_rows = cell("my bar").locator("tbody tr")
    page.set_viewport_size({"width": 1366, "height": 6000})
    with lab() as address:
        page.goto(address)
        expect(other_tab.locator(".eks-position")).to_have_text("1 of 60")
        page.locator(".jp-DirListing-item", has_text="explore.ipynb").dblclick()
        cross_tab_is(4, 8, 16, 32)
        expect(position).to_have_text("1 of 60")

        click_mark(cell("def moved_by").locator(".bars .point path"))
        expect(notebook.locator(".eks-narrowed")).to_contain_text(f"tags: {ODD_TAG} and movement: regressed")
        cross_tab_is(4, 8)
        expect(own_rows).to_have_text(["0 c0 regressed"])
        click_mark(cell("def cross_tab").locator(".heatmap-label").first)
        expect(notebook.locator(".eks-item .eks-name")).to_have_text(["c0", "c15", "c30", "c45"])
        expect(cell('"causes"').get_by_role("button", name="Show 4 cases").first).to_be_visible()

        stepper.get_by_label("Decision", exact=True).select_option("grader-wrong")
        stepper.get_by_label("Your name").fill("Reviewer")
        stepper.get_by_label("Note", exact=True).fill("The answer is right")
        stepper.get_by_role("button", name="Record").click()
        cross_tab_is(3, 1)
        expect(own_rows).not_to_contain_text(["regressed"])
        expect(cell('"status"')).to_contain_text("60 cases: 11 regressed")

        stepper.get_by_role("button", name="Show all cases").click()
        cross_tab_is(3, 8, 17, 32)
        expect(notebook.locator(".ekl-caption button")).to_have_count(0)
        stepper.get_by_label("Risk", exact=True).select_option("low")
        cross_tab_is(8, 32)
        cell("def cross_tab").get_by_role("button", name="Show all cases").click()
        expect(position).to_contain_text("of 60")

        select_lowest_marks(page, cell("def both_sides").locator(".js-plotly-plot"))
        expect(position).to_have_text("1 of 11")
        stepper.get_by_role("button", name="Show all cases").click()
        cell('"causes"').get_by_role("button", name="Show 11 cases").first.click()
        cross_tab_is(3, 8)
        expect(other_tab.locator(".eks-position")).to_contain_text("of 60")
        expect(other_tab.locator(".eks-narrowed")).to_be_empty()

        # One edit answers whose cases regressed, and whether they also got slower.
        stepper.get_by_role("button", name="Show all cases").click()
        cell("def slower_by").locator(".cm-line").first.click()
        page.keyboard.press("End")
        for _ in 'tags"):':
            page.keyboard.press("Backspace")
        page.keyboard.insert_text('owner"):')
        page.keyboard.press("Control+Enter")
        answer = ["Billing 40 8 40 0.0 300.0", "Search 20 3 20 0.0 300.0"]
        expect(cell("def slower_by").locator("tbody tr")).to_have_text(answer)

        # A cell that fails by itself leaves nothing of the run on the screen.
        cell("open_run(globals())").locator(".cm-line").first.click()
        page.keyboard.press("Home")
        page.keyboard.insert_text("stored_run = 'misspelt'\n")
        page.keyboard.press("Control+Enter")
        expect(notebook.locator(".eks-app, .ekl")).to_have_count(0)


def test_the_page_keeps_every_output_and_its_marks_lead_to_cases(run, project, page):
    done = command("page", "explore", "--out", "page.html")
    assert done.returncode == 0, done.stderr
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((project / "page.html").as_uri())
    expect(page.locator("main")).to_contain_text(f'12 of 12 regressions have the tag "{ODD_TAG}"')
    expect(page.locator(".xtick", has_text="my bar")).to_be_visible()
    expect(page.locator("table", has_text="case_id").first).to_contain_text("c1")
    expect(page.locator(".xtitle", has_text="mean change in pass_rate")).to_be_visible()
    expect(page.locator("main")).to_contain_text("set find_culprits = True")
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    click_mark(page.locator(".heatmap-label").first)
    expect(page.locator(".eks-narrowed")).to_contain_text("movement: regressed and risk: high")
    expect(page.locator(".eks-position")).to_have_text("1 of 4")
    assert (page.errors, page.network) == ([], [])
