"""The finding of `evalkit blame` on the release page."""

from playwright.sync_api import expect
from support import case, command, completion, write_parameters

LINE = "Be <b>brief</b>."


def test_the_finding_leads_the_page_and_marks_the_line(page, project, server):
    server.reply = lambda request: completion("no" if LINE in str(request["body"]) else "ok")
    file = write_parameters(
        cases=[case("a", "high")],
        baseline=server.side("m", system_prompt="Help.\nCite it."),
        candidate=server.side("m", system_prompt=f"Help.\n{LINE}\nCite it.\nSign off."),
    )
    assert command("run", file, "--out", "run").returncode == 1
    assert command("blame", file, "--out", "run").returncode == 0

    page.goto((project / "run/report.html").as_uri())
    finding = page.locator(".ek-culprits")
    expect(finding).to_be_in_viewport(ratio=1)
    expect(finding).to_contain_text(f'Adding "{LINE}" to the system prompt broke the regressed case')
    expect(finding.locator(".ek-added")).to_have_text([f"+ {LINE}culprit", "+ Sign off."])
    finding.get_by_role("button").click()
    expect(page.locator(".eks-position")).to_be_in_viewport()
    assert (page.errors, page.network) == ([], [])
