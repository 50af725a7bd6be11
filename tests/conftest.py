import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("EVALKIT_REFERENCE_DATA")
    if not folder:
        pytest.skip("needs public reference data: set EVALKIT_REFERENCE_DATA to its folder")
    return Path(folder)
