from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import case, command, commit_all, completion, recorded, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")


def release(cases, candidate, **more):
    baseline = recorded({one["id"]: "P" for one in cases})
    return evalkit.evaluate(
        {"cases": cases, "baseline": baseline, "candidate": candidate, "confirm": False} | more
    )


def saying(*texts):
    return {"recorded": [{"caseId": str(n), "text": text} for n, text in enumerate(texts)]}


def wanting(word, count):
    return [case(str(n), expectations={"requiredFacts": [word]}) for n in range(count)]


ANSWERS = st.sampled_from(["x", "y", "x y", "neither"])


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(ANSWERS, ANSWERS), min_size=1, max_size=6).filter(
        lambda pairs: any(a != b for a, b in pairs)
    )
)
def test_the_split_is_the_mean_of_both_orders_and_adds_up(pairs):
    old, new = zip(*pairs, strict=True)
    runs = release(wanting("x", len(old)), saying(*old)), release(wanting("y", len(new)), saying(*new))
    split = evalkit.bridge(runs[0].path, runs[1].path).splits["pass_rate"]
    (old_x, old_y), (new_x, new_y) = (
        [sum(w in text for text in texts) / len(texts) for w in "xy"] for texts in (old, new)
    )
    assert (split.before, split.after) == pytest.approx((old_x, new_y))
    assert split.system == pytest.approx((new_x - old_x + new_y - old_y) / 2)
    assert split.measure == pytest.approx((old_y - old_x + new_y - new_x) / 2)


def test_only_unanswered_inputs_are_paid_for_and_a_changed_input_is_named(server):
    def reply(request):
        is_hard = "Hard" in request["body"]["messages"][-1]["content"]
        return completion("no" if is_hard and request["body"]["model"] == "m1" else "ok")

    server.reply = reply
    old = release([case("kept"), case("edited"), case("gone")], server.side("m1"))
    new = release(
        [case("kept"), case("edited", question="Hard"), case("added", question="Hard too")], server.side("m2")
    )
    server.requests.clear()
    assert "which no file in parameters/ names" in repr(evalkit.bridge(old.path, new.path))
    assert server.requests == []
    Path("parameters/release.yaml").write_text(f"candidate: {{endpoint: '{server.url}'}}")
    for calls in (4, 0):
        done = command("bridge", old.path, new.path, "--out", "bridge")
        assert (done.returncode, len(server.requests)) == (0, 4), done.stderr
        assert f"{calls} calls to the systems" in done.stdout
    assert "100.0% 100.0% +0.0 points +33.3 points -33.3 points" in " ".join(done.stdout.split())
    assert "another input under the same id and revision: edited." in done.stdout
    assert len(evalkit.load_history(".")) == 2


def test_two_runs_of_one_pair_are_bridged_from_baseline_to_candidate():
    sides = {"baseline": saying("x", "x"), "candidate": saying("x y", "y")}
    runs = [evalkit.evaluate({"cases": wanting(word, 2), **sides}).path for word in "xy"]
    row = evalkit.bridge(*runs).table.iloc[0]
    assert (row.before, row.after, row.system, row.measure) == (1, 1, 0.25, -0.25)


def test_an_edited_python_check_is_taken_from_the_old_runs_commit():
    checks, cases = [{"type": "python", "value": "bridged_check:check"}], wanting("o", 2)
    Path("bridged_check.py").write_text("def check(output): return True")
    uncommitted = release(cases, saying("o", "o x"), checks=checks)
    commit_all()
    old = release(cases, saying("o", "o x"), checks=checks)
    Path("bridged_check.py").write_text("def check(output): return 'x' in output.text")
    new = release(cases, saying("o y", "o x"), checks=checks)
    found = evalkit.bridge(old.path, new.path)
    assert (found.changes, found.splits["pass_rate"][2:5]) == (["evaluator"], (-0.5, 0, -0.5))
    with pytest.raises(evalkit.InputError, match="cannot be set up as it was"):
        evalkit.bridge(uncommitted.path, new.path)


def test_a_judge_is_not_asked_again_what_it_has_answered(server):
    def reply(request):
        body = request["body"]
        holds = body["model"] == "lenient" or "good" in body["messages"][-1]["content"]
        return completion(f'{{"verdicts": [{{"reason": "r", "holds": {str(holds).lower()}}}]}}')

    server.reply = reply
    cases = [case("0", grading="judge")]
    old, new = (
        release(cases, saying(text), judge=server.side(model), pairwise=False)
        for text, model in (("poor", "lenient"), ("good", "strict"))
    )
    server.requests.clear()
    with pytest.raises(evalkit.InputError, match="which no file in parameters/ names"):
        evalkit.bridge(old.path, new.path)
    Path("parameters/release.yaml").write_text(f"judge: {{endpoint: '{server.url}'}}")
    found = evalkit.bridge(old.path, new.path)
    assert (found.changes, found.splits["pass_rate"][2:5]) == (["judge"], (0, 0.5, -0.5))
    # Each judge sees the other run's answer, and the one failure gets two further opinions.
    bodies = [str(request["body"]) for request in server.requests]
    assert len(bodies) == len(set(bodies)) == 4


def test_a_notebooks_function_is_asked_only_when_it_is_handed_over():
    def first(request):
        return "ok" if request.id == "a" else "no"

    old, new = release([case("a")], first), release([case("a"), case("b")], lambda request: "ok")
    without = evalkit.bridge(old.path, new.path)
    assert "could not be asked 1 case" in without.notes[0] and without.splits["pass_rate"].system == 0
    assert (
        evalkit.bridge(old.path, new.path, old_parameters={"candidate": first}).splits["pass_rate"].system
        == 0.25
    )
    other = evalkit.bridge(old.path, new.path, old_parameters={"candidate": lambda request: "no"})
    assert "it has other code" in other.notes[0]


def test_what_a_run_redacts_stays_hidden():
    cases = [[case("kim@example.com", question=text), case("b")] for text in ("One", "Two")]
    runs = [release(one, lambda request: "ok", redact={"patterns": ["email"]}).path for one in cases]
    shown = repr(evalkit.bridge(*runs))
    assert "another input" in shown and "kim@" not in shown


@pytest.mark.parametrize("role", ["checks", "judge"])
def test_code_that_came_with_a_folder_is_not_run(role):
    code, name = Path("outputs/theirs/code.py"), "outputs.theirs.code:grade"
    code.parent.mkdir(parents=True)
    code.write_text("open('ran', 'w').close()\ndef grade(output): return True")
    named = {"checks": [{"type": "python", "value": name}], "judge": {"python": name}}[role]
    sides = {"baseline": saying("o"), "candidate": saying("o")}
    command("gate", write_parameters(cases=wanting("o", 1), **sides, **{role: named}), "--out", "run")
    Path("ran").unlink()
    done = command("bridge", "run", "run")
    assert (done.returncode, Path("ran").exists()) == (2, False)
    assert "not this project's own code" in done.stderr
