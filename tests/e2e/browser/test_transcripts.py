"""Both sides' conversations in the stepper."""

import pytest
from playwright.sync_api import expect
from stepper_page import show

import evalkit

MARKUP = '<img src=x onerror="document.title=1">'
FIND = {"name": "find_order", "input": {"order": 7}, "outputSummary": "shipped on 3 May"}
BASELINE = [
    {"user": "Where is order 7?", "text": f"It has shipped. {MARKUP}", "toolCalls": [FIND]},
    {"user": "Cancel it.", "text": "It is too late to cancel.", "toolCalls": [{"name": "read_policy"}]},
    {"user": "Thanks.", "text": "You are welcome."},
]


def changed(turn, **parts):
    return [given | parts if number == turn else given for number, given in enumerate(BASELINE, start=1)]


def open_on(page, candidate):
    case = {"id": "a", "simulatedUser": "Cancel order 7.", "forbiddenToolNames": ["refund"]}
    sides = [{"recorded": [{"caseId": "a", "transcript": turns}]} for turns in (BASELINE, candidate)]
    show(page, evalkit.evaluate(cases=[case], baseline=sides[0], candidate=sides[1], out="run"))


@pytest.mark.parametrize(
    ("candidate", "summary", "step"),
    [
        (
            changed(2, toolCalls=["refund"]),
            "turn 2: the baseline calls read_policy, and the candidate calls refund",
            "refund",
        ),
        (
            changed(1, toolCalls=[FIND | {"input": {"order": 8}}]),
            "turn 1: find_order gets other arguments",
            "8",
        ),
        (changed(3, text="Bye.", toolCalls=["log"]), "turn 3: only the candidate calls log", "No call"),
        (changed(2, text="Done."), "turn 2: the answers differ", "Done."),
        (BASELINE[:2], "turn 3: only the baseline has this turn", "Thanks."),
    ],
)
def test_the_first_step_that_differs_is_named_and_marked(page, project, candidate, summary, step):
    open_on(page, candidate)
    expect(page.locator(".eks-difference")).to_contain_text(summary)
    expect(page.locator(".eks-first")).to_contain_text(step)
    expect(page.locator(".eks-transcript")).to_contain_text(MARKUP)
    assert (page.errors, page.network) == ([], [])


def test_a_failed_conversation_shows_its_earlier_turns_and_fits_a_phone(page, project):
    page.set_viewport_size({"width": 375, "height": 800})
    open_on(page, [BASELINE[0], {"user": "Cancel it.", "error": "the server is down"}])
    expect(page.locator(".eks-side.eks-candidate")).to_contain_text("the server is down")
    expect(page.locator(".eks-step.eks-answer .eks-candidate").first).to_contain_text("It has shipped.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
