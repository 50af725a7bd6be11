from playwright.sync_api import expect
from support import case, command, write_parameters


def test_the_page_names_the_signal_in_the_verdict_the_worst_case_and_the_stepper(project, page):
    cases = [case(f"c{n:02}") for n in range(30)]
    whole = [{"caseId": row["id"], "text": "That is ok."} for row in cases]
    looping = [row | {"text": "That is <b>ok</b>. " * 20} for row in whole[10:]]
    sides = {"baseline": {"recorded": whole}, "candidate": {"recorded": whole[:10] + looping}}

    assert command("run", write_parameters(cases=cases, **sides), "--out", "run").returncode == 1
    page.goto((project / "run/report.html").as_uri())

    expect(page.get_by_text("more answers repeat themselves in a loop: 0 → 20").first).to_be_visible()
    expect(page.locator(".ek-worst")).to_contain_text("That is <b>ok</b>. That is <b>ok</b>.")
    health = page.locator("details.eks-section", has_text="baseline no fault, candidate looping")
    expect(health).to_contain_text("<b>ok</b>")
    expect(page.get_by_label("Failed check")).to_contain_text("health:looping (20)")
    assert page.errors == page.network == []
