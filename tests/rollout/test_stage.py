import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest
from support import REPOSITORY, case, command, recorded, verdict_in, write_lines, write_parameters
from traffic import first, log, served, sides

import evalkit
from evalkit.rollout.progress import stages
from evalkit.rollout.settings import ShadowSettings

PUBLISHED = ("verdict.json", "summary.md", "junit.xml", "release.ipynb", "report.html", "traffic.json")
CUT = {"finish": "length"}
WAIVER = {"gate": "cut_off", "decision": "accepted", "by": "a reviewer", "note": "shorter on purpose"}


def private_log(failing):
    records = []
    for number in range(200):
        record = served(number, text="ZEBRA answers", contexts=["ZEBRA's file"], model="ZEBRA")
        record |= {"caseId": f"ZEBRA-{number}@example.org", "input": "ZEBRA asks", "user": "ZEBRA"}
        if number < failing:
            record["error"] = ["ZEBRA could not be found", {"type": "ZEBRA is absent"}, {"type": "oom"}][
                number % 3
            ]
        records.append(record)
    return records


def offline(out="release"):
    return evalkit.evaluate(
        {"cases": [case("a")], **{s: recorded({"a": "P"}) for s in ("baseline", "candidate")}}, out
    )


def standing(folder):
    return re.findall(
        r"\d\. [A-Z][a-z ]+? (pass|block|review|invalid|not run)", stages(evalkit.load_run(folder)).text
    )


def test_the_command_writes_every_report_and_none_holds_live_text(project):
    logs = write_lines("production.jsonl", private_log(0)), write_lines("shadow.jsonl", private_log(30))
    with Path("shadow.jsonl").open("a") as file:
        file.write('{"caseId": "ZEBRA')
    offline().folder.write_report("report.html", "out of date")
    done = command("shadow", write_parameters(**sides(*logs, release="release")), "--out", "out")
    assert done.returncode == 1, done.stderr
    texts = {name: Path("out", name).read_text() for name in PUBLISHED} | {"terminal": done.stdout}
    run = evalkit.load_run("out")
    texts["results"] = run.results.to_csv()
    assert [name for name, text in texts.items() if "zebra" in text.lower()] == []
    assert all(
        "1 torn last line" in texts[name] and "oom (10)" in texts[name]
        for name in ("summary.md", "report.html")
    )
    assert "ZEBRA asks" in run.evidence[run.worst_first[0].case_id].case.input.messages[0]["content"]
    assert re.search(r"Shadow</b> <span[^>]*>block<", Path("release/report.html").read_text())


def test_text_is_published_when_asked_for_and_the_users_rules_still_hold(project):
    rules = {"publish_text": True, "redact": {"patterns": ["asks"]}}
    shown = evalkit.shadow(sides(private_log(0), private_log(0), **rules)).published()
    one = next(iter(shown.evidence.values()))
    assert one.candidate[0].output.text == "ZEBRA answers"
    assert "asks" not in one.case.input.messages[0]["content"]


def test_decisions_renew_the_stages_own_verdict(project):
    run = evalkit.shadow(sides(log(), log(changes=first(12, CUT))), "out")
    assert run.worst_first[0].movement == "regressed"
    run.decide(*({"case_id": f"req-{n}", "decision": "accepted", "by": "a", "note": "b"} for n in range(12)))
    assert run.verdict.status == "block"
    run.decide(WAIVER)
    assert (verdict_in("out")["status"], verdict_in("out")["stage"]) == ("pass", "shadow")
    run.decide({"case_id": "req-0", "decision": "regression", "by": "a", "note": "wrong"})
    assert run.verdict.status == "block"


def test_a_difference_becomes_a_regression_case(project):
    run = evalkit.shadow(sides(log(), log(changes={7: CUT})), "out")
    assert run.worst_first[0].case_id == "req-7"
    added = evalkit.add_case("cases.jsonl", run="out", case="req-7", answer="fine")
    assert (added.input.messages[0]["content"], added.input.vars) == ("Question 7", {"user": "u1"})


def test_a_folder_keeps_its_stage_its_traffic_and_its_settings(project):
    blocked = sides(log(), log(changes=first(12, CUT)))
    evalkit.shadow(blocked, "out")
    for parameters, cause in (
        (sides(log(), log()), "another candidate"),
        (blocked | {"shadow": {"ignore": ["cut_off"]}}, "these differ: ignore"),
        (blocked | {"gates": {"max_latency_increase": 9}}, "these differ: gates"),
    ):
        with pytest.raises(evalkit.InputError, match=cause):
            evalkit.shadow(parameters, "out")
    with pytest.raises(evalkit.InputError, match="holds a shadow stage"):
        offline("out")
    with pytest.raises(evalkit.InputError, match="holds the offline stage"):
        evalkit.shadow(blocked, offline().path)
    assert verdict_in("out")["status"] == "block"


def test_a_release_shows_its_stages(project):
    offline()
    assert standing("release") == ["pass", "not run", "not run"]
    run = evalkit.shadow(sides(log(), log(changes=first(12, CUT)), release="release"), "shadow")
    assert standing("release") == standing("shadow") == ["pass", "block", "not run"]
    run.decide(WAIVER)
    assert standing("release") == ["pass", "pass", "not run"]
    run.decide({"case_id": "req-0", "decision": "regression", "by": "a", "note": "wrong"})
    shutil.move("release", "parameters/elsewhere")
    assert standing("parameters/elsewhere") == ["pass", "block", "not run"]
    assert standing("shadow") == ["not run", "block", "not run"]


def test_a_release_that_moves_keeps_a_later_decision(project):
    offline()
    run = evalkit.shadow(sides(log(), log(), release="release"), "shadow")
    run.decide({"case_id": run.worst_first[0].case_id, "decision": "regression", "by": "a", "note": "wrong"})
    shutil.rmtree("shadow")
    assert standing("release") == ["pass", "block", "not run"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"baseline": {"recorded": "a.jsonl"}}, "candidate: is missing"),
        (sides("a.jsonl", "b.jsonl"), "candidate.recorded: there is no log at b.jsonl"),
        (sides("a.jsonl", "a.jsonl"), "give each side its own log"),
        (sides("a.jsonl", [], release="nowhere"), "release: nowhere is not a run folder"),
        (sides("a.jsonl", [], gates={"max_cost_increase": 0.1}), "only the offline gate enforces this"),
    ],
)
def test_bad_input_is_named(project, parameters, message):
    write_lines("a.jsonl", log(3))
    with pytest.raises(evalkit.InputError, match=message):
        evalkit.shadow(parameters)


def test_the_notebook_takes_the_demo_through_both_stages(project):
    done = command(
        REPOSITORY / "notebooks/rollout.ipynb", "done.ipynb", "-p", "out", "demo", program="papermill"
    )
    assert done.returncode == 0, done.stderr
    assert standing("demo/canary")[1:] == ["pass", "pass"]
    assert "are simulated" in json.dumps(json.loads(Path("done.ipynb").read_text())["cells"])


def test_every_setting_is_documented():
    words = set(re.findall(r"\w+", (REPOSITORY / "docs/rollout.md").read_text()))
    assert {field.name for field in msgspec.structs.fields(ShadowSettings)} <= words
