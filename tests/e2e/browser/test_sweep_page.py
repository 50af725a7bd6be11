"""A sweep's page: the candidates, and a grid of cases by candidates."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import case, recorded

import evalkit

ODD = "<img src=x onerror=alert(1)> </script>"
IDS = [f"c{n}" for n in range(120)]


def side(**letters):
    """Fails c0 to c19 as the baseline does, unless `letters` says otherwise."""
    return recorded({name: "F" if n < 20 else "P" for n, name in enumerate(IDS)} | letters)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    cases = [case(name, "high" if n == 119 else "low", tags=[ODD] * (n % 2)) for n, name in enumerate(IDS)]
    candidates = {
        "broken": side(**dict.fromkeys(IDS[90:], "F")),
        "fixes": side(**dict.fromkeys(IDS[:20], "P")),
        ODD: side(c50="E"),
        **{f"same {n}": side() for n in range(7)},
    }
    out = tmp_path_factory.mktemp("sweep")
    table = evalkit.sweep(cases=cases, baseline=side(), candidates=candidates, out=out)
    return Path(table.attrs["page"]).as_uri()


def test_it_compares_the_candidates_offline_and_a_cell_opens_both_answers(page, address):
    page.goto(address)
    candidates = page.locator(".sweep-candidates tbody tr")
    expect(candidates.nth(1)).to_contain_text(re.compile(r"1\. fixesbetter100.0% \(96.9 to 100.0\)\+16.7"))
    expect(candidates.last).to_contain_text(re.compile(r"10\. brokenworse.*30 worse.*1 high-risk worse"))
    expect(page.locator(".chart .point")).to_have_count(10)

    cases, count = page.locator(".eks-grid tbody th b"), page.locator(".eks-count").first
    expect(count).to_have_text("1 to 50 of 120 cases; the sides differ in 51")
    expect(cases.first).to_have_text("c119")
    page.get_by_label("Tag").select_option(label=ODD)
    page.get_by_label("Show").select_option(label="Fixed by 1. fixes")
    expect(cases).to_have_text(IDS[1:20:2])
    page.get_by_label("Risk", exact=True).select_option(label="high risk")
    expect(count).to_have_text("No case passes these filters.")
    page.get_by_label("Show").select_option(index=0)
    page.get_by_role("button", name="c119 with 10. broken: failed").click()
    expect(page.locator("dialog .eks-side.eks-baseline")).to_contain_text("ok")
    expect(page.locator("dialog .eks-side.eks-candidate")).to_contain_text("wrong")
    assert (page.errors, page.network) == ([], [])


def test_it_works_by_keyboard_on_a_dark_phone_and_follows_a_link(page, address):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(address)
    page.get_by_role("button", name="Next page").focus()
    for key in ("Tab", "PageDown", *["ArrowRight"] * 12):
        page.keyboard.press(key)
    focused = page.locator(":focus")
    expect(focused).to_have_attribute("aria-label", re.compile("^c.* with 10. broken"))
    expect(focused).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("Enter")
    expect(page.locator("dialog .eks-count")).to_have_text("51 of 120 · 10. broken")
    page.keyboard.press("ArrowDown")
    expect(page.locator("dialog .eks-case-id")).to_have_text("c20")
    expect(page.locator("dialog")).to_have_css(
        "color", page.evaluate("getComputedStyle(document.body).color")
    )
    assert page.evaluate("[...document.querySelectorAll('html, dialog')].every(e => e.scrollWidth <= 390)")
    page.keyboard.press("Escape")
    expect(focused).to_have_attribute("aria-label", "c20 with 10. broken: passed, preserved pass")

    page.goto(f"{address}#case=c50")
    expect(page.locator("dialog")).to_contain_text(re.compile(f"{re.escape(ODD)}.*it broke", re.DOTALL))
    assert page.errors == []
