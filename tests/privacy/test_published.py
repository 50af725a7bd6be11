"""Markers are planted in a run, and searched for in all that it publishes."""

import json
import os
import re
import stat
from pathlib import Path

import pytest
from page_text import page_text, stepper_data
from planted import PRIVATE_ID, PUBLISHED, RULES, cases, markers_in, plant, published
from support import REPOSITORY, case, command, data_of, recorded, verdict_in, write_lines, write_parameters

import evalkit

RELEASE = REPOSITORY / "notebooks/release.ipynb"


def reports_without_kernel(folder):
    return published(folder)[2:]


def papermill(*arguments):
    return command(RELEASE, "executed.ipynb", *arguments, "-p", "out", "out", program="papermill")


@pytest.mark.slow
def test_plain_papermill_publishes_no_marker_and_the_page_s_decisions_apply(project):
    done = papermill("-f", plant())
    assert "the verdict is block" in done.stderr
    executed = Path("executed.ipynb")
    assert "widgets" in json.loads(executed.read_text())["metadata"]
    assert markers_in(done, executed, *published("out")) == []
    page = page_text(Path("out/report.html"))
    assert "Write to [redacted]" in page
    assert "shown team" in page

    overview, cases = stepper_data(page)
    drafts = [{"caseId": row["id"], "outputs": row["outputs"]} for row, _ in cases if row["risk"] == "high"]
    drafts += [
        {"gate": gate["name"], "outputs": overview["runHash"]}
        for gate in overview["gates"]
        if gate["name"] != "high_risk_regressions"
    ]
    signed = {"decision": "accepted", "by": "zqxby@example.invalid", "note": "Asked zqxnote@example.invalid"}
    decided = command("decide", "out", "--from", write_lines("drafts.jsonl", [d | signed for d in drafts]))
    assert decided.returncode == 0, decided
    assert markers_in(decided, *published("out")) == []
    assert "Asked [redacted]" in page_text(Path("out/report.html"))
    assert PRIVATE_ID in set(evalkit.load_run("out").decisions.case_id)


def test_the_search_finds_every_kind_of_marker_in_a_run_without_rules(project):
    run = evalkit.evaluate(plant(redact=None), "out")
    assert run.published() is run
    found = " ".join(markers_in(run.stepper()._repr_mimebundle_(), *reports_without_kernel("out")))
    names = "id tag question answer customer account tool key passage model error wholeanswer wholeerror"
    assert [name for name in names.split() if f"zqx{name}" not in found] == []


@pytest.mark.parametrize("rules", [RULES, {"everything": True, "patterns": ["email"]}])
def test_redaction_changes_no_verdict(project, rules):
    plain = evalkit.evaluate(plant(redact=None), "plain")
    done = command("gate", plant(redact=rules, remember=False), "--out", "out")
    run = evalkit.load_run("out")
    assert done.returncode == 1
    assert run.verdict.movement == plain.verdict.movement
    assert [(g.name, g.status, g.cases) for g in run.verdict.gates] == [
        (g.name, g.status, g.cases) for g in plain.verdict.gates
    ]
    # How many re-runs a case gets depends on the order in which the answers arrive.
    assert set(run.outputs.text.dropna()) == set(plain.outputs.text.dropna())
    view = run.published()
    tables = (table.to_csv() for table in (view.outputs, view.results, view.causes))
    assert (
        markers_in(done, data_of(view).evidence, view.manifest, *tables, *reports_without_kernel("out")) == []
    )


def test_the_judge_s_words_on_a_redacted_case_are_not_published(project):
    def judge(request):
        reason = "It names zqxjudged" if "@" in str(request.vars["material"]) else "Shown as it is"
        winner = "second" if "worse" in str(request.vars["material"].get("first")) else "first"
        choice = {"violated_by_first": [], "violated_by_second": [], "winner": winner, "serious": True}
        return {"reason": reason, "score": 3} | choice

    answers = {"a": "ok, worse, zqx@example.invalid", "b": "ok, worse"}
    parameters = {
        "cases": [case(case_id, "high") for case_id in answers],
        "baseline": recorded(dict.fromkeys(answers, "P")),
        "candidate": {"recorded": [{"caseId": case_id, "text": text} for case_id, text in answers.items()]},
        "judge": judge,
        "metrics": [{"name": "tone", "rubric": "Is it kind?", "threshold": 0.9}],
        "redact": {"patterns": ["email"]},
    }
    run = evalkit.evaluate(parameters, "out")
    assert "zqxjudged" in str(data_of(run).evidence["a"].preference)
    shown = str(run.published().stepper()._repr_mimebundle_())
    assert markers_in(shown, data_of(run.published()).evidence, *reports_without_kernel("out")) == []
    assert "Shown as it is" in str(data_of(run.published()).evidence["b"])


def test_a_live_view_stays_redacted_after_a_decision(project):
    view = evalkit.evaluate(plant(), "out").published()
    view.decide({"case_id": "legal 0", "decision": "accepted", "by": "A", "note": "On zqxnote"})
    view.reload()
    assert list(view.decisions.in_force) == [True]
    assert markers_in(view.stepper()._repr_mimebundle_(), view.decisions.to_csv()) == []


def test_rules_added_later_replace_the_reports(project):
    command("gate", plant(redact=None), "--out", "out")
    Path("out/report.html").write_text("zqxstale")
    Path("out/trials.jsonl").chmod(0o644)
    command("gate", plant(), "--out", "out", "--reuse")
    readable = [path for path in Path("out").glob("[!.]*") if path.stat().st_mode & 0o077]
    assert markers_in(*readable) == []


@pytest.mark.parametrize("rules", [None, RULES])
def test_only_published_files_are_readable_by_others(project, rules):
    before = os.umask(0)
    try:
        evalkit.evaluate(plant(redact=rules), "out")
    finally:
        os.umask(before)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path("out").glob("[!.]*")}
    shared = {name for name, mode in modes.items() if mode != 0o600}
    assert shared == {*PUBLISHED[2:], *([] if rules else ["manifest.json"])}
    assert all(modes[name] & stat.S_IROTH for name in shared)


@pytest.mark.parametrize("stage", ["capture", "gate"])
def test_calls_that_keep_failing_are_reported_redacted(project, server, stage):
    server.reply = lambda request: (400, {"error": {"message": f"bad: {request['body']['messages']}"}}, {})
    many = [case(f"c{n}", question="zqxquestion") for n in range(60)]
    sides = {"baseline": server.side("a"), "candidate": server.side("b")}
    done = command(stage, write_parameters(cases=many, **sides, redact="everything"), "--out", "out")
    assert done.returncode == 2
    assert "http_400: [redacted]" in done.stdout + done.stderr
    assert markers_in(done, *filter(Path.exists, published("out"))) == []


@pytest.mark.parametrize("rules", [{"patterns": ["email"]}, {"fields": ["vars"]}, {"patterns": ["("]}])
def test_an_error_about_input_quotes_nothing_private(project, rules):
    faulty = write_lines("faulty.jsonl", [case("a", risk="zqxrisk@example.invalid")])
    done = command("gate", plant(cases=faulty, redact=rules), "--out", "out")
    assert "faulty.jsonl:1: risk: [redacted]" in done.stderr.replace("'", "")
    assert markers_in(done, *filter(Path.exists, published("out"))) == []


@pytest.mark.slow
def test_another_engine_is_stopped_when_it_has_copied_private_parameters(project):
    done = papermill("-f", plant(cases=cases()), "--engine", "nbclient")
    assert "cases: papermill has copied this" in done.stderr
    assert not Path("out/trials.jsonl").exists()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"patterns": ["emails"]}, "did you mean 'email'"),
        ({"patterns": ["credit_card"]}, "did you mean 'card'"),
        ({"patterns": ["(a"]}, "not a valid pattern"),
        ({"fields": ["mesages"]}, "did you mean 'messages'"),
        ({"fields": ["contexts.txt"]}, "did you mean 'text'"),
        ({"fields": ["customer"]}, "vars.NAME"),
        ({"fields": ["vars.custmer"]}, "did you mean 'customer'"),
        ({"cases": ["legall"]}, "no case has the id or tag legall"),
        (["email"], "expected `everything`, or rules"),
    ],
)
def test_a_rule_that_would_hide_nothing_is_refused(project, rules, message):
    with pytest.raises(evalkit.InputError, match=re.escape(message)):
        evalkit.evaluate(plant(redact=rules), "out")
    assert not Path("out").exists()


def test_a_pattern_that_matches_evalkit_s_own_words_breaks_nothing(project):
    sides = {"baseline": recorded({"a": "P", "b": "P"}), "candidate": recorded({"a": "F", "b": "P"})}
    parameters = {"cases": [case("a", "high"), case("b")], **sides, "redact": {"patterns": [r"\w+"]}}
    view = evalkit.evaluate(parameters, "out").published()
    assert verdict_in("out")["status"] == "block"
    view.decide(
        {"case_id": data_of(view).worst_first[0].case_id, "decision": "accepted", "by": "A", "note": "Fine"}
    )
    assert verdict_in("out")["status"] == "pass"
