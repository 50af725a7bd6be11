"""The scenarios of benchmarks/faults.py, which fail where a fault does harm."""

import resource
import signal

import faults
import pytest
from fault_trial import GATE, Release
from faulty_server import FaultyServer

from evalkit.files.store import RunFolder
from evalkit.records.decisions import Decision


def test_spoilt_calls_change_no_result(tmp_path):
    report = faults.faulty_calls(tmp_path, cases=30)
    assert all(f"'{fault}'" in report for fault in ("429", "500", "hang", "reset", "cut-off body"))


def test_a_kill_in_each_stage(tmp_path):
    stages = ("grading", "judging", "re-runs", "verdict")
    assert faults.stops(tmp_path, signal.SIGKILL, 1, stages).startswith("4 × SIGKILL")


def test_a_kernel_interrupt(tmp_path):
    assert faults.kernel_interrupts(tmp_path, rounds=1).startswith("3 kernel interrupts")


def test_commands_at_once_on_one_folder(tmp_path):
    assert "every decision kept" in faults.rivals(tmp_path, rounds=1, commands=2)


def test_a_killed_blame_goes_on_to_the_same_culprit(tmp_path):
    assert faults.blame(tmp_path, rounds=1, kills_each=1).startswith("1 kills")


@pytest.fixture
def release(tmp_path):
    with FaultyServer() as server:
        yield Release(tmp_path, server, cases=20)


def test_a_kill_just_after_a_decision_is_stored_leaves_no_old_report(release):
    release.finish(release.start(*GATE))
    release.finish(release.start(*faults.waiver(release), signal=signal.SIGKILL, start="os.remove"))
    release.inspect()
    assert any(release.folder.decisions)
    assert release.folder.verdict() is None
    assert faults.resumed(release)[0] == "pass"


def test_a_full_disk_is_named_and_loses_nothing(release):
    assert ".jsonl: File too large" in release.finish(release.start(*GATE, largest_file=6000))
    assert release.inspect() <= release.most_lost
    assert faults.resumed(release)[0] == "block"
    assert "decisions.jsonl: File too large" in release.finish(
        release.start(*faults.waiver(release), largest_file=50)
    )
    assert release.folder.verdict().status == "block"


def test_records_that_did_not_fit_never_turn_up_later(tmp_path):
    folder, decision = RunFolder(tmp_path), Decision("read", "Reviewer", "Seen", "a")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with folder.writing():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                folder.decisions.extend([decision] * 10)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        folder.decisions.append(decision)
    assert list(folder.decisions) == [decision]
