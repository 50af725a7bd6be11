"""Blind review on the offline page, and live in JupyterLab."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect
from review_runs import GIVEAWAYS, pick, reviewable_run, vote
from support import command, verdict_in

HOSTILE = "ok, pear <!--<script>alert(1)</script> $5 or $6"


def start(page, name):
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator(".eks-position")).to_be_visible()


def letter_of(page, word):
    return pick(page.locator(".eks-answer .eks-text").all_inner_texts(), word)


def prefer(page, word):
    page.get_by_role("button", name=f"{letter_of(page, word)} is better").click()


def test_an_expert_answers_on_the_page_and_the_answers_are_imported(page, project):
    run = reviewable_run(3, new=[HOSTILE] * 3, gates={"min_reviewed_cases": 3})
    assert command("review", run.path, "--page", "review.html").returncode == 0
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((project / "review.html").as_uri())
    start(page, "Zoë")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.get_by_text(HOSTILE)).to_be_visible()
    expect(page.locator(".eks-passage .eks-text")).to_have_text(["A passage on apples", "A passage on pears"])
    page.get_by_label("Note").press_sequentially('=a "bad", x')
    page.get_by_role("button", name=f"{letter_of(page, 'pear')} is better").dblclick()
    expect(page.get_by_role("status")).to_contain_text("1 of 3 answered")

    page.reload()
    start(page, "another")
    expect(page.get_by_role("status")).to_contain_text("0 of 3 answered")
    page.get_by_role("button", name="Not another?").click()
    start(page, "zoë")
    expect(page.locator(".eks-position")).to_have_text("2 of 3")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("[aria-pressed=true]")).to_contain_text(f"{letter_of(page, 'pear')} is better")
    prefer(page, "apple")
    page.keyboard.press(letter_of(page, "apple").lower())
    page.keyboard.press("e")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download my answers").click()
    download.value.save_as(project / download.value.suggested_filename)

    assert command("review", run.path, "--import", "answers-zoë.csv").returncode == 1
    said = [("baseline", '=a "bad", x'), ("baseline", ""), ("tie", "")]
    assert [(one.winner, one.note) for one in run.votes] == said
    assert page.errors == page.network == []


def test_a_reviewer_votes_in_jupyterlab_and_is_sent_no_side(page, lab, project):
    run = reviewable_run(3, gates={"min_reviewed_cases": 3})
    vote(run, "colleague", ["apple"])
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(str(frame))))
    status = page.locator(".ekr").get_by_role("status")
    with lab("--review") as address:
        page.goto(address)
        start(page, "one")
        prefer(page, "pear")
        expect(status).to_contain_text("1 of 3 answered. Saved")

        page.reload()
        start(page, "one")
        expect(page.locator(".eks-position")).to_have_text("2 of 3")

        # A vote that cannot be stored is taken back.
        (run.path / "verdict.json").rename(project / "verdict.json")
        prefer(page, "pear")
        expect(page.locator(".eks-problem")).to_contain_text("Case 2 was not saved")
        expect(status).to_contain_text("1 of 3 answered")
        (project / "verdict.json").rename(run.path / "verdict.json")

        # To JupyterLab this key means "cut this cell".
        page.keyboard.press("x")
        prefer(page, "pear")
        expect(status).to_contain_text("3 of 3 answered. All are saved")
        assert verdict_in(run.path)["status"] == "pass"
        received = "".join(frames)
        assert "ok, pear 2" in received
        # JupyterLab's own widgets use the word `baseline` for alignment, and ids can hold any digits.
        assert [word for word in GIVEAWAYS[1:-2] if re.search(rf"\b{word}", received)] == []

        page.locator("#jp-MainMenu").get_by_text("Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run Selected Cell and All Below", exact=True).click()
        expect(page.get_by_text("Everyone, each case once")).to_be_attached()

    assert sorted(one.winner for one in run.votes if one.by == "one") == [
        "both_fail",
        "candidate",
        "candidate",
    ]
    assert [url for url in page.network if urlsplit(url).hostname != "127.0.0.1"] == []


def test_two_tabs_and_a_reload_lose_no_answer_or_note(page, project):
    run = reviewable_run(4)
    assert command("review", run.path, "--page", "review.html").returncode == 0
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto((project / "review.html").as_uri())
        start(tab, "one")
    prefer(page, "pear")
    expect(other.get_by_role("status")).to_contain_text("1 of 4 answered")
    other.get_by_title("Case 3").click()
    prefer(other, "pear")
    prefer(other, "pear")
    expect(page.get_by_role("status")).to_contain_text("3 of 4 answered")

    page.get_by_label("Note").press_sequentially("Before choos")
    page.reload()
    start(page, "one")
    expect(page.get_by_label("Note")).to_have_value("Before choos")
    prefer(page, "pear")
    page.get_by_title("Case 1").click()
    page.get_by_label("Note").press_sequentially("After choos")
    page.reload()
    expect(other.get_by_role("status")).to_contain_text("4 of 4 answered")
    with other.expect_download() as download:
        other.get_by_role("button", name="Download my answers").click()
    download.value.save_as("answers.csv")

    assert command("review", run.path, "--import", "answers.csv").returncode == 0
    assert sorted(one.note for one in run.votes) == ["", "", "After choos", "Before choos"]
    assert page.errors == []


def test_whoever_has_seen_the_sides_votes_no_more_even_in_a_new_kernel(page, lab, project):
    run = reviewable_run(1)

    def run_cells(item):
        page.locator("#jp-MainMenu").get_by_text("Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def try_to_change_the_vote():
        start(page, "One")
        prefer(page, "apple")
        expect(page.locator(".eks-problem")).to_contain_text("would not be blind")

    with lab("--review") as address:
        page.goto(address)
        start(page, "one")
        prefer(page, "pear")
        expect(page.locator(".ekr").get_by_role("status")).to_contain_text("All are saved")
        run_cells("Run Selected Cell and All Below")
        expect(page.get_by_text("Everyone, each case once")).to_be_attached()
        run_cells("Run All Cells")
        expect(page.get_by_text("Everyone, each case once")).to_have_count(0)
        try_to_change_the_vote()

        run_cells("Restart Kernel and Run All Cells…")
        page.get_by_role("button", name="Confirm Kernel Restart").click()
        expect(page.locator(".eks-problem")).not_to_contain_text("blind")
        try_to_change_the_vote()
    assert [one.winner for one in run.votes] == ["candidate"]
