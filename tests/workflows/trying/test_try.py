"""`evalkit try`: the candidate alone, on chosen cases."""

import re
from pathlib import Path

import pytest
import scripted_judge
from support import case, commit_all, completion, recorded, scripted, write_parameters

import evalkit
from evalkit.cli import main
from evalkit.files.store import RunFolder

CASES = [case("a", tags=["billing"]), case("b", tags=["billing"]), case("c", tags=["api"]), case("d")]


def tried(found):
    return sorted(set(found.outputs.query("side == 'candidate'")["case_id"]))


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_command_prints_answers_and_reasons_and_needs_no_baseline(project, server, capsys):
    server.reply = lambda request: completion(
        "ok" if "Question a" in str(request["body"]) else "No\x1b[2J\nway"
    )
    parameters = write_parameters(cases=CASES, candidate=server.side("m"))
    assert main(["try", parameters, "--case", "a", "--case", "c"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"PASS  a .*\n  Asked: +Question a\n  Answer: +ok\n", printed)
    assert re.search(r'FAIL  c .*\n.*\n  Answer: +No\\x1b\[2J\n +way\n  Reason: +required fact "ok"', printed)
    assert "Tried 2 cases: 1 passed, 1 failed." in printed
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "abcd"),
        ({"case": "d", "tag": ["api"]}, "cd"),
        ({"failed": "outputs/release"}, "bcd"),
        ({"failed": "outputs/release", "tag": "billing"}, "b"),
        ({"tag": "billing", "sample": 9}, "ab"),
    ],
)
@pytest.mark.slow
def test_ids_and_tags_add_up_and_the_other_options_narrow_them(project, options, expected):
    sides = [recorded(dict(zip("abcd", letters, strict=True))) for letters in ("FPFP", "PFFE")]
    evalkit.evaluate(cases=CASES, baseline=sides[0], candidate=sides[1], out="outputs/release")
    assert tried(evalkit.try_cases(cases=CASES, candidate=sides[1], **options)) == list(expected)


@pytest.mark.slow
def test_a_sample_is_the_same_each_time_and_a_long_try_shows_only_what_did_not_pass(project):
    cases = [case(f"n{n}") for n in range(60)]
    first, again, other = (
        evalkit.try_cases(cases=cases, candidate=scripted(), sample=5, seed=seed) for seed in (0, 0, 1)
    )
    assert tried(first) == tried(again) != tried(other) and len(tried(first)) == 5
    printed = str(evalkit.try_cases(cases=cases, candidate=scripted(n7="F")))
    assert "FAIL  n7" in printed and "PASS" not in printed and "Not shown: 59 cases" in printed


def test_failures_are_tried_again_in_one_folder_until_none_is_left(project):
    loop = {"cases": CASES, "candidate": scripted(a="F|P", b="FF|P"), "out": "outputs/loop"}
    assert evalkit.try_cases(**loop).failed == ["a", "b"]
    assert evalkit.try_cases(**loop, failed="outputs/loop").failed == ["b"]
    assert list(evalkit.load_run("outputs/loop").outputs["text"]) == ["ok", "no"]
    assert tried(evalkit.try_cases(**loop, failed="outputs/loop")) == ["b"]
    for _ in range(2):
        assert "since none had failed" in str(evalkit.try_cases(**loop, failed="outputs/loop"))


def test_a_try_is_never_a_release(project):
    sides = {"cases": CASES, "baseline": recorded(dict.fromkeys("abcd", "P")), "candidate": scripted()}
    release = evalkit.evaluate(**sides, out="outputs/release")
    folder = evalkit.try_cases(**sides, out="outputs/tried").path
    evalkit.try_cases(**sides)
    assert not (folder / "verdict.json").exists() and evalkit.load_run(folder).verdict.status == "invalid"
    assert len(evalkit.load_history().runs) == 1
    assert RunFolder.latest(project / "outputs").path == release.path
    with pytest.raises(evalkit.InputError, match="holds a try"):
        evalkit.promote(folder, by="QA", reason="It looks fine")
    with pytest.raises(evalkit.InputError, match="holds a try"):
        evalkit.compare(folder)
    with pytest.raises(evalkit.InputError, match="name the offline gate's run folder"):
        evalkit.shadow(baseline=sides["baseline"], candidate=recorded({"a": "P"}), release=str(folder))
    with pytest.raises(evalkit.InputError, match="holds a try"):
        evalkit.evaluate(**sides, out=folder, reuse=True)


@pytest.mark.parametrize("step", ["capture", "gate"])
@pytest.mark.slow
def test_it_leaves_a_releases_folder_as_it_is(project, server, step, capsys):
    parameters = write_parameters(cases=CASES, baseline=server.side("old"), candidate=server.side("new"))
    main([step, parameters, "--out", "outputs/release"])
    before, calls = files_in("outputs/release"), len(server.requests)
    assert main(["try", parameters, "--out", "outputs/release"]) == 2
    assert "is not a try" in capsys.readouterr().err
    assert (files_in("outputs/release"), len(server.requests)) == (before, calls)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tag", "biling"], "no case has the tag 'biling'; did you mean 'billing'?"),
        (["--case", "z"], "there is no case 'z'"),
        (["--sample", "0"], "sample:"),
        (["--failed", "absent"], "absent is not a run folder"),
    ],
)
def test_a_choice_that_names_nothing_is_refused(project, server, capsys, options, message):
    assert main(["try", write_parameters(cases=CASES, candidate=server.side("m")), *options]) == 2
    assert message in capsys.readouterr().err
    assert server.requests == [] and not Path("outputs").exists()


@pytest.mark.parametrize(("status", "message"), [(401, "stopped early"), (404, "no case got an answer")])
def test_a_system_that_never_answers_exits_with_2(project, server, capsys, status, message):
    server.reply = lambda request: (status, {"error": {"message": "No."}}, {})
    assert main(["try", write_parameters(cases=CASES, candidate=server.side("m"))]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and "ERROR  a" in printed.out


def test_what_is_printed_is_redacted_also_where_a_rule_names_a_case_that_is_not_tried(project):
    rules = {"patterns": ["email"], "cases": ["api", "d"]}
    found = evalkit.try_cases(
        cases=CASES,
        candidate=lambda request: f"Ask {request.id}@example.com, {request.id * 9}",
        redact=rules,
        case=["a", "d"],
    )
    assert "a" * 9 in str(found)
    assert not re.search("@example.com|ddddddddd|Question d", str(found))


def test_a_text_file_of_questions_is_enough_to_start(project):
    Path("questions.txt").write_text(
        "\ufeff1. Refund?\r\n\r\n2. [urgent] Où est 7?\r\n3. Refund?\r\n", "utf-8"
    )
    found = evalkit.try_cases(cases="questions.txt", candidate=lambda question: "It depends.")
    assert list(found.outputs["question"]) == ["Refund?", "[urgent] Où est 7?"]
    assert "2 unchecked" in str(found) and "PASS" not in str(found) and "1 left out" in str(found)


def test_it_shows_the_difference_from_the_remembered_baseline_and_never_calls_it(project, server):
    failing = {"old": "Question b", "new": "Question z", "edited": "Question a"}
    server.reply = lambda r: completion("no" if failing[r["body"]["model"]] in str(r["body"]) else "ok")
    given = {"cases": CASES, "baseline": server.side("old")}
    evalkit.evaluate(**given, candidate=server.side("new"), confirm=False)
    server.requests.clear()
    given |= {"candidate": server.side("edited"), "case": ["a", "b", "c"]}
    printed = str(evalkit.try_cases(**given))
    assert re.search(r"FAIL  a  \(newly failing.*\n(.+\n)+  Baseline: \(passed 1 of 1\) ok\n", printed)
    assert "PASS  b  (newly passing" in printed and "(passed 1 of 1) the same answer" in printed
    assert "earlier answers to 3 cases: 1 newly failing, 1 newly passing." in printed
    assert [request["body"]["model"] for request in server.requests] == ["edited"] * 3

    reworded = [case("a", question="Another question")]
    for change in ({"baseline": server.side("other")}, {"remember": False}, {"cases": reworded, "case": "a"}):
        assert "Baseline:" not in str(evalkit.try_cases(**given | change))


def test_a_recorded_baseline_is_shown_and_one_that_cannot_be_built_stops_nothing(project):
    given = {"cases": CASES, "candidate": scripted(a="F"), "case": "a"}
    assert "newly failing" in str(evalkit.try_cases(**given, baseline=recorded({"a": "PP", "b": "F"})))
    printed = str(evalkit.try_cases(**given, baseline="approved"))
    assert "1 failed" in printed and "The baseline's answers are not shown" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "side", [{"python": "tried_app:answer", "isolate": True}, {"command": "sh answer.sh"}]
)
def test_the_main_branch_is_remembered_while_the_working_tree_is_edited(project, side):
    def write(answer):
        Path("tried_app.py").write_text(f"def answer(question):\n    return {answer!r}\n")
        Path("answer.sh").write_text(f"echo '\"{answer}\"'\n")

    write("ok")
    Path(".gitignore").write_text("outputs\n__pycache__\n")
    parameters = write_parameters(cases=CASES, baseline=side, candidate=side)
    commit_all()
    write("ok then")
    evalkit.evaluate(parameters)
    write("no")
    assert "FAIL  a  (newly failing" in str(evalkit.try_cases(parameters, case="a"))


def test_a_judge_grades_a_try_and_is_not_paid_again_in_the_same_folder(project, server):
    server.reply = scripted_judge.reply
    cases = [case("a", expectations={"requiredFacts": ["Ice floats."]}, grading="judge")]
    given = {"cases": cases, "candidate": lambda request: "Ice floats.", "judge": server.side("judge")}
    assert evalkit.try_cases(**given, out="outputs/t").failed == []
    asked = len(server.requests)
    assert evalkit.try_cases(**given, out="outputs/t").failed == []
    assert len(server.requests) == asked > 0


def test_a_try_of_some_cases_cannot_stand_in_for_the_candidate(project):
    release = {"cases": CASES, "candidate": {"recorded": "tried", "side": "candidate"}}
    evalkit.try_cases(cases=CASES, candidate=scripted(), sample=3, out="tried")
    for baseline in (scripted(), recorded(dict.fromkeys("abcd", "P"))):
        with pytest.raises(evalkit.InputError, match="is a try that left out"):
            evalkit.evaluate(**release, baseline=baseline, gates={"invalid_pairs": 2})
    evalkit.try_cases(cases=CASES, candidate=scripted(), out="tried")
    assert evalkit.evaluate(**release, baseline=baseline).verdict.status == "pass"
