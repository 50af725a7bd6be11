import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import MockServer

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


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
