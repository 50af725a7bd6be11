import pytest
from canary_support import Vllm


@pytest.fixture
def old():
    with Vllm() as server:
        yield server


@pytest.fixture
def new():
    with Vllm() as server:
        yield server
