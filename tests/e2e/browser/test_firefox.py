"""The offline page's drafts and links in Firefox, which Playwright can drive only in a build of its own."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import case, command, recorded, verdict_in, write_parameters

AWKWARD_ID = "grave #1&2 é"


@pytest.fixture
def firefox(project):
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("needs Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(project),
        # No update, report or list is asked for: no host's name can be looked up.
        "network.dns.disabled": True,
        "datareporting.policy.dataSubmissionEnabled": False,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    # With both paths given, Selenium neither looks for downloads nor reports its use.
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1366, 900)
        yield browser


def test_links_lead_to_cases_and_drafts_outlast_a_reload_and_apply(firefox, project):
    def find(selector):
        return WebDriverWait(firefox, 60).until(lambda _: firefox.find_element(By.CSS_SELECTOR, selector))

    def wait_for(selector, words):
        text = "return document.querySelector(arguments[0])?.textContent ?? ''"
        WebDriverWait(firefox, 60).until(lambda _: words in firefox.execute_script(text, selector), words)

    def draft(note):
        Select(find("[aria-label=Decision]")).select_by_value("accepted")
        find(".eks-by").clear()
        find(".eks-by").send_keys("Ann")
        find(".eks-note").send_keys(note, Keys.ENTER)
        wait_for(".eks-drafts", note)

    cases = [case("first", "high"), case(AWKWARD_ID, "high"), case("steady")]
    old, new = (recorded({"first": both, AWKWARD_ID: both, "steady": "P"}) for both in "PF")
    assert (
        command("run", write_parameters(cases=cases, baseline=old, candidate=new), "--out", "run").returncode
        == 1
    )
    firefox.get((project / "run/report.html").as_uri())
    wait_for(".eks-position", "1 of 3")
    draft("Only the wording")
    find(".eks-app").send_keys(Keys.ARROW_RIGHT)
    wait_for(".eks-case-id", AWKWARD_ID)
    link, first_tab = find(".eks-link").get_attribute("href"), firefox.current_window_handle

    firefox.switch_to.new_window("tab")
    firefox.get(link)
    wait_for(".eks-case-id", AWKWARD_ID)
    draft("Agreed with legal")
    firefox.switch_to.window(first_tab)
    wait_for(".eks-drafts", "2 draft decisions")
    firefox.refresh()
    wait_for(".eks-drafts", "2 draft decisions")
    find(".eks-gates summary").click()
    find(".eks-gates button").click()
    wait_for(".eks-position", "1 of 2")

    find(".eks-drafts .eks-primary").send_keys(Keys.ENTER)
    drafts = project / "decisions-draft.jsonl"
    WebDriverWait(firefox, 60).until(lambda _: drafts.exists() and drafts.stat().st_size)
    assert command("decide", "run", "--from", drafts).returncode == 0
    assert verdict_in("run")["status"] == "pass"
    firefox.refresh()
    wait_for(".eks-sign-off", "Agreed with legal")
    assert firefox.find_elements(By.CSS_SELECTOR, ".eks-drafts") == []
