"""A page in the Chromium that is on PATH, and a server for it to visit."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import BIN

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


@pytest.fixture
def lab(project):
    """`with lab(*arguments) as address` runs `evalkit lab`, which must stop cleanly on Ctrl-C."""

    @contextmanager
    def serving(*arguments, cwd=None):
        folders = {name: str(project / "jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR")}
        (project / "scratch").mkdir()
        env = os.environ | folders | {"TMPDIR": str(project / "scratch")}
        # Jupyter binds a port some time after it finds it free, so two tests could both choose 8888.
        line = [BIN / "evalkit", "lab", "--no-browser", "--port", "0", *arguments]
        with subprocess.Popen(
            line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=env, cwd=cwd
        ) as process:
            try:
                yield next(said.split()[-1] for said in process.stdout if said.startswith("Ready at"))
            finally:
                process.send_signal(signal.SIGINT)
                process.wait(60)
        assert process.returncode == 0

    return serving
