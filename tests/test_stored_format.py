"""A run folder of each released format must always open, whole. Never regenerate these folders."""

import shutil

from support import REPOSITORY, command

import evalkit


def test_format_1(project):
    shutil.copytree(REPOSITORY / "tests/fixtures/run-format-1", "run")
    run = evalkit.load_run("run")
    assert run.verdict.status == "pass"
    assert run.results.movement.tolist() == ["preserved_pass", "regressed", "preserved_pass", "fixed"]
    assert run.results.evidence[1] == "baseline 5 of 5, candidate 0 of 5"
    assert run.outputs.text.iloc[0] == "Within 30 days."
    assert run.outputs.cost.iloc[0] == 30e-6
    assert run.decisions.in_force.tolist() == [True, True]

    # Judged anew, the earlier decisions still count.
    note = ["--by", "reviewer", "--note", "Seen."]
    assert command("decide", "run", "--case", "seats", "--as", "read", *note).returncode == 0
