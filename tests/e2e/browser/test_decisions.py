"""Decisions in the stepper: two reviewers at once, notes, withdrawals, drafts, and what the headline says."""

import nbformat
import pytest
import scripted_judge
from playwright.sync_api import expect
from scripted_judge import disputed
from stepper_page import draft, expect_case, show
from support import case, command, data_of, recorded, scripted, verdict_in, write_lines
from traffic import first, log, sides

import evalkit

HIGH = "gate high_risk_regressions"


def regressed(*names, risk="high"):
    cases = [*(case(name, risk) for name in names), case("steady")]
    old, new = [recorded(dict.fromkeys(names, outcome) | {"steady": "P"}) for outcome in "PF"]
    return evalkit.evaluate({"cases": cases, "baseline": old, "candidate": new}, "run")


def fill_in(page, decision, by, note, scope="case"):
    page.get_by_label("Decide on").select_option(scope)
    page.get_by_label("Decision", exact=True).select_option(decision)
    page.get_by_label("Your name").fill(by)
    page.get_by_label("Note", exact=True).fill(note)


def record(page, decision, by, scope="case"):
    fill_in(page, decision, by, "Looked at it", scope)
    page.get_by_role("button", name="Record").click()
    expect(page.locator(".eks-outcome")).to_contain_text(f"Recorded: {decision}")


def apply_drafts(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download drafts").click()
    return command("decide", "run", "--from", download.value.path())


def stored(run):
    return [(made.subject, made.decision, made.by) for made in data_of(run).folder.decisions]


def status(page):
    return page.locator(".eks-verdict .eks-status")


@pytest.fixture
def presenting(lab, project, page):
    """Serves a notebook that holds only the stepper. Each visitor gets a kernel of their own."""
    sources = "stored_run = None", "import evalkit\nevalkit.load_run(stored_run).stepper()"
    cells = list(map(nbformat.v4.new_code_cell, sources))
    cells[0].metadata.tags = ["parameters"]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    (project / "notebooks").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), "notebooks/release.ipynb")
    return lambda: lab("run", "--present")


def test_a_colleagues_decision_moves_nobody_off_their_case(page, browser, presenting):
    run = regressed("first", "second", "third")
    with presenting() as address, browser.new_context() as elsewhere:
        colleague = elsewhere.new_page()
        for reviewer in (page, colleague):
            reviewer.goto(address, wait_until="commit")
        for reviewer in (page, colleague):
            expect_case(reviewer, "first", "1 of 4")
            reviewer.get_by_label("Decided").select_option("undecided")
        fill_in(page, "accepted", "Ann", "Only the wording")
        record(colleague, "regression", "Bo")
        expect_case(colleague, "second", "1 of 3")

        expect(page.locator(".eks-news")).to_contain_text("Bo recorded a decision: regression")
        expect_case(page, "first", "1 of 4")
        expect(page.get_by_role("button", name="Record")).to_be_enabled()
        page.get_by_label("Note", exact=True).press("Enter")
        expect(page.locator(".eks-outcome")).to_contain_text("Not recorded: first: accepted conflicts")
        expect_case(page, "first", "1 of 4")
        expect(page.get_by_label("Note", exact=True)).to_have_value("Only the wording")
        assert stored(run) == [("first", "regression", "Bo")]

        # Once told, a reviewer may overrule.
        page.get_by_label("Note", exact=True).press("Enter")
        expect_case(page, "second", "1 of 3")
        expect(page.get_by_label("Note", exact=True)).to_be_empty()
        expect(page.locator(".eks-news")).to_be_hidden()

        # A case that comes back into the filter does not join those that a note was begun for.
        expect(colleague.locator(".eks-sign-off")).to_contain_text("Only the wording")
        fill_in(colleague, "read", "Bo", "Seen", "set")
        run.decide({"case_id": "first", "decision": "withdrawn", "by": "Ann", "note": "No"})
        run.decide({"case_id": "first", "decision": "withdrawn", "by": "Ann", "note": "Nor that"})
        expect(colleague.locator(".eks-sign-off")).to_contain_text("Nor that")
        colleague.get_by_role("button", name="Record for 3 cases").click()
        expect(colleague.locator(".eks-sign-off")).to_contain_text("second, third, steady")


def test_a_waiver_is_named_outranked_and_withdrawn_in_the_live_stepper(page, presenting):
    regressed("first", "second")
    with presenting() as address:
        page.goto(address)
        expect_case(page, "first", "1 of 3")
        record(page, "accepted", "Ann", HIGH)
        expect(page.locator(".eks-headline")).to_contain_text("Ann waived the gate high_risk_regressions")
        record(page, "regression", "Bo")
        expect(status(page)).to_have_text("block")
        expect(page.locator(".eks-gates")).to_contain_text("outranked by a later objection: Bo on first")

        record(page, "withdrawn", "Bo")
        expect(status(page)).to_have_text("pass")
        record(page, "withdrawn", "Ann", HIGH)
        expect(status(page)).to_have_text("block")
        expect(page.locator(".eks-sign-off")).to_contain_text("accepted (waived) (withdrawn)")
    assert verdict_in("run")["status"] == "block"


def test_a_note_stays_with_its_case_through_steps_filters_and_reloads(page, project):
    show(page, regressed("first", "second"))
    note, kind = page.get_by_label("Note", exact=True), page.get_by_label("Decision", exact=True)
    fill_in(page, "accepted", "Ann", "Half a thou")
    page.get_by_role("button", name="Next").click()
    expect_case(page, "second", "2 of 3")
    expect(note).to_be_empty()
    expect(kind).to_have_value("")

    fill_in(page, "read", "Ann", "On all of these", "set")
    page.get_by_label("Movement", exact=True).select_option("preserved_pass")
    expect(note).to_be_empty()
    page.reload()
    expect(note).to_have_value("Half a thou")
    expect(kind).to_have_value("accepted")
    note.press("Enter")
    expect(page.locator(".eks-drafts td")).to_contain_text(["accepted", "first", "Ann", "Half a thou"])

    # The filters that "all" stood for are gone, so the note comes back without its decision.
    page.locator(".eks-unsent").get_by_role("button", name="second").click()
    expect(note).to_have_value("On all of these")
    expect(kind).to_have_value("")
    expect(page.locator(".eks-unsent")).to_be_hidden()
    assert page.errors == []


def test_a_waiver_is_withdrawn_by_a_draft(page, project):
    run = regressed("first")
    run.decide({"gate": "high_risk_regressions", "decision": "accepted", "by": "Ann", "note": "Known"})
    show(page, run)
    draft(page, "withdrawn", HIGH)
    assert apply_drafts(page).returncode == 1


def test_an_old_tabs_drafts_overrule_no_colleague(page, project):
    run = regressed("first", "second", "third")
    show(page, run)
    draft(page, "accepted")
    assert "Recorded 1 decision" in apply_drafts(page).stdout
    run.decide(
        *(
            {"case_id": name, "decision": "regression", "by": "Bo", "note": "No"}
            for name in ("first", "second")
        )
    )
    for _ in range(2):
        page.get_by_role("button", name="Next").click()
        draft(page, "accepted")

    done = apply_drafts(page)
    assert done.returncode == 1
    assert "second: `accepted` conflicts with a newer decision: Bo" in done.stdout
    assert stored(run)[3:] == [("third", "accepted", "Reviewer")]
    show(page, evalkit.load_run("run"))
    expect(page.locator(".eks-drafts tbody tr")).to_have_count(1)
    expect(page.locator(".eks-drafts")).to_contain_text("Since this was drafted, Bo recorded a decision")


def test_a_draft_that_reads_like_the_sign_off_is_kept_in_every_tab(page, project):
    run = regressed("first", "second")
    same = {"decision": "accepted", "by": "Reviewer", "note": "Looked at it"}
    run.decide({**same, "case_id": "first", "decision": "read"}, {**same, "case_id": "second"})
    show(page, run)
    other = page.context.new_page()
    other.goto(page.url)
    draft(page, "accepted")
    expect(other.locator(".eks-drafts")).to_contain_text("1 draft decision")
    draft(other, "accepted", HIGH)
    page.reload()
    expect(page.locator(".eks-drafts")).to_contain_text("2 draft decisions")


def test_no_draft_is_left_once_cases_and_their_gate_are_applied(page, project):
    show(page, regressed(*"abcdef"))
    page.get_by_label("Movement", exact=True).select_option("regressed")
    draft(page, "accepted", "set")
    draft(page, "accepted", HIGH)
    assert apply_drafts(page).returncode == 0

    show(page, evalkit.load_run("run"))
    expect(page.locator(".eks-drafts")).to_have_count(0)
    draft(page, "regression")
    assert apply_drafts(page).returncode == 1


def test_the_page_says_that_reruns_are_owed_and_then_that_the_pass_rests_on_waivers(page, project):
    cases = [
        case("real", "high"),
        *(case(f"noisy-{n}") for n in range(4)),
        *(case(f"s{n}") for n in range(5)),
    ]
    broken = {f"broken-{n}": "F" for n in range(8)}
    parameters = {
        "cases": cases + [case(name, "low") for name in broken],
        "baseline": scripted(**{f"noisy-{n}": "PF" for n in range(4)}),
        "candidate": scripted(**{f"noisy-{n}": "FP" for n in range(4)}, **broken),
    }
    run = evalkit.evaluate(parameters, "run")
    run.decide(*({"case_id": name, "decision": "accepted", "by": "Ann", "note": "Meant"} for name in broken))
    command("report", "run")
    page.goto((run.path / "report.html").as_uri())
    for headline in (page.locator(".ek-banner header"), page.locator(".eks-headline")):
        expect(headline).to_contain_text("Re-runs are owed")
        expect(headline.locator("code")).to_have_text("evalkit gate PARAMS --out run --reuse")
    expect(page.get_by_text("Do not ship")).to_have_count(0)

    assert evalkit.evaluate(parameters, "run", reuse=True).verdict.status == "pass"
    command("report", "run")
    page.reload()
    for headline in (page.locator(".ek-banner header"), page.locator(".eks-headline")):
        expect(headline).to_contain_text("The pass rests on waivers: Ann waived 8 cases")
    expect(page.get_by_text("Every gate holds")).to_have_count(0)


def test_the_shadow_page_names_the_waiver_that_its_pass_rests_on(page, project):
    run = evalkit.shadow(sides(log(), log(changes=first(12, {"finish": "length"}))), "run")
    run.decide(
        *(
            {"gate": gate.name, "decision": "accepted", "by": "Ann", "note": "Meant"}
            for gate in run.verdict.reasons
        )
    )
    command("report", "run")
    page.goto((run.path / "report.html").as_uri())
    for headline in (page.locator(".ek-banner header"), page.locator(".eks-headline")):
        expect(headline).to_contain_text("The pass rests on waivers: Ann waived the gate")
    expect(page.get_by_text("gate holds")).to_have_count(0)


def test_a_ruling_from_an_earlier_run_is_withdrawn_by_a_draft(page, project, server):
    server.reply = scripted_judge.reply
    disputed(server).decide({"case_id": "a", "decision": "grader-wrong", "by": "Ann", "note": "It is fine"})
    show(page, disputed(server, out="run"))
    expect(page.locator(".eks-headline")).to_contain_text("Ann cleared 1 case in an earlier run")
    expect(page.locator(".eks-case")).to_contain_text("It is fine")
    draft(page, "withdrawn")
    assert apply_drafts(page).returncode == 3

    show(page, evalkit.load_run("run"))
    expect(page.locator(".eks-case")).not_to_contain_text("It is fine")
    assert disputed(server).verdict.status == "review"


def test_a_rewording_is_added_to_the_case_from_the_stepper(page, presenting):
    write_lines("cases.jsonl", [case("refund", "high", expectations={"requiredFacts": ["30 days"]})])
    old, new = ({"recorded": [{"caseId": "refund", "text": text}]} for text in ("30 days.", "About a month."))
    given = {"cases": "cases.jsonl", "baseline": old, "candidate": new}
    evalkit.evaluate(given, "run")
    with presenting() as address:
        page.goto(address, wait_until="commit")
        expect_case(page, "refund", "1 of 1")
        wording = page.get_by_label("Wording to add to the case")
        expect(wording).to_be_hidden()
        fill_in(page, "grader-wrong", "Ann", "The same period")
        wording.fill("a month")
        page.get_by_role("button", name="Record").click()
        expect(page.locator(".eks-outcome")).to_contain_text("Recorded: grader")
    assert evalkit.evaluate(given).verdict.status == "pass"
