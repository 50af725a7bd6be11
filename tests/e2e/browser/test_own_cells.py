"""A user's own cells on the published page."""

from own_cells import DISPLAYS, add_cells
from playwright.sync_api import expect
from support import case, command, recorded, write_parameters


def test_a_users_figures_and_images_are_drawn_and_nothing_is_fetched(project, page, server):
    add_cells(*DISPLAYS, f'HTML(\'<img id="remote" src="{server.url}/a.png">\')')
    sides = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}
    command("run", write_parameters(cases=[case("a", "high")], **sides), "--out", "out")
    page.goto((project / "out/report.html").as_uri())
    expect(page.locator(".xtick", has_text="my bar")).to_be_visible()
    expect(page.locator(".gtitle", has_text="my title")).to_be_visible()
    widths = page.locator(".cell > img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert widths == [1, 9, 0]
    assert server.requests == []
    assert [error for error in page.errors if "Content Security Policy" not in error] == []
