"""A canary that is watched through its logs."""

import os
import sys
import time
from pathlib import Path

import pytest
from canary_support import logs, requests
from page_text import page_text
from support import command, data_of, gate_named, verdict_in, write_lines, write_parameters

from evalkit import InputError, canary, load_run
from evalkit.workflows.rollout.canary import views

pytestmark = pytest.mark.usefixtures("project")
COUNT_RUNS = [sys.executable, "-c", "import os; open('ran', 'a').write(os.environ['EVALKIT_RUN'] + '\\n')"]


def healthy(ago=None, **settings):
    return logs(requests(12_000, ago=ago), requests(8000, ago=ago), **settings)


def failing(**settings):
    return logs(requests(3000), requests(400, errors=0.2), **settings)


def reasons(run):
    return [gate.name for gate in run.verdict.reasons]


@pytest.mark.slow
def test_the_command_with_the_least_parameters():
    parameters = failing()
    del parameters["canary"]
    done = command("canary", write_parameters("p.yaml", **parameters), "--out", "out")
    assert done.returncode == 1, done.stderr
    assert "errors: worse than the baseline" in done.stdout
    assert "has changed nothing" in done.stdout
    assert verdict_in("out")["status"] == "block"
    assert "other_endings" in page_text(Path("out/report.html"))
    assert not [file for file in Path("out").iterdir() if "private words" in page_text(file)]


@pytest.mark.parametrize(
    ("without", "missing"),
    [
        ((), "queue_p95"),
        (("time", "latencyMs", "finishReason"), "cut_off, latency_p50, latency_p95, queue_p95"),
        (("text", "finishReason"), "cut_off, other_endings, queue_p95"),
    ],
)
def test_a_healthy_canary_is_promoted_on_what_can_be_measured(without, missing):
    old, new = (
        [{"text": None} | row for row in requests(count, ago=0, without=without)] for count in (12_000, 8000)
    )
    run = canary(logs(old, new))
    assert run.verdict.status == "pass"
    assert f"Not measured, since neither side has the data: {missing}." in run.verdict.notes


@pytest.mark.parametrize(
    ("change", "trigger"),
    [({"errors": 0.05}, "errors"), ({"cut_off": 0.08}, "cut_off"), ({"slowed": 1.6}, "latency_p50")],
)
def test_each_harm_is_rolled_back(change, trigger):
    assert gate_named(canary(logs(requests(6000), requests(1000, **change))), trigger).status == "block"


def test_empty_answers_are_rolled_back():
    new = [row | {"text": ""} if n % 5 == 0 else row for n, row in enumerate(requests(500))]
    assert gate_named(canary(logs(requests(3000), new)), "other_endings").status == "block"


def test_a_slow_tail_is_rolled_back():
    new = [row | {"latencyMs": 60_000} if n % 10 == 0 else row for n, row in enumerate(requests(1000))]
    assert gate_named(canary(logs(requests(6000), new)), "latency_p95").status == "block"


@pytest.mark.parametrize(("latency", "status"), [(100, "pass"), (110, "pass"), (130, "block")])
def test_steady_latency_is_held_to_its_margin(latency, status):
    old, new = ([row | {"latencyMs": ms} for row in requests(2000)] for ms in (100, latency))
    assert gate_named(canary(logs(old, new)), "latency_p95").status == status


@pytest.mark.parametrize(("old", "new"), [(0, 0), (3000, 0), (0, 3000), (900, 100)])
def test_too_little_traffic_keeps_watching(old, new):
    run = canary(logs(requests(old), requests(new)))
    assert run.verdict.status == "review"
    assert views.triggers(data_of(run)).text
    assert views.evidence(data_of(run)).layout.height


def test_a_figure_that_only_the_baseline_logs_holds_the_promotion():
    run = canary(logs(requests(12_000), requests(8000, without=["latencyMs"])))
    assert reasons(run) == ["latency_p50", "latency_p95"]


def test_a_failing_baseline_excuses_nothing():
    run = canary(logs(requests(3000, errors=1), requests(3000, errors=1)))
    assert run.verdict.status == "review"


def test_old_logs_are_not_promoted_unless_that_is_allowed():
    run = canary(healthy(ago=7200))
    assert reasons(run) == ["data"]
    assert "2 hours ago" in gate_named(run, "data").detail
    assert canary(healthy(ago=7200, triggers={"stale_after": 10**6})).verdict.status == "pass"


def test_old_logs_can_still_roll_back():
    run = canary(logs(requests(3000, ago=10**6), requests(400, errors=0.2, ago=10**6)))
    assert run.verdict.status == "block"


def test_a_canary_that_has_gone_quiet_is_not_promoted():
    run = canary(logs(requests(12_000, ago=0), requests(8000, ago=600)))
    assert "the canary went quiet 10 minutes before" in gate_named(run, "data").detail


def test_without_times_the_files_tell_what_is_stale():
    parameters, long_ago = healthy(time_limit=0.01), (time.time() - 7200,) * 2
    os.utime("canary.jsonl", long_ago)
    assert reasons(canary(parameters)) == ["data"]
    os.utime("production.jsonl", long_ago)
    assert reasons(canary(parameters)) == []
    assert reasons(canary(parameters, watch=True)) == ["data"]


def test_an_outage_before_the_canary_hides_nothing():
    old = requests(2000, errors=0.5, ago=3600, seed=1) + requests(6000, ago=0)
    run = canary(logs(old, requests(1000, errors=0.05, ago=0)))
    assert run.verdict.status == "block"
    assert "of 6,000)" in gate_named(run, "errors").detail


def test_a_rotated_log_is_not_promoted():
    canary(logs(requests(12_000), requests(9000)), "out")
    assert "shrunk" in gate_named(canary(healthy(), "out"), "data").detail


def test_a_torn_line_is_reported_and_many_bad_lines_hold_the_promotion():
    parameters = healthy()
    with Path("canary.jsonl").open("a") as log:
        log.write('{"caseId": "x", "te')
    run = canary(parameters)
    assert run.verdict.status == "pass"
    assert "torn" in " ".join(run.verdict.notes)
    with Path("canary.jsonl").open("a") as log:
        log.write("\nTraceback\n" * 90)
    assert canary(parameters).verdict.status == "review"
    with Path("canary.jsonl").open("a") as log:
        log.write("Traceback\n" * 900)
    with pytest.raises(InputError, match="unreadable"):
        canary(parameters)


@pytest.mark.parametrize(
    "triggers",
    [{"errors": {"margin": 0.2}}, {"ignore": ["cut_off"]}, {"false_alarm_rate": 0.2}, {"stale_after": 1e6}],
)
def test_loosened_triggers_give_at_best_review(triggers):
    canary(logs([], []), "out")
    assert reasons(canary(healthy(triggers=triggers), "out")) == ["triggers_frozen"]


def test_loosening_prevents_no_rollback_and_tightening_applies():
    canary(logs([], []), "one")
    assert canary(failing(triggers={"ignore": ["errors"]}), "one").verdict.status == "block"
    assert canary(healthy(), "two").verdict.status == "pass"
    tight = {"errors": {"margin": 0.0001, "relative": 0}}
    assert reasons(canary(healthy(triggers=tight), "two")) == ["errors"]


def test_a_rollback_is_final_and_its_command_runs_once():
    first = canary(failing(on_rollback=COUNT_RUNS), "out")
    assert gate_named(first, "rollback_command").status == "pass"
    assert canary(healthy(on_rollback=COUNT_RUNS), "out").verdict.status == "block"
    assert load_run("out").verdict.status == "block"
    assert Path("ran").read_text().splitlines() == [str(first.path)]


def test_no_other_verdict_runs_the_command():
    assert canary(healthy(on_rollback=COUNT_RUNS)).verdict.status == "pass"
    assert canary(logs([], [], on_rollback=COUNT_RUNS)).verdict.status == "review"
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("sh -c 'echo no route $ROUTE_API_KEY; exit 4'", "status 4. no route [secret hidden"),
        (["./no-such-program"], "could not be started"),
        (["sleep", "60"], "was stopped after"),
    ],
)
def test_a_failed_command_is_reported(program, said, monkeypatch):
    monkeypatch.setenv("ROUTE_API_KEY", "k3y-9f8e7d6c5b4a3210")
    run = canary(failing(on_rollback=program, rollback_timeout=0.1 if "sleep" in program else 60))
    assert run.verdict.status == "block"
    assert said in gate_named(run, "rollback_command").detail


def test_watch_waits_for_the_log_and_follows_it():
    parameters, new, sizes = (
        logs(requests(6000), [], every=0.01),
        requests(900, errors=0.1),
        iter([2, 900]),
    )
    Path("canary.jsonl").unlink()
    run = canary(parameters, watch=True, on_look=lambda _: write_lines("canary.jsonl", new[: next(sizes)]))
    assert run.verdict.status == "block"
    assert len(list(Path("outputs").iterdir())) == 1
    assert list(views.evidence(data_of(run)).data[0].x) == [0, 2, 900]
    assert "90 of 900" in views.triggers(data_of(run)).text


@pytest.mark.slow
def test_watch_ends_at_its_time_limit():
    parameters = logs(requests(90), requests(10), every=0.1, time_limit=0.3)
    done = command("canary", write_parameters("p.yaml", **parameters), "--watch")
    assert done.returncode == 3
    assert "time limit" in done.stderr


def test_a_look_that_fails_leaves_no_promotion_behind():
    path = write_parameters("p.yaml", **healthy())
    assert canary(path, "out").verdict.status == "pass"
    Path("canary.jsonl").unlink()
    assert command("canary", path, "--out", "out").returncode == 2
    assert verdict_in("out")["status"] == "invalid"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidate": None}, "give its traffic once"),
        ({"candidate": {"recorded": "production.jsonl"}}, "both read"),
        ({"canary": {"errors": 0.1}}, "under triggers"),
        ({"canary": {"triggers": {"errors": {"margin": 5}}}}, "margin"),
        ({"canary": {"on_rollback": "a && b"}}, "no shell"),
        ({"canary": {"on_rollback": "a 'b"}}, "quotation"),
        ({"canary": {"since": "yesterday"}}, "since"),
    ],
)
def test_bad_parameters_are_named(change, message):
    with pytest.raises(InputError, match=message):
        canary(logs([], []) | change)
