"""Taking a decision back, objecting after a waiver, and drafts that the run has overtaken."""

import shutil
from pathlib import Path
from typing import get_args

import pytest
from decided_runs import HIGH, said, stored
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import command, data_of, gate_named, verdict_in, write_lines

import evalkit
from evalkit.records.decisions import DecisionKind, journal_mark

pytestmark = pytest.mark.usefixtures("project")


def drafted(run, kind, case_id=None, **more):
    """As the run's page would write it now."""
    screen = {"run_id": run.manifest.run_id, "seen": journal_mark(data_of(run).all_decisions)}
    return said(
        kind, case_id, draft_id=f"{kind} {case_id}", **screen | {"time": "2001-01-01T00:00:00Z"} | more
    )


def apply(*drafts):
    return command("decide", "run", "--from", write_lines("drafts.jsonl", drafts))


@pytest.mark.parametrize(
    ("trials", "steps", "status"),
    [
        ("F", "accepted withdrawn", "block"),
        ("F", "grader-wrong withdrawn", "block"),
        ("P", "regression withdrawn", "pass"),
        ("F", "accepted accepted withdrawn", "block"),
        ("P", "regression regression withdrawn", "pass"),
        ("F", "accepted read withdrawn", "block"),
        ("F", "accepted withdrawn accepted", "pass"),
        # An objection that was overruled counts again, and a waiver that was overruled does not.
        ("P", "regression accepted withdrawn", "block"),
        ("P", "regression accepted withdrawn withdrawn", "pass"),
        ("F", "accepted regression withdrawn", "block"),
        ("P", "grader-wrong accepted withdrawn", "block"),
    ],
)
def test_a_withdrawal_takes_back_the_latest_decision(trials, steps, status):
    run, journal = stored(x=trials), ""
    for kind in steps.split():
        run.decide(said(kind, "x"))
        assert Path("run/decisions.jsonl").read_text().startswith(journal)
        journal = Path("run/decisions.jsonl").read_text()
    assert (run.verdict.status, len(run.decisions)) == (status, len(steps.split()))
    assert stored(x=trials).verdict.status == status


def test_withdrawing_one_objection_leaves_a_colleagues():
    run = stored(x="P")
    run.decide(said("regression", "x", "Bo"), said("regression", "x"), said("withdrawn", "x"))
    assert (run.verdict.status, run.decisions.in_force.tolist()) == ("block", [True, False, False])


def test_either_sides_grade_can_be_withdrawn():
    run = stored(x="F")
    run.decide(said("grader-wrong", "x"), said("grader-wrong", "x", side="baseline"))
    run.decide(said("withdrawn", "x", side="candidate"))
    assert run.results.movement[1] == "still_failing"


def test_the_command_withdraws_a_gates_waiver_once_and_needs_a_note():
    stored(x="F").decide(said("accepted", gate=HIGH))
    withdraw = ["decide", "run", "--gate", HIGH, "--as", "withdrawn", "--by", "Bo"]
    assert "needs --note" in command(*withdraw).stderr
    assert command(*withdraw, "--note", "Too soon").returncode == 1
    assert "there is no decision to withdraw" in command(*withdraw, "--note", "Too soon").stderr
    assert verdict_in("run")["status"] == "block"


@pytest.mark.parametrize("has_id", [True, False])
def test_applying_a_file_again_changes_nothing(has_id):
    run = stored(x="F")
    draft = drafted(run, "accepted", "x") if has_id else said("accepted", "x")
    assert apply(draft).returncode == 0
    run.decide(said("regression", "x", "Bo"))
    before = {path: path.read_bytes() for path in run.path.glob("*.json*")}
    again = apply(draft)
    assert (again.returncode, "1 draft that had been applied before" in again.stdout) == (1, True)
    assert {path: path.read_bytes() for path in run.path.glob("*.json*")} == before


def test_a_stale_draft_is_named_and_the_rest_of_its_file_is_recorded():
    run = stored(x="F", y="F", z="F")
    drafts = [drafted(run, "accepted", name) for name in "xy"]
    drafts += [
        drafted(run, "accepted", "z", outputs="0-0"),
        drafted(run, "accepted", gate=HIGH, cases=[*"xyz"]),
    ]
    run.decide(said("regression", "x", "Bo"), said("read", "y", "Bo"))
    with pytest.raises(evalkit.InputError, match="conflicts with a newer decision: Bo"):
        run.decide(*drafts)
    done = apply(*drafts)
    assert (done.returncode, done.stdout.count("Skipped a stale draft")) == (1, 3)
    assert "x: `accepted` conflicts with a newer decision: Bo recorded `regression`" in done.stdout
    assert evalkit.load_run("run").results.decision.fillna("").tolist() == ["", "regression", "accepted", ""]


def test_a_draft_overrules_what_its_author_saw_and_their_own_earlier_draft():
    run = stored(x="F")
    run.decide(said("regression", "x", "Bo"))
    first, second = drafted(run, "accepted", "x"), drafted(run, "withdrawn", "x")
    assert apply(first).returncode == 0
    assert apply(first, second).returncode == 1


def test_a_draft_from_another_copy_of_the_folder_has_seen_none_of_this_ones_decisions():
    run = stored(x="F")
    run.decide(said("regression", "x", "Bo"))
    assert apply(drafted(run, "accepted", "x", seen="1@2001-01-01T00:00:00Z")).returncode == 1


@pytest.mark.parametrize(("time", "status"), [("2001-01-01T00:00:00Z", 0), ("2999-01-01T00:00:00Z", 1)])
def test_an_objection_from_an_old_page_counts_only_if_it_was_written_after_the_waiver(time, status):
    run = stored(x="F")
    objection = drafted(run, "regression", "x", time=time)
    run.decide(said("accepted", "x", "Bo"))
    assert apply(objection).returncode == status


def test_a_drafted_waiver_of_a_gate_covers_only_the_cases_that_its_author_saw():
    run = stored(x="F", y="F")
    run.decide(said("accepted", "y", "Bo"))
    waiver = drafted(run, "accepted", gate=HIGH, cases=gate_named(run, HIGH).cases)
    run.decide(said("withdrawn", "y", "Bo"))
    assert "does not cover y" in apply(waiver).stdout
    assert verdict_in("run")["status"] == "block"


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from(get_args(DecisionKind)), st.sampled_from("xy"), st.sampled_from("AB")),
        max_size=6,
    )
)
def test_whatever_was_decided_can_all_be_withdrawn(steps):
    shutil.rmtree("run", ignore_errors=True)
    run = stored(x="F", y="P")
    undecided = run.verdict.gates
    for step in steps:
        if step[0] != "withdrawn" or any(made.case_id == step[1] for made in data_of(run).decisions_in_force):
            run.decide(said(*step))
    for _ in steps:
        if data_of(run).decisions_in_force:
            run.decide(said("withdrawn", data_of(run).decisions_in_force[0].case_id))
    assert (data_of(run).decisions_in_force, run.verdict.gates, run.verdict.waivers) == ([], undecided, "")
