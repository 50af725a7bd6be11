"""The page of a user's own notebook, which papermill has executed."""

import re

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect
from support import command

from evalkit.cli import main

# Notes whether plotly was there when the text was, and how many marks were drawn when the page had loaded.
WATCH = """
addEventListener("DOMContentLoaded", () => (window.plotlyCameFirst = "Plotly" in window));
addEventListener("load", () => (window.marksAtLoad = document.querySelectorAll(".point").length));
"""


def test_its_text_comes_first_its_chart_is_ready_to_print_and_its_table_scrolls_by_itself(page, project):
    cells = [
        new_markdown_cell("# Whose cases got slower?"),
        new_code_cell("import pandas as pd, plotly.graph_objects as go"),
        new_code_cell(
            "pd.DataFrame({'note': ['a long note ' * 4] * 50} | {f'ms {n}': n / 3 for n in range(12)})"
        ),
        new_code_cell("go.Figure(go.Bar(x=['a', 'b', 'c'], y=[1, 2, 3]))"),
    ]
    nbformat.write(new_notebook(cells=cells), "own.ipynb")
    command("own.ipynb", "done.ipynb", "-k", "python3", "-l", "python", program="papermill")
    assert main(["page", "done.ipynb", "--out", "own.html"]) == 0
    assert (project / "own.html").stat().st_size < 2_200_000

    page.set_viewport_size({"width": 390, "height": 800})
    page.add_init_script(WATCH)
    page.goto((project / "own.html").as_uri())
    expect(page).to_have_title(re.compile("^Whose cases got slower"))
    assert page.evaluate("[plotlyCameFirst, marksAtLoad, document.documentElement.scrollWidth]") == [
        False,
        3,
        390,
    ]
    expect(page.locator("td", has_text="0.333333").first).to_have_css("text-align", "right")
    page.locator(".frame").focus()
    page.keyboard.press("ArrowRight")
    page.wait_for_function("document.querySelector('.frame').scrollLeft > 0")
    assert "DataFrame" not in page.locator("main").inner_text()
    assert (page.errors, page.network) == ([], [])
