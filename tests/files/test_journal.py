"""Records that are written in batches."""

import time

import pytest

from evalkit.files.store.journal import Journal
from evalkit.util.secrets import Secrets


@pytest.fixture
def journal(tmp_path):
    opened = Journal(tmp_path / "numbers.jsonl", int, Secrets())
    yield opened
    opened.close()


@pytest.mark.parametrize("count", [0, 1, 256, 700])
def test_every_record_is_stored_in_order(journal, count):
    assert journal.extend(iter(range(count))) == list(journal) == list(range(count))


def test_a_record_that_was_slow_to_make_survives_an_interruption(journal):
    def slow_records():
        time.sleep(0.06)
        yield 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        journal.extend(slow_records())
    assert list(journal) == [1]
