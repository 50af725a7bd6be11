"""A redacted run, presented."""

from page_text import page_text
from playwright.sync_api import expect
from support import case, recorded, verdict_in

import evalkit


def test_a_presentation_is_redacted_and_its_decisions_apply(page, lab, project):
    private = "zqxid@example.invalid"
    parameters = {
        "cases": [case(private, "high", "Write to zqxquestion@example.invalid"), case("held")],
        "baseline": recorded({private: "P", "held": "P"}),
        "candidate": lambda request: "ok" if request.id == "held" else "Ask zqxanswer@example.invalid",
        "redact": {"patterns": ["email"]},
    }
    evalkit.evaluate(parameters, "out")
    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(frame)))
    with lab("out", "--present") as address:
        page.goto(address)
        expect(page.locator(".eks-case-id")).to_have_text("redacted-case-1")
        expect(page.locator(".eks-candidate .eks-text")).to_have_text("Ask [redacted]")
        page.get_by_label("Decision", exact=True).select_option("accepted")
        page.get_by_label("Your name").fill("Reviewer")
        page.get_by_label("Note", exact=True).fill("Told zqxnote@example.invalid")
        page.get_by_role("button", name="Record").click()
        expect(page.locator(".eks-sign-off")).to_contain_text("Told [redacted]")
        shown = page.content()
    assert verdict_in("out")["status"] == "pass"
    assert "Ask [redacted]" in str(received)
    assert [
        word for word in ("id", "question", "answer") if f"zqx{word}" in page_text([shown, received])
    ] == []
