import json
import re
import shutil
from pathlib import Path

import pytest
import scripted_judge
from page_text import page_text
from support import REPOSITORY, case, command, data_of, recorded, verdict_in, write_lines, write_parameters
from traffic import first, log, served, sides

import evalkit
from evalkit.workflows.rollout.progress import stages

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
        r"\d\. [A-Z][a-z ]+? (pass|block|review|invalid|not run)",
        stages(data_of(evalkit.load_run(folder))).text,
    )


@pytest.mark.slow
def test_the_command_writes_every_report_and_none_holds_live_text(project):
    logs = write_lines("production.jsonl", private_log(0)), write_lines("shadow.jsonl", private_log(30))
    with Path("shadow.jsonl").open("a") as file:
        file.write('{"caseId": "ZEBRA')
    data_of(offline()).folder.write_report("report.html", "out of date")
    done = command("shadow", write_parameters(**sides(*logs, release="release")), "--out", "out")
    assert done.returncode == 1, done.stderr
    texts = {name: page_text(Path("out", name)) for name in PUBLISHED} | {"terminal": done.stdout}
    run = evalkit.load_run("out")
    texts["results"] = run.results.to_csv()
    assert [name for name, text in texts.items() if "zebra" in text.lower()] == []
    assert all(
        "1 torn last line" in texts[name] and "oom (10)" in texts[name]
        for name in ("summary.md", "report.html")
    )
    assert (
        "ZEBRA asks"
        in data_of(run).evidence[data_of(run).worst_first[0].case_id].case.input.messages[0]["content"]
    )
    assert re.search(r"Shadow</b> <span[^>]*>block<", Path("release/report.html").read_text())
    assert re.findall(r'<a href="#(\w+)">', texts["report.html"]) == ["Gates", "Figures", "Requests", "Next"]


def test_text_is_published_when_asked_for_and_the_users_rules_still_hold(project):
    rules = {"publish_text": True, "redact": {"patterns": ["asks"]}}
    shown = evalkit.shadow(sides(private_log(0), private_log(0), **rules)).published()
    one = next(iter(data_of(shown).evidence.values()))
    assert one.candidate[0].output.text == "ZEBRA answers"
    assert "asks" not in one.case.input.messages[0]["content"]


def test_decisions_renew_the_stages_own_verdict(project):
    run = evalkit.shadow(sides(log(), log(changes=first(12, CUT))), "out")
    assert data_of(run).worst_first[0].movement == "regressed"
    run.decide(*({"case_id": f"req-{n}", "decision": "accepted", "by": "a", "note": "b"} for n in range(12)))
    assert run.verdict.status == "block"
    run.decide(WAIVER)
    assert (verdict_in("out")["status"], verdict_in("out")["stage"]) == ("pass", "shadow")
    run.decide({"case_id": "req-0", "decision": "regression", "by": "a", "note": "wrong"})
    assert run.verdict.status == "block"


def test_a_difference_becomes_a_regression_case(project):
    run = evalkit.shadow(sides(log(), log(changes={7: CUT})), "out")
    assert data_of(run).worst_first[0].case_id == "req-7"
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
    assert standing("release") == []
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
    run.decide(
        {"case_id": data_of(run).worst_first[0].case_id, "decision": "regression", "by": "a", "note": "wrong"}
    )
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "statuses"), [("shadow", ["pass", "not run"]), ("canary", ["not run", "pass"])]
)
def test_the_notebook_takes_the_demo_through_its_stage(project, stage, statuses):
    done = command(
        REPOSITORY / f"notebooks/{stage}.ipynb", "done.ipynb", "-p", "out", "demo", program="papermill"
    )
    assert done.returncode == 0, done.stderr
    assert standing(f"demo/{stage}")[1:] == statuses
    assert "are simulated" in json.dumps(json.loads(Path("done.ipynb").read_text())["cells"])


def without_text(records, key=None, count=None):
    """The first records' answers move to `key`, or are left out."""
    for record in records[:count]:
        text = record.pop("text")
        record |= {key: text} if key else {}
    return records


def canary_on(production, candidate, out=None, triggers=None, **parameters):
    settings = {"triggers": {"stale_after": 1e12} | (triggers or {})}
    return evalkit.canary(sides(production, candidate, canary=settings, **parameters), out)


def reasons(run):
    return {gate.name: gate.status for gate in run.verdict.reasons}


@pytest.mark.parametrize("key", ["output", "answer", "response"])
def test_empty_answers_block_under_another_name_for_the_text(project, key):
    logs = without_text(log(), key), without_text(log(text=""), key)
    run = evalkit.shadow(sides(*logs))
    assert reasons(run) == {"blank": "block"}
    assert data_of(run).evidence[data_of(run).worst_first[0].case_id].baseline[0].output.text == "fine"
    assert reasons(canary_on(*logs))["other_endings"] == "block"


@pytest.mark.parametrize("count", [40, None])
def test_answers_that_only_the_candidate_logs_without_a_text_never_pass(project, count):
    logs = log(3000), without_text(log(3000), count=count)
    assert reasons(evalkit.shadow(sides(*logs))) == {"blank": "review"}
    assert reasons(evalkit.shadow(sides(*logs, shadow={"ignore": ["blank"]}))) == {}
    assert reasons(canary_on(*logs)) == {"data": "review"}
    assert reasons(canary_on(*logs, triggers={"ignore": ["other_endings"]})) == {}


def test_logs_without_texts_say_what_they_cannot_show_and_when_they_are_from(project):
    verdict = evalkit.shadow(sides(without_text(log()), without_text(log()))).verdict
    assert verdict.status == "pass"
    assert "empty ones are not seen" in next(gate.detail for gate in verdict.gates if gate.name == "blank")
    assert "from 2027-01-15 08:00 to 2027-01-15 08:06 UTC" in " ".join(verdict.notes)


def test_no_stage_passes_after_one_that_has_not(project):
    answers = {"baseline": recorded({"a": "P"}), "candidate": recorded({"a": "F"})}
    release = evalkit.evaluate({"cases": [case("a", "high")], **answers}, "release")
    mirror, held = sides(log(), log(changes=first(12, CUT)), release="release"), {"earlier_stages": "review"}
    assert reasons(evalkit.shadow(mirror, "shadow")) == {"cut_off": "block"} | held
    release.decide({"case_id": "a", "decision": "accepted", "by": "a", "note": "b"})
    shadow = evalkit.shadow(mirror, "shadow")
    assert reasons(shadow) == {"cut_off": "block"}
    assert reasons(canary_on(log(3000), log(3000), "canary", release="release")) == held
    shadow.decide(WAIVER)
    assert canary_on(log(3000), log(3000), "canary", release="release").verdict.status == "pass"


@pytest.mark.slow
def test_a_decision_on_a_stage_renews_its_releases_page(project):
    offline()
    evalkit.shadow(sides(log(), log(changes=first(12, CUT)), release="release"), "shadow")
    waiver = ["decide", "shadow", "--gate", "cut_off", "--as", "accepted", "--note", "on purpose"]
    assert command(*waiver).stderr == "evalkit: this decision also needs --by\n"
    assert command(*waiver, "--by", "a reviewer").returncode == 0
    page = Path("release/report.html").read_text()
    assert re.search(r"Shadow</b> <span[^>]*>pass<", page)
    # It has no judge, target or votes.
    assert not {"Judge", "Target", "People"} & set(re.findall(r'href="#(\w+)"', page))
    assert "What did people say" not in page


@pytest.mark.parametrize("lost", [{"q": None}, {"q": float("nan")}, {}])
def test_scores_that_the_shadow_alone_loses_never_pass(project, lost):
    scored = {"scores": {"q": 1}}
    production = write_lines("production.jsonl", log(**scored))
    mirror = log(changes=dict.fromkeys(range(0, 400, 20), scored), scores=lost)
    Path("shadow.jsonl").write_text("\n".join(map(json.dumps, mirror)))
    assert evalkit.shadow(sides(production, "shadow.jsonl")).verdict.status in ("review", "invalid")


def test_faithfulness_without_passages_never_passes(project, server):
    server.reply, judge = scripted_judge.reply, server.side("judge")
    run = evalkit.shadow(sides(log(), log(text="made up"), judge=judge, shadow={"sample": 20}))
    assert reasons(run) == {"metric:faithfulness": "review"}
