"""`evalkit lab NOTEBOOK`: which notebook opens, on what, and where edits go."""

import json
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import nbformat
import pytest
from playwright.sync_api import expect
from support import REPOSITORY, case, command, recorded, write_parameters

import evalkit


@pytest.fixture
def run(project):
    sides = {"baseline": recorded({"a": "PP"}), "candidate": recorded({"a": "FF"})}
    return evalkit.evaluate(cases=[case("a", "high")], **sides, out="outputs/pr")


def api(address, path, method="GET", body=None):
    parts = urlsplit(address)
    data = body and json.dumps(body).encode()
    with urlopen(Request(f"http://{parts.netloc}/api/{path}?{parts.query}", data, method=method)) as reply:
        return json.loads(reply.read() or "null")


def test_a_reload_while_presenting_ends_the_old_kernel(page, lab, run):
    def kernels():
        return {kernel["id"] for kernel in api(address, "kernels")}

    with lab("--present") as address:
        page.goto(address)
        expect(page.locator(".eks-case-id")).to_have_text("a")
        (first,) = kernels()
        page.reload()
        expect(page.locator(".eks-case-id")).to_have_text("a")
        deadline = time.monotonic() + 60
        while first in kernels() and time.monotonic() < deadline:
            page.wait_for_timeout(100)
        assert len(kernels()) == 1
        assert first not in kernels()


def test_with_keep_an_edit_is_saved_in_the_project_without_the_run(lab, run):
    with lab("release", "outputs/pr", "--keep") as address:
        model = api(address, "contents/release.ipynb")
        assert "BLOCK" in json.dumps(model)
        model["content"]["cells"].append(nbformat.v4.new_code_cell("run.results"))
        api(address, "contents/release.ipynb", "PUT", model)

    kept, bundled = (nbformat.read(f"{top}/notebooks/release.ipynb", 4).cells for top in (".", REPOSITORY))
    sources = [cell.source for cell in bundled]
    assert [cell.source for cell in kept] == [*sources[:-1], "run.results", sources[-1]]
    assert not any(cell.get("outputs") for cell in kept)


def test_where_there_is_no_run_it_opens_the_notebook_and_calls_no_model(lab, project, server):
    write_parameters(cases=[case("a")], baseline=server.side("old"), candidate=server.side("new"))
    with lab("noise") as address:
        cells = api(address, "contents/noise.ipynb")["content"]["cells"]
    assert "has not been run" in cells[0]["source"]
    assert not any(cell.get("outputs") for cell in cells)
    assert server.requests == []
    assert "there is no run for release.ipynb to present" in command("lab", "--present").stderr


def test_a_name_is_a_run_folder_or_a_notebook(run):
    from evalkit.cli.lab import name_and_folder

    Path("notebooks").mkdir()
    Path("notebooks/mine.ipynb").touch()
    Path("history").mkdir()
    run.path.rename("shadow")
    assert name_and_folder("shadow", None) == (None, "shadow")
    assert name_and_folder("shadow", "shadow") == ("shadow", "shadow")
    assert name_and_folder("history", None) == ("history", None)
    assert name_and_folder("notebooks/mine.ipynb", None) == ("mine", None)
    with pytest.raises(evalkit.InputError, match="did you mean 'explore'"):
        name_and_folder("explor", None)
