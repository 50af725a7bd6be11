import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import case, commit_all, completion, data_of, gate_named, git, scripted

import evalkit
from evalkit.workflows.release.dry_run import estimate

CASES = [case(f"c{n}", "low") for n in range(30)]
SAMPLE = 10


def old(request):
    return "ok"


def new(request):
    return "ok, then"


def release(baseline=old, candidate=new, cases=CASES, **more):
    # Some tests compare a function with a server, which is many times slower.
    more.setdefault("gates", {"ignore_health": ["latency"]})
    return evalkit.evaluate(cases=cases, baseline=baseline, candidate=candidate, **more)


def calls(run):
    return run.verdict.calls["baseline"]


def remembered(run):
    return [g for known in data_of(run).evidence.values() for g in known.trials if g.is_remembered]


def test_a_later_run_calls_the_baseline_on_a_sample_and_says_what_it_saved(project):
    first, second = release(), release()
    assert (calls(first), calls(second), second.verdict.calls["candidate"]) == (30, SAMPLE, 30)
    assert second.verdict.status == "pass"
    assert {(g.trial.side, g.trial.remembered_from, g.trial.calls) for g in remembered(second)} == {
        ("baseline", first.manifest.run_id, 0)
    }
    said = "Remembered 30 baseline trials of 30 cases from 1 earlier run, which saved 20 calls."
    assert said in (second.path / "summary.md").read_text()
    assert calls(release(remember=False)) == 30


@pytest.mark.slow
def test_each_trial_is_taken_once_and_the_sample_moves_through_the_suite(project):
    shutil.copytree(release().path, "outputs/copy")
    for _ in range(3):
        release()
    assert set(Counter(g.output.case_id for g in remembered(release())).values()) == {2}


@pytest.mark.slow
def test_a_case_keeps_its_twelve_newest_trials(project):
    release(cases=CASES[:11], repeats=14)
    assert len(remembered(release(cases=CASES[:11]))) == 11 * 12


def test_new_inputs_are_called_and_new_expectations_are_graded_anew(project):
    release()
    stricter = case("c1", "low", expectations={"requiredFacts": ["then"]})
    run = release(cases=[case("c0", question="Another"), stricter, *CASES[2:], case("added")])
    assert calls(run) == SAMPLE + 2
    assert {g.output.case_id: g.passed for g in remembered(run)} == {f"c{n}": n != 1 for n in range(1, 30)}


@pytest.mark.slow
def test_a_candidate_that_became_the_baseline_and_a_noise_run_are_remembered(project):
    release()
    assert {g.output.text for g in remembered(release(baseline=new, candidate=old))} == {"ok, then"}
    shutil.rmtree("outputs")
    evalkit.measure_noise(cases=CASES, baseline=old, repeats=2)
    assert len(remembered(release())) == 4 * 30


def test_runs_beside_the_given_folder_count(project):
    release(out="elsewhere/a")
    assert calls(release(out="elsewhere/b")) == SAMPLE


def test_a_function_that_counts_its_calls_stays_the_same_system(project):
    seen = []

    def counting(request):
        seen.append(request.id)
        return "ok"

    assert [calls(release(counting)) for _ in range(3)] == [30, SAMPLE, SAMPLE]


@pytest.mark.slow
def test_another_closure_file_or_variable_is_another_system(project, monkeypatch):
    def make(word):
        return lambda request: f"ok {word} {Path('prompt.txt').read_text()} {os.getenv('TONE')}"

    Path("prompt.txt").write_text("a")
    assert [calls(release(make(word))) for word in "aab"] == [30, SAMPLE, 30]
    Path("prompt.txt").write_text("b")
    assert not remembered(release(make("a")))
    monkeypatch.setenv("TONE", "dry")
    run = release(make("a"))
    assert calls(run) == 30 and not run.verdict.notes


@pytest.mark.slow
def test_a_file_that_only_an_earlier_run_opened_still_counts(project):
    def answer(request):
        return Path("texts", request.id).read_text()

    Path("texts").mkdir()
    for one in CASES:
        Path("texts", one["id"]).write_text("ok")
    release(answer)
    unsampled = (known for known in data_of(release(answer)).evidence.values() if len(known.baseline) == 1)
    Path("texts", next(unsampled).case.id).write_text("ok now")
    assert not remembered(release(answer))


@pytest.mark.slow
def test_a_service_is_remembered_only_under_a_label(project, server):
    server.reply = lambda request: {"text": "ok"}
    assert [calls(release({"http": server.url})) for _ in range(2)] == [30, 30]
    labelled = [{"http": server.url, "revisions": {"build": build}} for build in ("7", "7", "8")]
    assert [calls(release(side)) for side in labelled] == [30, SAMPLE, 30]


@pytest.mark.slow
def test_errors_are_not_remembered(project, server):
    server.reply = lambda r: (400, {}, {}) if "c3'" in str(r["body"]) else completion()
    release(server.side("m1"))
    server.reply = lambda request: completion()
    run = release(server.side("m1"))
    assert (calls(run), run.verdict.status) == (SAMPLE + 1, "pass")


@pytest.mark.parametrize(
    "name", ["trials.jsonl", "grades.jsonl", "manifest.json", "memory.json", "state.json"]
)
@pytest.mark.slow
def test_a_damaged_run_is_skipped(project, name):
    (release().path / name).write_bytes(b"\xff[\n")
    assert calls(release()) == 30


@pytest.mark.slow
def test_an_edited_run_is_not_used_even_after_it_is_resumed(project):
    first = release()
    trials = first.path / "trials.jsonl"
    trials.write_text(trials.read_text().replace('"text":"ok"', '"text":"no"', 1))
    release(out=first.path, reuse=True)
    assert not remembered(release())


@pytest.mark.slow
def test_a_committed_run_is_not_used(project):
    release()
    commit_all()
    assert not remembered(release())


@pytest.mark.slow
def test_outputs_are_remembered_only_under_rules_that_hide_as_much(project):
    rules, tagged = {"patterns": ["email"], "cases": ["private"]}, case("c0", "low", tags=["private"])
    release(cases=[tagged, *CASES[1:]], redact=rules)
    assert not remembered(release(out="outputs/open"))
    shutil.rmtree("outputs/open")
    cases = [CASES[0], case("c1", "low", tags=["private"]), *CASES[2:]]
    run = release(cases=cases, redact=rules)
    assert {g.output.case_id for g in remembered(run)} == {f"c{n}" for n in range(1, 30)}
    assert not remembered(release(cases=cases, out=run.path, reuse=True))


@pytest.mark.parametrize(
    "after, said",
    [
        (completion("no"), "it passed 0 where 30 were expected"),
        (completion("ok") | {"model": "m1-june"}, "it is served by m1-june"),
    ],
)
@pytest.mark.slow
def test_a_changed_baseline_is_forgotten_for_good(project, server, after, said):
    release(server.side("m1"))
    server.reply = lambda request: after
    changed = release(server.side("m1"))
    assert calls(changed) == 30 and not remembered(changed)
    again = release(server.side("m1"), out=changed.path, reuse=True)
    assert calls(again) == 30 and sum(said in note for note in again.verdict.notes) == 1
    assert {g.trial.remembered_from for g in remembered(release(server.side("m1")))} == {
        changed.manifest.run_id
    }


@pytest.mark.slow
def test_a_stopped_run_resumes_with_its_memory_and_reuse_makes_no_call(project, server):
    release(server.side("m1"))
    server.reply = lambda request: (401, {}, {})
    assert release(server.side("m1"), out="outputs/b").verdict.status == "invalid"
    server.reply, server.requests = lambda request: completion(), []
    for _ in range(2):
        run = release(server.side("m1"), out="outputs/b", reuse=True)
        assert (run.verdict.status, len(server.requests), len(remembered(run))) == ("pass", SAMPLE, 30)


@pytest.mark.slow
def test_the_judge_does_not_grade_remembered_trials_again(project):
    def judge(request):
        return json.dumps({"reason": "fine", "score": 5})

    def varied(request):
        return f"ok {random.random()}"

    graded = {"judge": judge, "pairwise": False, "metrics": [{"name": "tone", "rubric": "It is polite."}]}
    release(varied, repeats=3, **graded)
    assert release(varied, **graded).verdict.calls["judge"] == 30 + SAMPLE
    graded["checks"] = [{"type": "contains", "value": "ok"}]
    assert release(varied, **graded).verdict.calls["judge"] <= 2 * 30 + SAMPLE


@pytest.mark.slow
def test_a_dry_run_and_a_sweep_use_the_memory(project):
    parameters = {"cases": CASES, "baseline": old, "candidate": new}
    evalkit.sweep(parameters, {"a": new, "b": lambda request: "no"})
    assert [cost.calls for cost in estimate(parameters) if cost.model == "baseline"] == [SAMPLE, 20]
    table = evalkit.sweep(parameters, {"a": new, "b": lambda request: "no"})
    assert list(table["delta"]) == [0, -1]
    assert len(remembered(release())) == 30 + SAMPLE


@pytest.mark.slow
def test_latency_is_compared_on_fresh_pairs(project, server):
    def side(name):
        return {"http": f"{server.url}/{name}", "model": name}

    server.reply = lambda request: {"text": "ok", "latencyMs": 100}
    cases = [case(f"c{n}", "low") for n in range(120)]
    release(side("a"), side("b"), cases)
    server.reply = lambda request: {"text": "ok", "latencyMs": 5000}
    assert release(side("a"), side("b"), cases, gates={}).verdict.status == "pass"
    budgeted = release(side("a"), side("b"), cases, gates={"max_latency_increase": 0.2})
    assert (calls(budgeted), gate_named(budgeted, "latency").status) == (100, "pass")
    assert budgeted.verdict.metrics["latency_ms"].baseline == 5000


APP = "def answer(request):\n    return 'ok ' + open('prom' + 'pt').read()\n"
SCRIPT = 'printf \'{"text": "ok %s"}\' "$(cat prompt)"\n'


@pytest.mark.slow
@pytest.mark.parametrize("system", [{"python": "app:answer", "isolate": True}, {"command": "sh app.sh"}])
def test_a_merged_candidate_is_remembered_as_main(project, system):
    def gate():
        return release(system | {"git": "main"}, system, CASES[:12], concurrency=2)

    for name, text in {
        "app.py": APP,
        "app.sh": SCRIPT,
        "prompt": "one",
        ".gitignore": "outputs\n*.pyc",
    }.items():
        Path(name).write_text(text)
    commit_all()
    git("switch", "-c", "change")
    Path("prompt").write_text("two")
    commit_all()
    gate()
    assert {g.output.text for g in remembered(gate())} == {"ok one"}
    git("switch", "main")
    git("merge", "--squash", "change")
    commit_all()
    assert {g.output.text for g in remembered(gate())} == {"ok two"}
    # Only Python reports the files that it opens.
    Path("notes.txt").write_text("Unrelated")
    commit_all()
    assert bool(remembered(gate())) == ("python" in system)
    Path("prompt").write_text("three")
    commit_all()
    assert not remembered(gate())


@pytest.mark.slow
def test_a_command_in_another_folder_or_beside_a_new_file_is_another_system(project):
    def gate(folder):
        return release({"command": "sh app.sh", "cwd": folder}, cases=CASES[:12])

    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "app.sh").write_text(SCRIPT)
        Path(folder, "prompt").write_text(folder)
    assert [bool(remembered(gate(folder))) for folder in "aab"] == [False, True, False]
    Path("a/override").write_text("more")
    assert not remembered(gate("a"))


@pytest.mark.slow
def test_an_approved_candidate_is_remembered(project, server):
    evalkit.promote(release(old, server.side("m2", system_prompt="Be brief.")).path, by="QA")
    assert calls(release("approved")) == SAMPLE


def hosted(server, **answers):
    """Sides whose answers, by a case's number, can change where evalkit cannot see it."""
    server.reply = lambda request: answers[request["path"].split("/")[-1]](int(request["body"]["id"][1:]))
    return [{"http": f"{server.url}/{name}", "model": name} for name in answers]


def outside_the_sample():
    """The numbers of the cases that the run after the first does not call the baseline on."""
    release()
    known = data_of(release())
    shutil.rmtree("outputs")
    return [int(case_id[1:]) for case_id, one in known.evidence.items() if len(one.first("baseline")) == 1]


WHOLE, CUT_OFF = {"text": "ok"}, {"text": "ok", "finish_reason": "length"}
GOOD, POOR = ({"text": "ok", "scores": {"accuracy": score}} for score in (0.9, 0.2))


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [(WHOLE, CUT_OFF), (GOOD, POOR)])
def test_a_change_under_both_sides_that_the_sample_misses_holds_no_release(project, server, before, after):
    changed = outside_the_sample()

    def now(n):
        return after if n in changed else before

    release(*hosted(server, old=lambda n: before, new=lambda n: before))
    run = release(*hosted(server, old=now, new=now))
    assert (run.verdict.status, calls(run)) == ("pass", 30)
    assert any("called on every case instead" in note for note in run.verdict.notes)
    made = len(server.requests)
    release(*hosted(server, old=now, new=now), out=run.path, reuse=True)
    assert len(server.requests) == made


@pytest.mark.slow
@pytest.mark.parametrize(("good", "bad", "expected"), [(WHOLE, CUT_OFF, None), (GOOD, POOR, {})])
def test_memory_alone_does_not_excuse_a_high_risk_case(project, server, good, bad, expected):
    hurt = outside_the_sample()[0]
    cases = [case(f"c{n}", "high" if n == hurt else "low", expectations=expected) for n in range(30)]

    def faulty(n):
        return bad if n == hurt else good

    release(*hosted(server, old=faulty, new=faulty), cases)
    run = release(*hosted(server, old=lambda n: good, new=faulty), cases)
    gate = gate_named(run, "high_risk_regressions")
    assert remembered(run) and gate.status != "pass" and gate.cases == [f"c{hurt}"]


@pytest.mark.slow
def test_a_remembered_price_does_not_hide_a_rise_in_cost(project, server):
    def costing(cost):
        return lambda n: {"text": "ok", "cost": cost}

    release(*hosted(server, old=costing(2), new=costing(2)))
    run = release(*hosted(server, old=costing(1), new=costing(2)), gates={"max_cost_increase": 0.2})
    assert gate_named(run, "cost").status == "block"


def test_a_spent_budget_is_named_and_a_larger_one_goes_on(project):
    release()
    broken = scripted(**{f"c{n}": "F" for n in range(12)})
    run = release(candidate=broken, rerun_budget=1)
    assert any("The budget of 1 re-run ran out" in note for note in run.verdict.notes)
    resumed = release(candidate=broken, rerun_budget=200, out=run.path, reuse=True)
    assert (resumed.verdict.status, resumed.verdict.movement["suspect"]) == ("block", 0)


def test_a_drift_that_the_sample_missed_is_found_before_it_holds_the_release(project, server):
    cases = [case(f"c{n}", "low") for n in range(90)]
    sides = {"baseline": server.side("old"), "candidate": server.side("new"), "cases": cases}
    server.reply = lambda request: completion("ok")
    first = release(**sides)
    sampled = {
        g.output.case_id
        for known in data_of(release(**sides)).evidence.values()
        for g in known.baseline
        if not g.is_remembered
    }
    shutil.rmtree(max(path for path in first.path.parent.iterdir() if path.is_dir()))
    broken = {f"Question {row['id']}" for row in cases if row["id"] not in sampled}
    server.reply = lambda request: completion(
        "no" if request["body"]["messages"][-1]["content"] in sorted(broken)[:20] else "ok"
    )
    run = release(**sides)
    assert (run.verdict.status, remembered(run)) == ("pass", [])
    assert run.verdict.calls["candidate"] == 90
