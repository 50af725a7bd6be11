import scripted_judge
from page_layout import unfold
from playwright.sync_api import expect
from support import case, command, write_parameters


def test_the_page_shows_each_claim_its_verdict_and_its_passage(project, server, page):
    server.reply = scripted_judge.reply
    contexts = [
        {"id": "rain", "text": "Rain falls."},
        {"id": "ice", "text": "Ice floats. It is <b>cold</b>."},
    ]
    sides = (
        {"a": {"text": text, "contexts": contexts}} for text in ("Ice floats.", "Ice floats. Ice is wrong.")
    )
    cases = [
        case("a", "high", expectations={"requiredFacts": ["ice"], "reference": "Ice floats. Steam rises."})
    ]
    metrics = ["faithfulness", "context_recall", "factual_correctness", {"name": "tone", "rubric": "polite"}]
    file = write_parameters(**scripted_judge.release(server, *sides, cases, metrics=metrics))

    assert command("run", file, "--out", "run").returncode == 3
    page.goto((project / "run/report.html").as_uri())

    claims = page.locator("table.eks-claims").first
    expect(claims.locator("td", has_text="Ice is wrong")).to_contain_text(
        "✗ in no passage ✗ not in the reference"
    )
    claims.get_by_text("Read passage 2 (ice)").first.click()
    expect(claims.get_by_text("It is <b>cold</b>.").first).to_be_visible()
    expect(page.get_by_text("The judge prefers the baseline, and sees a regression")).to_be_visible()
    for heading in ("Which tests does this change need?", "Where do failures start?", "can it be trusted?"):
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    unfold(page)
    expect(page.get_by_role("row", name="Position: picks")).to_contain_text("1 of 2")
    assert page.errors == page.network == []
