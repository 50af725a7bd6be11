"""How the stepper shows two answers: their differences, their direction, their markdown, or none of them."""

import pytest
from playwright.sync_api import expect
from stepper_page import evaluate, one_case, show
from support import case
from traffic import log, sides

import evalkit

LINES = "\n".join(f"Line {n} has the same words." for n in range(1, 91))
ARABIC = "إليك الدالة `add(a);` هنا:\n```js\n// جمع\nsum(b);\n```\nثم:\nshow(c);"
MARKDOWN = """# Plans
Take **30 days**, [here](javascript:alert(1) "now") or ![pixel](http://127.0.0.1:9/a.png)

| Plan | Price |
|---|--:|
| Pro | $50 |

3. Open `orders`
7. Press <b onclick="alert(1)">it</b>

<script>alert(1)</script>

[//]: # (a hidden remark)
```py
if a < b:
    go()
```"""
# By case: both answers, and what is marked on each side.
DIFFERENCES = {
    "indent": ("if a:\n    b()\n    c()", "if a:\n    b()\nc()", ["    "], []),
    "indent and word": ("a:\n  b\n  c\nx", "a:\n  b\n\tc\ny", ["  ", "x"], ["\t", "y"]),
    "blank line": ("One.\nTwo.", "One.\n\nTwo.", [], ["\n"]),
    "japanese": (
        "30日以内ならセンターで返品ができます。",
        "30日以内ならセンターで交換ができます。",
        ["返品"],
        ["交換"],
    ),
    "thai": ("ฉันชอบกินข้าวทุกวัน", "ฉันชอบกินปลาทุกวัน", ["ข้าว"], ["ปลา"]),
    "line 41": (
        LINES,
        LINES.replace("41 has", "41 lacks").replace("80 has", "80 had"),
        ["has"] * 2,
        ["lacks", "had"],
    ),
}
PAIRS = DIFFERENCES | {
    "arabic": (ARABIC, ARABIC + " "),
    "markdown": (MARKDOWN, MARKDOWN.replace("$50", "$60")),
    "bold": ("It is **so**.", "It is so."),
}
# Where on the screen each of these texts starts.
LEFT_EDGES = """(box, texts) => texts.map((text) => {
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(text));
  const range = new Range(), at = walker.currentNode.data.indexOf(text);
  range.setStart(walker.currentNode, at), range.setEnd(walker.currentNode, at + 1);
  return range.getBoundingClientRect().left;
})"""


@pytest.fixture
def open_case(page, project):
    answers = [[{"caseId": name, "text": pair[side]} for name, pair in PAIRS.items()] for side in (0, 1)]
    cases = [case(name, expectations={"requiredFacts": ["30 days"]}) for name in PAIRS]
    show(page, evaluate(cases, *answers))

    def go_to(name):
        page.evaluate("name => (location.hash = `case=${name}`)", name)
        expect(page.locator(".eks-case-id")).to_have_text(name)

    yield go_to
    assert (page.errors, page.network) == ([], [])


def test_a_difference_is_marked_narrowly_and_in_view(page, open_case):
    for name, (*texts, removed, added) in DIFFERENCES.items():
        open_case(name)
        marks = page.locator(".eks-side .eks-removed"), page.locator(".eks-side .eks-added")
        assert page.locator(".eks-side .eks-text").all_text_contents() == texts
        assert [mark.all_text_contents() for mark in marks] == [removed, added]
        for mark, expected in zip(marks, (removed, added), strict=True):
            if expected:
                expect(mark.first).to_be_in_viewport()
    for place in (1, 0):
        page.keyboard.press("n")
        expect(marks[1].nth(place)).to_be_in_viewport()
        expect(marks[1].nth(1 - place)).not_to_be_in_viewport()


def test_paper_shows_a_late_difference_too(page, project):
    show(
        page,
        one_case(
            {"text": f"ok {LINES}"},
            {"text": f"ok {LINES}".replace("41 has", "41 lacks")},
            expectations={"forbiddenClaims": ["lacks"]},
        ),
    )
    page.emulate_media(media="print")
    expect(page.locator(".eks-plain td")).to_contain_text(
        ["Line 41 has", "Line 41 lacks"], use_inner_text=True
    )


def test_code_in_an_arabic_answer_runs_left_to_right_raw_and_rendered(page, open_case):
    open_case("arabic")
    in_order = [("add(", ");`"), ("// ", "جمع"), ("sum(", ";\n```"), ("show(", "c);"), ("هنا", "إليك")]
    for texts in in_order:
        left, right = page.locator(".eks-baseline .eks-text").evaluate(LEFT_EDGES, texts)
        assert left < right, texts
    page.keyboard.press("m")
    for texts in [("add(", ";"), ("// ", "جمع"), ("show(", "c);"), ("هنا", "إليك")]:
        left, right = page.locator(".eks-baseline .eks-rendered").evaluate(LEFT_EDGES, texts)
        assert left < right, texts


def test_markdown_is_rendered_with_its_marks_and_hides_and_runs_nothing(page, open_case):
    open_case("markdown")
    answer = page.locator(".eks-candidate .eks-text")
    page.get_by_role("button", name="Render markdown").click()
    expect(answer.locator("td .eks-added")).to_have_text("60")
    expect(answer.locator("strong .eks-required")).to_have_text("30 days")
    expect(answer.locator("li[value='7']")).to_have_text('Press <b onclick="alert(1)">it</b>')
    assert answer.locator("pre").text_content() == "if a < b:\n    go()\n"
    for words in ('javascript:alert(1) "now"', "127.0.0.1:9/a.png", "<script>alert", "a hidden remark"):
        assert words in answer.inner_text()
    expect(answer.locator("a, img, script, b")).to_have_count(0)

    open_case("bold")
    page.reload()
    expect(page.locator(".eks-legend")).to_contain_text("differ only in their markdown")
    page.get_by_role("button", name="Render markdown").click()
    expect(page.locator(".eks-baseline .eks-text")).to_have_text("It is **so**.")


def test_a_shadow_page_says_what_it_withholds_and_names_the_fault(page, project):
    shadow = log()
    for record in shadow[:30]:
        del record["text"], record["finishReason"]
        record["error"] = "The call made for zebra failed: upstream timed out"
    run = evalkit.shadow(sides(log(), shadow), "out").published()
    show(page, run)
    expect(page.locator(".eks-candidate")).to_contain_text("No answer: an error about a timeout")
    expect(page.locator(".eks-gates")).to_contain_text("a message about a timeout (30)")
    expect(page.locator(".eks-withheld")).to_contain_text("evalkit lab out")
    expect(page.locator(".eks-withheld")).to_contain_text("publish_text: true")
    assert "zebra" not in page.locator(".eks").text_content()

    page.get_by_label("Movement", exact=True).select_option("preserved_pass")
    expect(page.locator(".eks-side .eks-text")).to_have_text(["The answer is withheld."] * 2)
    expect(page.locator(".eks-case")).not_to_contain_text("the same")
