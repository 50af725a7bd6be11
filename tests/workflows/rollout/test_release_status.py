"""The offline gate, the shadow and the canary of a release share one status."""

import shutil
import sys
from pathlib import Path

import pytest
from support import case, command, data_of, recorded, verdict_in, write_parameters
from traffic import first, log, sides

import evalkit

pytestmark = pytest.mark.usefixtures("project")
GATE = {"cases": [case("a", "high"), case("b")], "baseline": recorded({"a": "P", "b": "F"})}
GATE["candidate"] = recorded({"a": "P", "b": "P"})
OBJECTION = {"case_id": "a", "decision": "regression", "by": "a reviewer", "note": "wrong"}
GOOD, BAD = log(3000), log(3000, first(600, {"error": "timeout"}))
FOLDERS = ("release", "shadow", "canary")


def look(out, candidate=GOOD, **more):
    return evalkit.canary(sides(GOOD, candidate, release="release") | more, out)


def statuses(*folders):
    stored = [verdict_in(folder)["status"] for folder in folders or FOLDERS]
    for folder, status in zip(folders or FOLDERS, stored, strict=True):
        assert evalkit.load_run(folder).verdict.status == status
        assert f"evalkit: {status.upper()}" in Path(folder, "summary.md").read_text()
    return stored


@pytest.fixture(autouse=True)
def passed(project):
    evalkit.evaluate(GATE, "release")
    evalkit.shadow(sides(log(), log(), release="release", shadow={"sample": 3}), "shadow")
    look("canary")
    assert statuses() == ["pass"] * 3


def test_stages_follow_a_release_that_is_blocked_after_they_passed():
    evalkit.load_run("release").decide(OBJECTION)
    assert statuses() == ["block", "review", "review"]
    assert "its offline gate blocks it" in Path("canary/summary.md").read_text()
    assert look("canary").verdict.status == "review"
    look("second", log(20))
    assert "Keep watching" not in Path("second/summary.md").read_text()
    look("second")
    evalkit.load_run("release").decide(OBJECTION | {"decision": "accepted"})
    assert statuses() == ["pass"] * 3


def test_stages_follow_a_release_that_is_gated_again():
    evalkit.evaluate(GATE | {"gates": {"min_fixed": 2}}, "release", reuse=True)
    assert statuses() == ["block", "review", "review"]


@pytest.mark.slow
def test_a_rollback_blocks_the_release_whatever_is_run_afterwards():
    look("second", BAD)
    assert statuses() == ["block"] * 3
    assert look("canary").verdict.status == look("third").verdict.status == "block"
    shutil.rmtree("second")
    assert look("second").verdict.status == "block"
    done = command("gate", write_parameters(**GATE), "--out", "release", "--reuse")
    assert done.returncode == 1
    assert "its canary was rolled back" in done.stdout
    assert verdict_in("release")["stages"] == {"offline": "pass", "shadow": "pass", "canary": "block"}
    assert evalkit.load_history("release").runs["status"].tolist() == ["block"]
    with pytest.raises(evalkit.InputError, match="did not pass"):
        evalkit.promote("release")


def test_an_approved_baseline_needs_review_once_its_canary_is_rolled_back():
    def next_release():
        return evalkit.evaluate(GATE | {"baseline": "approved"})

    evalkit.promote("release")
    assert next_release().verdict.status == "pass"
    look("second", BAD)
    verdict = next_release().verdict
    assert (verdict.status, [gate.name for gate in verdict.reasons]) == ("review", ["approval_stands"])
    assert "canary was rolled back" in verdict.reasons[0].detail


def test_a_verdict_that_could_not_be_rewritten_still_promotes_nothing():
    passing = Path("release/verdict.json").read_text()
    look("second", BAD)
    Path("release/verdict.json").write_text(passing)
    with pytest.raises(evalkit.InputError, match="did not pass"):
        evalkit.promote("release")


def test_another_canarys_rollback_runs_no_command_here():
    look("second", BAD)
    look("canary", canary={"on_rollback": [sys.executable, "-c", "open('ran', 'w')"]})
    assert not Path("ran").exists()


def test_a_person_can_waive_a_rollback_only_where_it_was_decided():
    second = look("second", BAD)
    waiver = {"decision": "accepted", "by": "a reviewer", "note": "an outage of the gateway"}
    with pytest.raises(evalkit.InputError, match="another stage"):
        evalkit.load_run("release").decide(waiver | {"gate": "later_stages"})
    second.decide(*(waiver | {"gate": gate.name} for gate in second.verdict.reasons))
    assert statuses() == ["pass"] * 3
    assert "rests on waivers: in the canary, a reviewer waived" in Path("release/summary.md").read_text()


def test_a_canary_that_turns_invalid_holds_the_release_until_it_works_again():
    with pytest.raises(evalkit.InputError, match="no log"):
        look("canary", "missing.jsonl")
    assert statuses("release", "shadow") == ["review", "review"]
    look("canary")
    assert statuses() == ["pass"] * 3


@pytest.mark.parametrize("stage", [evalkit.shadow, evalkit.canary])
def test_a_new_run_that_fails_at_once_is_not_hidden_by_an_older_one(stage):
    with pytest.raises(evalkit.InputError, match="no log"):
        stage(sides(GOOD, "missing.jsonl", release="release"), "second")
    assert look("canary").verdict.status == "review"
    assert statuses() == ["review"] * 3
    stage(sides(GOOD, GOOD, release="release"), "second")
    assert statuses() == ["pass"] * 3


def test_the_newest_step_of_a_ramp_decides_the_canary():
    assert look("second", log(20)).verdict.status == "review"
    look("canary")
    assert statuses() == ["review"] * 3
    look("second")
    look("canary", log(20))
    assert statuses("release", "second") == ["pass", "pass"]


def test_a_new_shadow_replaces_a_blocked_one_but_not_a_later_objection():
    evalkit.shadow(sides(log(), BAD[:400], release="release"), "outage")
    assert statuses() == ["block", "block", "review"]
    evalkit.shadow(sides(log(), log(), release="release"), "again")
    assert statuses() == ["pass"] * 3
    old = evalkit.load_run("shadow")
    old.decide(OBJECTION | {"case_id": data_of(old).worst_first[0].case_id})
    assert statuses("release", "again") == ["block", "block"]


def test_a_stage_cannot_leave_its_release():
    evalkit.load_run("release").decide(OBJECTION)
    assert look("canary", release=None).verdict.status == "review"
    evalkit.evaluate(GATE, "other")
    with pytest.raises(evalkit.InputError, match="follows the release"):
        look("canary", release="other")
    shutil.rmtree("release")
    shadow = evalkit.load_run("shadow")
    shadow.decide(OBJECTION | {"case_id": data_of(shadow).worst_first[0].case_id, "decision": "read"})
    assert shadow.verdict.status == "review"
