"""A page in the Chromium that is on PATH."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# Only a failing test waits this long; it is generous so that a busy machine fails none.
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


# Playwright keeps an event loop running in this thread, which must not outlast a module's tests.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium: put `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A laptop-sized page. `page.errors` lists its console errors, `page.network` the URLs it asked for."""
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.errors, page.network = [], []

        def note_message(message):
            if message.type == "error":
                page.errors.append(message.text)

        def note_request(request):
            if not request.url.startswith(("file:", "data:", "blob:")):
                page.network.append(request.url)

        page.on("console", note_message)
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", note_request)
        yield page
