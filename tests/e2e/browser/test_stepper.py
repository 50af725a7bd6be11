"""The stepper on the offline page."""

import json
import random
import re

import pytest
from playwright.sync_api import expect
from rapidfuzz.distance import LCSseq
from stepper_page import draft, evaluate, expect_case, one_case, show
from support import case, command, data_of, recorded, verdict_in

import evalkit
from evalkit.report.stepper import Stepper, assets, fallback

AWKWARD = 'a<b </script><!--<script> <img src=x onerror="document.title=1"> $5 or $6 &amp;'


@pytest.fixture(autouse=True)
def stays_quiet(page, project):
    yield
    assert (page.errors, page.network) == ([], [])


@pytest.fixture
def run(project):
    cases = [
        case("held", tags=["billing"]),
        case("mended"),
        case("minor", "low", "Where is the Jack socket?", {"forbiddenClaims": ["wrong"]}, tags=["billing"]),
        case("grave #1&2", "high"),
    ]
    baseline = recorded({"held": "P", "mended": "F", "minor": "P", "grave #1&2": "P"})
    return evaluate(cases, baseline, recorded({"held": "P", "mended": "P", "minor": "F", "grave #1&2": "F"}))


def test_steps_worst_first_by_button_and_key_and_filters(page, run):
    show(page, run)
    expect_case(page, "grave #1&2", "1 of 4")
    expect(page.locator(".eks-evidence")).to_contain_text("baseline 1 of 1, candidate 0 of 1. Not confirmed")
    page.keyboard.press("ArrowRight")
    expect_case(page, "minor", "2 of 4")
    page.get_by_role("button", name="Next").click()
    expect_case(page, "mended", "3 of 4")
    page.keyboard.press("k")
    page.get_by_label("Note").press_sequentially("jjj")
    expect_case(page, "minor", "2 of 4")

    for label, value, first, position in [
        ("Movement", "fixed", "mended", "1 of 1"),
        ("Risk", "medium", "mended", "1 of 2"),
        ("Tag", "billing", "minor", "1 of 2"),
        ("Failed check", "forbidden claim", "minor", "1 of 1"),
    ]:
        page.get_by_label(label, exact=True).select_option(value)
        expect_case(page, first, position)
        page.get_by_label(label, exact=True).select_option("")
    page.get_by_label("Search").fill("jACK")
    expect_case(page, "minor", "1 of 1")
    page.get_by_label("Risk", exact=True).select_option("high")
    expect(page.get_by_role("button", name="Add draft")).to_be_disabled()
    page.get_by_role("button", name="Clear them").click()
    expect_case(page, "grave #1&2", "1 of 4")


def test_links_events_and_python_lead_to_cases(page, run):
    show(page, run)
    link = page.get_by_role("link", name="Link").get_attribute("href")
    show(page, run, fragment="#case=held")
    expect_case(page, "held", "4 of 4")

    narrow = "detail => document.dispatchEvent(new CustomEvent('evalkit:narrow', {detail}))"
    page.evaluate(narrow, {"runId": run.manifest.run_id, "caseIds": ["held", "minor"], "label": "Billing"})
    page.evaluate(narrow, {"runId": "another run", "caseIds": ["mended"], "label": "Other"})
    expect_case(page, "minor", "1 of 2")
    expect(page.locator(".eks-narrowed")).to_contain_text("Billing")
    page.goto(link)
    expect_case(page, "grave #1&2", "1 of 4")

    stepper = Stepper(run)
    stepper.narrow(["mended"], "Fixes")
    show(page, run, stepper)
    expect_case(page, "mended", "1 of 1")
    expect(page.locator(".eks-left-out")).to_contain_text("Only: Fixes")


def test_marks_a_phrase_only_where_it_is_whole(page):
    baseline, candidate = {"text": "A 30-day issue, not 130 days."}, {"text": "A month, or get sued."}
    expectations = {"requiredFacts": [["30 days", "a month"]], "forbiddenClaims": ["sue"]}
    show(page, one_case(baseline, candidate, expectations=expectations))

    def marked(selector):
        return "".join(page.locator(selector).all_inner_texts())

    assert (marked(".eks-baseline .eks-required"), marked(".eks-baseline .eks-forbidden")) == ("30-day", "")
    assert (marked(".eks-candidate .eks-required"), marked(".eks-candidate .eks-forbidden")) == (
        "A month",
        "sue",
    )


def test_compares_words_checks_tools_passages_and_measures(page):
    baseline = {
        "text": "Refunds take 30 Days by card.",
        "toolCalls": [{"name": "look_up", "input": {"id": 1}}, {"name": "refund", "input": {"sum": 5}}],
        "contexts": [{"id": "terms", "text": "Within 30 days."}, {"id": "cards", "text": "Any card."}],
        "latencyMs": 800,
        "cost": 0.25,
    }
    candidate = {
        "text": "Refunds are (always) paid by card.",
        "toolCalls": [{"name": "refund", "input": {"sum": 50}}],
        "contexts": [{"id": "cards", "text": "Any card."}],
        "latencyMs": 900,
    }
    expectations = {"requiredFacts": ["30 days"], "forbiddenClaims": ["(always) paid"]}
    show(page, one_case(baseline, candidate, expectations=expectations))

    expect(page.locator(".eks-baseline .eks-text")).to_have_text(baseline["text"])
    assert "".join(page.locator(".eks-baseline .eks-removed").all_inner_texts()) == "take 30 Days"
    assert "".join(page.locator(".eks-candidate .eks-added").all_inner_texts()) == "are (always) paid"
    expect(page.locator(".eks-baseline .eks-required")).to_have_text("30 Days")
    expect(page.locator(".eks-candidate .eks-forbidden")).to_have_text("(always) paid")
    expect(page.locator(".eks-checks tbody tr").first).to_contain_text("failed: the answer lacks it")
    expect(page.locator(".eks-tools td")).to_contain_text(["look_up", "not called", "refund", "refund"])
    expect(page.locator(".eks-tools .eks-added")).to_have_text("50")
    expect(page.locator(".eks-passages td")).to_contain_text(["terms lost", "", "2. cards", "1. cards"])
    means = ["latency", "800 ms", "900 ms", "+100 ms", "cost", "$0.25 a case", "unknown", "unknown"]
    expect(page.locator(".eks-means td")).to_have_text(means)


def test_opens_on_a_pass_against_a_failure_and_reaches_every_trial(page):
    sides = recorded({"a": "F" + "P" * 79}), recorded({"a": "PP" + "F" * 78})
    show(page, evaluate([case("a", "high")], *sides, repeats=80))
    expect(page.locator(".eks-facts")).to_contain_text(["trial 2 of 80 passed", "trial 3 of 80 failed"])
    expect(page.locator(".eks-evidence")).to_contain_text("Confirmed")
    expect(page.locator(".eks-trial:enabled")).to_have_count(160)
    page.locator(".eks-candidate").get_by_label("Trial 1 passed").click()
    expect(page.locator(".eks-candidate .eks-text")).to_have_text("ok")


def test_text_stays_text_on_screen_and_on_paper(page):
    calls, passages = [{"name": AWKWARD, "input": AWKWARD}], [{"id": AWKWARD, "text": AWKWARD}]
    wrong = {"caseId": AWKWARD, "text": AWKWARD, "toolCalls": calls, "contexts": passages}
    run = evaluate([case(AWKWARD, "high", AWKWARD, tags=[AWKWARD])], recorded({AWKWARD: "P"}), [wrong])
    run.decide({"case_id": AWKWARD, "decision": "read", "by": AWKWARD, "note": AWKWARD})
    show(page, run)
    for part in ("case-id", "conversation", "candidate", "tools", "passages", "sign-off"):
        expect(page.locator(f".eks-{part}")).to_contain_text(AWKWARD)
    expect(page.locator(".eks img")).to_have_count(0)

    expect(page.locator(".eks-plain")).to_be_hidden()
    page.emulate_media(media="print")
    expect(page.locator(".eks-app")).to_be_hidden()
    expect(page.locator(".eks-plain td").nth(3)).to_be_visible()
    expect(page.locator(".eks-plain td").nth(3)).to_have_text(AWKWARD)


def test_drafts_survive_a_reload_and_the_command_applies_them(page, run):
    show(page, run)
    draft(page, "grader-wrong", note="It says the same in other words")
    page.get_by_label("Movement", exact=True).select_option("regressed")
    draft(page, "read", scope="set")
    draft(page, "accepted", scope="gate high_risk_regressions")
    page.get_by_role("button", name="Discard").last.click()
    page.reload()
    expect(page.locator(".eks-drafts")).to_contain_text("3 draft decisions, not yet applied")
    expect(page.locator(".eks-verdict .eks-status")).to_have_text("block")
    expect(page.locator(".eks-sign-off")).to_contain_text("No decision has been recorded")

    with page.expect_download() as download:
        page.get_by_role("button", name="Download drafts").click()
    download.value.save_as("drafts.jsonl")
    assert command("decide", "run", "--from", "drafts.jsonl").returncode == 0
    assert verdict_in("run")["status"] == "pass"

    show(page, evalkit.load_run("run"))
    expect(page.locator(".eks-sign-off")).to_contain_text("grader wrong: the candidate passes")
    expect(page.locator(".eks-drafts")).to_have_count(0)


def test_a_gate_is_drafted_without_storage_and_tied_to_its_run(page, run):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    show(page, run)
    draft(page, "accepted", scope="gate high_risk_regressions")
    expect(page.locator(".eks-drafts")).to_contain_text("will not keep drafts")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download drafts").click()
    decision = json.loads(download.value.path().read_text())

    other = {
        "cases": [case("b", "high")],
        "baseline": recorded({"b": "P"}),
        "candidate": recorded({"b": "F"}),
    }
    with pytest.raises(evalkit.InputError, match="other outputs"):
        evalkit.evaluate(other, out="other").decide(decision)
    run.decide(decision)
    assert run.verdict.status == "pass"


def test_shows_an_invalid_and_an_unfinished_run(page):
    run = evaluate([case("a"), case("b")], recorded({"a": "P", "b": "P"}), recorded({"a": "P", "b": "E"}))
    show(page, run)
    expect(page.locator(".eks-candidate")).to_contain_text("it broke")
    expect(page.locator(".eks-case")).to_contain_text("cannot be compared")

    data_of(run).folder.withdraw_verdict()
    show(page, evalkit.load_run("run"))
    expect(page.locator(".eks-app")).to_contain_text("no cases to step through")
    expect(page.locator(".eks-gates")).to_contain_text("has no verdict")


def test_a_large_run_keeps_its_regressions_and_says_what_it_left_out(page, monkeypatch):
    monkeypatch.setattr(fallback, "MOST_UNPACKED_BYTES", 700_000)
    ids = [f"case-{n}" for n in range(400)]
    cases = [case(i, question="<" * 150) for i in ids]
    baseline = [{"caseId": i, "text": "ok " + "語" * 140} for i in ids]
    huge = [{"caseId": i, "text": "no " * 100_000 + "The end."} for i in ids[-5:]]
    run = evaluate(cases, baseline, baseline[:-5] + huge)
    show(page, run)
    expect(page.get_by_label("Movement", exact=True)).to_contain_text("regressed (5)")
    expect(page.locator(".eks-case")).to_contain_text("too large to show whole")
    expect(page.locator(".eks-candidate")).to_contain_text("The end.")
    notice = page.locator(".eks-left-out").inner_text().replace(",", "")
    kept, left_out = re.search(r"worst (\d+) cases and leaves out (\d+) preserved pass", notice).groups()
    assert int(kept) + int(left_out) == len(ids)
    page.get_by_label("Search").fill("ok")
    expect(page.locator(".eks-search-warning")).to_contain_text(
        f"{left_out} cases left out and 5 cases shortened"
    )


def test_a_search_of_1500_long_answers_finds_every_match(page):
    draw = random.Random(0)
    words = [draw.randbytes(3).hex() for _ in range(3000)]

    def answers(needle):
        texts = (" ".join(draw.choices(words, k=150)) for _ in range(3000))
        return [
            {"caseId": f"c{n}", "text": f"ok {next(texts)} {'' if n % 10 else needle} {next(texts)}"}
            for n in range(1500)
        ]

    show(page, evaluate([case(f"c{n}") for n in range(1500)], answers(""), answers("Needle")))
    page.get_by_label("Search").fill("needle")
    expect(page.locator(".eks-position")).to_have_text("1 of 150")
    expect(page.locator(".eks-search-warning")).to_be_hidden()


def test_a_case_is_read_and_decided_by_keyboard_alone(page, run):
    show(page, run)
    page.keyboard.press("Tab")
    while not page.evaluate("document.activeElement.matches('.eks-app')"):
        page.keyboard.press("Tab")
    page.keyboard.type("/no such text")
    page.get_by_role("button", name="Clear them").press("Enter")
    page.keyboard.press("ArrowRight")
    expect_case(page, "minor", "2 of 4")
    page.keyboard.type("da")
    for words in ("Ann", "Fine"):
        page.keyboard.press("Tab")
        page.keyboard.type(words)
    page.keyboard.press("Enter")
    expect(page.locator(".eks-drafts td")).to_contain_text(["accepted", "minor", "Ann", "Fine"])
    page.get_by_role("button", name="Discard").press("Enter")
    page.keyboard.press("ArrowLeft")
    expect_case(page, "grave #1&2", "1 of 4")


def test_a_case_is_read_and_decided_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.emulate_media(color_scheme="dark")
    table = "|" + " a wide column |" * 9 + "\n|" + "-|" * 9
    more = {"toolCalls": [{"name": "look_up", "input": "x" * 300}], "contexts": [{"text": "A passage"}]}
    show(page, one_case({"text": f"ok\n\n{table}", **more}, {"text": "y" * 300, **more}, risk="high"))
    page.get_by_role("button", name="Render markdown").click()
    draft(page, "accepted", scope="gate high_risk_regressions")
    page.locator(".eks-gates summary").click()
    expect(page.locator(".eks-drafts")).to_contain_text("1 draft decision")

    above, below, form = (
        page.locator(f".eks-{part}").bounding_box() for part in ("baseline", "candidate", "decide")
    )
    assert above["width"] > 330 and above["y"] + above["height"] <= below["y"] <= form["y"] - below["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    sizes = page.locator(".eks-fields > :visible").evaluate_all("all => all.map(one => one.offsetHeight)")
    assert min(sizes) >= 40


def test_on_a_phone_a_chosen_case_is_on_the_screen_and_each_decision_says_its_effect(page, run):
    page.set_viewport_size({"width": 390, "height": 600})
    show(page, run)
    narrow = "detail => document.dispatchEvent(new CustomEvent('evalkit:narrow', {detail}))"
    page.evaluate(narrow, {"caseIds": ["minor"], "label": "Billing"})
    for part in ("narrowed", "candidate .eks-text"):
        expect(page.locator(f".eks-{part}")).to_be_in_viewport()
    expect(page.get_by_label("Decision", exact=True)).to_contain_text("accepted: waive it")


def test_a_long_text_shows_its_one_difference_and_unfolds(page):
    text = " ".join(f"word{n}" for n in range(8000)) + " ok"
    changed = text.replace(" word4000 ", " other ")
    show(page, one_case({"text": text}, {"text": changed}))
    expect(page.locator(".eks-candidate .eks-added")).to_have_text("other")
    expect(page.locator(".eks-candidate .eks-fold")).to_have_count(2)
    for _ in range(2):
        page.locator(".eks-candidate .eks-fold").first.click()
    assert page.locator(".eks-candidate .eks-text").text_content() == changed


def test_the_diff_finds_a_longest_common_subsequence(page):
    draw = random.Random(0)
    pairs = [["".join(draw.choices("abc", k=draw.randrange(14))) for _ in "ab"] for _ in range(500)]
    page.add_script_tag(content=f"{assets.script()}\nwindow.commonPairs = commonPairs;", type="module")
    page.wait_for_function("window.commonPairs !== undefined")
    found = page.evaluate("pairs => pairs.map(([a, b]) => commonPairs(a, b))", pairs)
    for (a, b), common in zip(pairs, found, strict=True):
        assert len(common) == LCSseq.similarity(a, b)
        assert all(a[i] == b[j] for i, j in common)
        assert all(list(places) == sorted(set(places)) for places in zip(*common, strict=True))
