"""`evalkit lab`, and the live stepper in JupyterLab and in Voila."""

import json
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import nbformat
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from support import REPOSITORY, case, command, commit_all, completion, data_of, verdict_in

import evalkit


@pytest.fixture
def run(project, server):
    """A blocked run of two live systems, in which the cases `first` and `second` regressed."""

    def reply(request):
        is_wrong = request["body"]["model"] == "new" and "held" not in str(request["body"]["messages"])
        return completion("It costs $5 or $6" if is_wrong else "ok")

    server.reply = reply
    (project / "README.md").write_text("A project")
    commit_all()
    cases = [case("first", "high"), case("second", "high"), case("held")]
    parameters = {"cases": cases, "baseline": server.side("old"), "candidate": server.side("new")}
    # Otherwise re-runs stop at the first confirmed regression, and whichever won that race is listed first.
    run = evalkit.evaluate(parameters | {"confirm": "all"}, out="outputs/pr")
    assert [result.case_id for result in data_of(run).worst_first] == ["first", "second", "held"]
    server.requests.clear()
    return run


def api(address, path, method="GET", body=None):
    parts = urlsplit(address)
    data = body and json.dumps(body).encode()
    with urlopen(Request(f"http://{parts.netloc}/api/{path}?{parts.query}", data, method=method)) as reply:
        return json.loads(reply.read() or "null")


def write_notebook(path, *sources, tags=("parameters",)):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = list(tags)
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)


def record(page, decision, scope="case"):
    page.get_by_label("Decide on").select_option(scope)
    page.get_by_label("Decision", exact=True).select_option(decision)
    page.get_by_label("Your name").fill("Reviewer")
    page.get_by_label("Note", exact=True).press_sequentially("just ok, x")
    page.get_by_role("button", name="Record").click()


def outside_requests(page):
    return [url for url in page.network if urlsplit(url).hostname != "127.0.0.1"]


def test_decisions_in_jupyterlab_change_the_verdict(page, lab, run, project, server):
    files = {path.name for path in run.path.iterdir()}
    verdict, sign_off = page.locator(".eks-verdict"), page.locator(".eks-sign-off")
    with lab() as address:
        page.goto(f"{address}#case=second")
        expect(page.locator(".eks-case-id")).to_have_text("second")
        expect(page.locator(".eks-case-id")).to_be_in_viewport()
        expect(page.locator(".eks-candidate .eks-text")).to_have_text("It costs $5 or $6")
        expect(verdict).to_contain_text("block")
        # To JupyterLab these keys mean "cut this cell" and "go to the cell above".
        page.locator(".eks-evidence").click()
        page.keyboard.type("xk")
        expect(page.locator(".eks-case-id")).to_have_text("first")

        colleague = ["--case", "second", "--as", "accepted", "--by", "Colleague", "--note", "Known"]
        assert command("decide", run.path, *colleague).returncode == 1
        expect(sign_off).to_contain_text("Colleague")
        record(page, "accepted")
        expect(verdict.locator(".eks-status")).to_have_text("pass")
        expect(page.locator(".eks-outcome")).to_contain_text("evalkit report outputs/pr")
        assert verdict_in(run.path)["status"] == "pass"

        session = next(one for one in api(address, "sessions") if one["path"] == "release.ipynb")
        api(address, f"kernels/{session['kernel']['id']}/restart", "POST")
        expect(verdict).to_contain_text("Python is not answering")
        expect(page.get_by_role("button", name="Record")).to_be_disabled()

        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        expect(verdict).to_contain_text("Live")
        line = ["accepted (waived)", "first", "Reviewer", "UTC", run.manifest.git_commit[:10], "just ok, x"]
        expect(sign_off.locator("tbody tr").first.locator("td")).to_contain_text(line)
        expect(page.get_by_text("Jupyter news")).to_have_count(0)

    assert outside_requests(page) == []
    assert server.requests == []
    assert {path.name for path in run.path.iterdir()} == files | {"decisions.jsonl"}
    assert list((project / "scratch").glob("evalkit-*")) == []


def test_presenting_hides_code_and_runs_nothing_from_the_run_folder(page, lab, run, project):
    marker = project / "it-ran"
    touch = f"open({str(marker)!r}, 'w').close()"
    (run.path / "parameters").mkdir()
    write_notebook(run.path / "notebooks/release.ipynb", "stored_run = None", touch)
    for module in ("voila.py", "msgspec.py"):
        (run.path / module).write_text(touch)

    with lab(".", "--present", cwd=run.path) as address:
        page.goto(address)
        expect(page.locator(".eks-case-id")).to_have_text("first")
        expect(page.locator("body")).not_to_contain_text("release_run")

        # The folder comes to hold other outputs than those on the screen.
        data_of(run).folder.write_verdict(
            run.verdict, [replace(r, candidate_output_hash="0") for r in data_of(run).case_results]
        )
        record(page, "accepted")
        expect(page.locator(".eks-outcome")).to_contain_text(
            "Not recorded: first: was decided on other outputs"
        )
        expect(page.locator(".eks-sign-off")).to_contain_text("No decision has been recorded")
        data_of(run).folder.write_verdict(run.verdict, data_of(run).case_results)

        record(page, "accepted", scope="gate high_risk_regressions")
        expect(page.locator(".eks-verdict .eks-status")).to_have_text("pass")
        page.get_by_label("Search").fill("COSTS")
        expect(page.locator(".eks-position")).to_have_text("1 of 2")
        record(page, "read", scope="set")
        expect(page.locator(".eks-sign-off")).to_contain_text("first, second")

    assert outside_requests(page) == []
    assert not marker.exists()
    assert verdict_in(run.path)["status"] == "pass"


def test_charts_and_causes_follow_filters_and_decisions_while_presenting(page, lab, run):
    by_risk = page.locator(".ekl", has_text="Share of the cases at that risk")
    with lab("outputs/pr", "--present") as address:
        page.goto(address)
        expect(by_risk).to_contain_text("0 of 1 regressed")
        by_risk.locator(".bars .point path").first.click(force=True)
        expect(page.locator(".eks-position")).to_have_text("1 of 2")
        expect(by_risk).to_contain_text("Only 2 cases: high risk: regressed")
        expect(by_risk).not_to_contain_text("0 of 1 regressed")
        record(page, "grader-wrong", scope="set")
        expect(by_risk).to_contain_text("0 of 2 regressed")
        expect(page.locator(".ek-banner")).to_contain_text("people's grades for 2 cases")
        expect(page.locator(".eks-position")).to_be_in_viewport()
        by_risk.get_by_role("button", name="Show all cases").click()
        expect(page.locator(".eks-position")).to_contain_text("of 3")
        expect(by_risk).to_contain_text("0 of 1 regressed")


def test_after_a_misspelt_candidate_no_cell_shows_the_last_run(page, lab, run, project):
    run.decide(
        *(evalkit.Decision("accepted", by="QA", note="Agreed", case_id=i) for i in ("first", "second"))
    )
    notebook = nbformat.read(REPOSITORY / "notebooks/release.ipynb", as_version=4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("# My settings"))
    (project / "notebooks").mkdir()
    nbformat.write(notebook, project / "notebooks/release.ipynb")
    outputs = page.locator(".jp-OutputArea-output")
    page.set_viewport_size({"width": 1366, "height": 6000})
    with lab() as address:
        page.goto(address)
        expect(page.locator(".eks-verdict .eks-status")).to_have_text("pass")
        page.locator(".cm-line", has_text="# My settings").click()
        page.keyboard.press("End")
        page.keyboard.insert_text("\nstored_run, candidate = None, {'python': 'aplication:answer'}")
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        expect(outputs.first).to_contain_text("cases: is missing")
        # Jupyter may still run some of the later cells, and then they find no run.
        expect(outputs.filter(has_not_text=re.compile("is missing|is not defined"))).to_have_count(0)

        # Nor does a later cell that is run by itself.
        page.locator(".cm-line", has_text=re.compile("^stepper$")).click()
        page.keyboard.press("Control+Enter")
        expect(outputs.filter(has_text="'stepper' is not defined")).to_have_count(1)


def test_the_projects_notebook_is_run_and_trusted_and_edits_are_kept(lab, run, project):
    for name in ("release", "explore"):
        write_notebook(
            project / f"notebooks/{name}.ipynb", "stored_run = None", "print(os.getcwd(), stored_run)"
        )
    original = (project / "notebooks/release.ipynb").read_text()
    with lab("outputs/pr") as address:
        model = api(address, "contents/release.ipynb")
        cell = model["content"]["cells"][1]
        assert cell["outputs"][0]["text"] == f"{project} {run.path}\n"
        assert cell["metadata"]["trusted"]
        cell["source"] = "my own work"
        api(address, "contents/release.ipynb", "PUT", model)

    [kept] = (project / "scratch").glob("evalkit-*/release.ipynb")
    assert "my own work" in kept.read_text()
    assert (project / "notebooks/release.ipynb").read_text() == original


def test_says_what_stands_in_the_way(run, project):
    def refusal(*arguments, cwd=None):
        done = command("lab", "--no-browser", *arguments, cwd=cwd)
        assert done.returncode == 2
        return done.stderr

    Path("empty").mkdir()
    assert "is not a run folder" in refusal("empty")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is not free" in refusal("--port", taken.getsockname()[1])
    write_notebook(project / "notebooks/release.ipynb", "cases = None")
    assert "has `stored_run`" in refusal()
