"""What earlier versions stored must always open, whole. tests/fixtures/README.md describes the folders."""

import json
import shutil
from pathlib import Path

import msgspec
import pandas as pd
import pytest
import scripted_judge
from page_text import page_text
from support import REPOSITORY, case, command, gate_named, git, verdict_in, write_parameters

import evalkit

STORED = REPOSITORY / "tests/fixtures/format-1"
RELEASES = ["release", "judged", "function", "endpoint", "redacted", "compare"]
STAGES = ["shadow", "canary"]
RUNS = [*RELEASES, *STAGES, "release/target", "noise/prod"]
SIGNED = {"by": "another reviewer", "note": "Seen."}
REFUND = [case("refund", "high", "Can I get a refund?", {"requiredFacts": ["30 days"]})]


@pytest.fixture(autouse=True)
def stored_project(project):
    shutil.copytree(STORED, project, dirs_exist_ok=True)


def read_lines(path):
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text().splitlines()]


def rows(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


def restricted_to(stored, opened):
    """What was opened, without the fields that later versions have added."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        return {key: restricted_to(stored[key], opened[key]) for key in opened if key in stored}
    if isinstance(stored, list) and isinstance(opened, list | tuple) and len(stored) == len(opened):
        return list(map(restricted_to, stored, opened))
    return opened


def assert_whole(opened, stored):
    assert restricted_to(stored, opened) == stored


def gate_statuses(verdict):
    return {gate["name"]: gate["status"] for gate in verdict["gates"]}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_as_it_was_recorded(name):
    folder = STORED / "outputs" / name
    run = evalkit.load_run(f"outputs/{name}")

    assert_whole(msgspec.to_builtins(run.verdict), verdict_in(folder))
    assert_whole(msgspec.to_builtins(run.manifest), json.loads((folder / "manifest.json").read_text()))
    assert_whole(msgspec.to_builtins(run.votes), read_lines(folder / "votes.jsonl"))
    assert_whole(rows(run.published().results), rows(pd.read_parquet(folder / "results.parquet")))
    shown = [line for line in read_lines(STORED / "tables.jsonl") if line["run"] == name]
    for table in ("outputs", "decisions"):
        assert_whole(rows(getattr(run, table)), [line["row"] for line in shown if line["table"] == table])


@pytest.mark.parametrize("name", [*RELEASES, "shadow"])
def test_a_new_decision_keeps_the_verdict_and_the_earlier_decisions(name):
    folder = f"outputs/{name}"
    before = evalkit.load_run(folder)
    earlier, case_id = len(before.decisions), before.results.case_id.iloc[-1]
    signature = ["--by", SIGNED["by"], "--note", SIGNED["note"]]

    done = command("decide", folder, "--case", case_id, "--as", "read", *signature)

    assert done.stdout.startswith("Recorded 1 decision."), done.stderr
    after = evalkit.load_run(folder)
    assert after.verdict.status == before.verdict.status
    assert_whole(gate_statuses(verdict_in(folder)), gate_statuses(verdict_in(STORED / folder)))
    assert after.results.movement.tolist() == before.results.movement.tolist()
    assert after.decisions.in_force.tolist() == [True] * (earlier + 1)


@pytest.mark.parametrize(
    ("subject", "gate"),
    [
        ({"case_id": "refund"}, "high_risk_regressions"),
        ({"case_id": "seats"}, "high_risk_regressions"),
        ({"gate": "medium_risk_regressions"}, "medium_risk_regressions"),
    ],
)
def test_withdrawing_an_old_decision_blocks_the_release_and_holds_its_stages(subject, gate):
    release = evalkit.load_run("outputs/release")
    release.decide({"decision": "withdrawn", **subject, **SIGNED})

    assert [(reason.name, reason.status) for reason in release.verdict.reasons] == [(gate, "block")]
    assert [verdict_in(f"outputs/{stage}")["status"] for stage in STAGES] == ["review", "review"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*RELEASES, *STAGES])
def test_a_run_is_reported(name):
    folder = Path("outputs", name)
    done = command("report", folder)

    assert done.returncode == 0, done.stderr
    status = verdict_in(STORED / folder)["status"]
    assert done.stdout.startswith(status.upper())
    assert verdict_in(folder)["status"] == status
    page = page_text(folder / "report.html")
    assert ("rests on waivers: reviewer" in page) == (folder / "decisions.jsonl").exists()
    assert "kim@example.com" not in page and "Hartwell" not in page


@pytest.mark.parametrize(
    ("name", "kind"), [("release", "release"), ("release/target", "measurement"), ("noise/prod", "noise")]
)
def test_a_run_stored_without_its_kind_gets_the_right_one(name, kind):
    assert evalkit.load_run(f"outputs/{name}").manifest.kind == kind


def test_redaction_still_applies():
    run = evalkit.load_run("outputs/redacted")
    assert "Ask [redacted]." in set(run.published().outputs.text)
    assert "Hartwell" in run.outputs.to_csv()
    assert "Hartwell" not in run.published().outputs.to_csv()


def test_an_adjudication_applies_to_a_new_run_with_the_same_answers(server):
    server.reply = scripted_judge.reply
    outputs = evalkit.load_run("outputs/judged").outputs
    baseline, candidate = (
        dict(outputs[outputs.side == side][["case_id", "text"]].values) for side in ("baseline", "candidate")
    )
    parameters = scripted_judge.release(server, baseline, candidate, [case("a", "high"), case("b")])

    assert evalkit.evaluate(parameters).verdict.status == "pass"
    Path("adjudications.jsonl").unlink()
    assert gate_named(evalkit.evaluate(parameters), "judge_regressions").status == "review"


def test_a_noise_run_opens_as_a_study():
    study = evalkit.load_noise("outputs/noise/prod")
    assert [flaky.case.id for flaky in study.flaky] == ["b"]
    assert study.spreads[0].run_sd == pytest.approx(0.19245, abs=1e-5)


def test_an_approved_commit_runs(monkeypatch):
    # With the same date, author and message, this is the commit that was approved.
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    git("init", "--initial-branch=main")
    git("add", "assistant.py")
    git("commit", "--message", "A change")
    Path("assistant.py").write_text('def answer(request):\n    return "Always."\n')

    run = evalkit.evaluate(
        {"cases": REFUND, "baseline": "approved", "candidate": {"python": "assistant:answer"}}
    )
    assert run.results.movement.tolist() == ["regressed"]


def test_an_approved_endpoint_resolves():
    sides = {
        "baseline": {"approved": "parameters/endpoint.json"},
        "candidate": {"python": "assistant:answer"},
    }
    done = command("gate", write_parameters(cases=REFUND, **sides), "--dry-run")
    assert done.returncode == 0, done.stderr


def test_approved_outputs_are_the_baseline():
    (cases,) = Path("outputs/release").glob("cases-*.jsonl")
    baseline = {"approved": "parameters/outputs.json"}
    run = evalkit.evaluate({"cases": str(cases), "baseline": baseline, "candidate": lambda request: "ok"})
    assert run.results.movement.tolist() == ["fixed"] * 3 + ["preserved_pass"] * 2


def test_the_history_lists_every_release():
    history = evalkit.load_history("outputs")

    statuses = {f"outputs/{name}": verdict_in(f"outputs/{name}")["status"] for name in RELEASES}
    assert dict(history.runs[["folder", "status"]].values) == statuses
    assert sorted(skipped.folder for skipped in history.skipped) == ["outputs/canary", "outputs/shadow"]
    assert history.trend().shape[0] == len(RELEASES)
    assert history.case("invoice").movement.tolist() == ["regressed"]


def test_a_single_run_folder_opens_and_takes_decisions(project):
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
