import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import MockServer

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# `make test` leaves these out, and any test that is marked `slow` itself. Paths are regular expressions.
SLOW_PATHS = (
    r"^tests/e2e/(browser|faults|setup)/",
    r"/cluster/",
    # Nearly every test in these starts the command or git several times, or simulates many releases.
    r"/rollout/(canary/)?test_(release_status|shadow_gates|stage|live_health|same_candidate|logs)\.py$",
    r"/test_(hidden_regressions|withdrawing|promote|git_revisions|gates_from_git|false_alarms)\.py$",
    r"/test_\w*(notebooks?|papermill|prometheus|real_server|local_models)\.py$",
)
SLOW_FIXTURES = {"browser", "reference_data"}


# First, so that the marks are there when `-m` selects.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        path = item.nodeid.partition("::")[0]
        if any(re.search(slow, path) for slow in SLOW_PATHS) or SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("EVALKIT_REFERENCE_DATA")
    if not folder:
        pytest.skip("needs public reference data: set EVALKIT_REFERENCE_DATA to its folder")
    return Path(folder)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project folder, which is also the working directory."""
    (tmp_path / "parameters").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def server():
    with MockServer() as running:
        yield running
