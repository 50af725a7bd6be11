"""One slip of the judge decides no case, in either direction."""

import json
import re
from collections import Counter
from random import Random

import pytest
from scripted_judge import choice, opinion
from support import case, command, data_of, gate_named, write_parameters

import evalkit
from evalkit.report.stepper.details import Details

OLD, NEW, WRONG = "ok, please.", "ok, please. ok.", "No."
GRADERS = {
    "statements": ({"grading": "judge"}, []),
    "rubric threshold": ({"expectations": {}}, [{"name": "tone", "rubric": "polite", "threshold": 4}]),
    "metric threshold": ({"expectations": {}}, [{"name": "faithfulness", "threshold": 0.9}]),
    "rubric": ({"expectations": {}}, [{"name": "tone", "rubric": "polite"}]),
}
pytestmark = pytest.mark.usefixtures("project")


def opposite(task, material, said):
    if task == "rubric":
        return said | {"score": 6 - said["score"]}
    if task == "pairwise":
        old = "first" if material["first"] == OLD else "second"
        return choice("tie" if said["winner"] == old else old)
    for verdict in said.get("verdicts", []):
        verdict.update({name: not verdict[name] for name in verdict.keys() & {"holds", "supported"}})
    return said


class Slipping:
    """Repeats itself for an identical request, and slips on the first `slips` that are about `text`."""

    def __init__(self, text=None, slips=1, rate=0.0):
        self.text, self.slips, self.rate, self.replies, self.asked = text, slips, rate, {}, []

    def function(self):
        return lambda request: self.reply(request)

    def reply(self, request):
        task, material = request.vars["task"], request.vars["material"]
        about = material.get("answer") or ". ".join(material.get("claims", [])) + "."
        self.asked.append((task, about))
        prompt = json.dumps(request.messages)
        if prompt not in self.replies:
            said = opinion(task, material)
            is_meant = self.text in (about, task) or (task, about, self.text) == (
                "support",
                "ok, please. ok.",
                NEW,
            )
            if (is_meant and self.slips) or Random(prompt).random() < self.rate:
                said, self.slips = opposite(task, material, said), max(0, self.slips - 1)
            self.replies[prompt] = said
        return self.replies[prompt]


def parameters(judge, candidate, grader="statements", live=True, risk="high", cases=1, baseline=OLD, **more):
    fields, metrics = GRADERS[grader]
    ids = [str(n) for n in range(cases)]

    def side(text):
        output = {"text": text, "contexts": [NEW]}
        if live:
            return lambda request: output
        return {"recorded": [{"caseId": case_id, **output} for case_id in ids]}

    return {
        "cases": [case(case_id, risk, **fields) for case_id in ids],
        "baseline": side(baseline),
        "candidate": side(candidate),
        "judge": judge.function(),
        "metrics": metrics,
        "pairwise": False,
        **more,
    }


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("grader", GRADERS)
@pytest.mark.parametrize(
    ("candidate", "slips_on", "passes"),
    [(NEW, NEW, True), (NEW, OLD, True), (WRONG, WRONG, False), (WRONG, OLD, False)],
)
def test_one_slip_decides_no_high_risk_case(grader, live, candidate, slips_on, passes):
    judge = Slipping(slips_on)
    run = evalkit.evaluate(parameters(judge, candidate, grader, live))
    assert judge.slips == 0
    assert run.verdict.status == ("pass" if passes else "review" if grader == "rubric" else "block")


@pytest.mark.parametrize("risk", ["medium", "low"])
def test_a_slip_makes_no_regression_at_any_risk(risk):
    run = evalkit.evaluate(parameters(Slipping(NEW), NEW, risk=risk, live=False))
    assert data_of(run).case_results[0].movement == "preserved_pass"


def test_a_slip_fixes_no_case_that_must_be_fixed():
    gates = {"must_fix": ["0"]}
    given = parameters(Slipping(WRONG), WRONG, risk="medium", baseline=WRONG, live=False, gates=gates)
    assert gate_named(evalkit.evaluate(given), "improvement_floor").status == "block"


@pytest.mark.parametrize("candidate", [NEW, WRONG])
def test_each_counted_trial_has_an_opinion_of_its_own(candidate):
    judge = Slipping()
    result = data_of(evalkit.evaluate(parameters(judge, candidate))).case_results[0]
    asked = Counter(about for _, about in judge.asked)
    assert asked == {OLD: result.baseline_trials, candidate: result.candidate_trials}
    assert len(judge.replies) == len(judge.asked) > 5


@pytest.mark.parametrize(
    ("risk", "candidate", "calls"), [("medium", NEW, 2), ("high", OLD, 1), ("high", NEW, 3)]
)
def test_the_judge_is_asked_again_only_where_the_verdict_hangs_on_it(risk, candidate, calls):
    run = evalkit.evaluate(parameters(Slipping(), candidate, risk=risk, live=False))
    assert run.verdict.calls["judge"] == calls


def test_the_stepper_says_how_many_opinions_agree():
    run = evalkit.evaluate(parameters(Slipping(WRONG), WRONG, live=False))
    assert "4 of 5 agree" in Details(data_of(run)).fitting(data_of(run).case_results[0], 100_000)


def test_a_local_judge_is_not_asked_again(monkeypatch):
    calls = []

    class Entailment:
        def __init__(self, name):
            self.identity = {"model": "stand-in"}

        def support(self, claims, passages, question):
            calls.append(claims)
            return [(float(claim in passages[0]), 0) for claim in claims]

    monkeypatch.setattr("evalkit.grading.judge.local.Entailment", Entailment)
    given = parameters(Slipping(), "The moon is cheese.", "metric threshold", baseline="ok, please. ok.")
    run = evalkit.evaluate(given | {"judge": {"local": True}, "embeddings": lambda texts: [[1]] * len(texts)})
    assert (run.verdict.status, len(calls)) == ("block", 2)


def test_a_metric_that_decides_nothing_is_scored_once():
    judge, shown = Slipping(), [{"name": "tone", "rubric": "polite", "gated": False}]
    evalkit.evaluate(parameters(judge, WRONG, live=False) | {"metrics": shown})
    assert Counter(task for task, _ in judge.asked) == {"rubric": 2, "statements": 5}


@pytest.mark.parametrize("grader", GRADERS)
@pytest.mark.parametrize("candidate", [NEW, WRONG])
def test_gating_again_asks_nothing_twice(grader, candidate):
    judge = Slipping(rate=0.2)
    given = parameters(judge, candidate, grader, cases=4, pairwise=True)
    first = evalkit.evaluate(given)
    asked, grades = len(judge.asked), len(list(data_of(first).folder.grades))
    again = evalkit.evaluate(given, first.path, reuse=True)
    assert (len(judge.asked), len(list(data_of(again).folder.grades))) == (asked, grades)
    assert again.verdict.movement == first.verdict.movement


def test_an_unusable_second_opinion_is_no_grade():
    def judge(request):
        is_first = "examiner number" not in request.messages[0]["content"]
        return opinion("statements", request.vars["material"]) if is_first else "no idea"

    run = evalkit.evaluate(parameters(Slipping(), NEW, live=False) | {"judge": judge})
    assert run.verdict.status == "invalid"


@pytest.mark.parametrize(
    ("candidate", "slips", "status"),
    [("ok too", 1, "pass"), ("ok too", 2, "pass"), ("ok but wrong", 1, "review")],
)
def test_a_serious_regression_of_a_pair_is_asked_for_again(candidate, slips, status):
    given = parameters(Slipping("pairwise", slips), candidate, live=False, pairwise=True, concurrency=1)
    assert evalkit.evaluate(given | {"cases": [case("0", "high")]}).verdict.status == status


def test_sixty_rewordings_pass_a_judge_that_slips_and_a_break_among_them_does_not():
    given = parameters(Slipping(rate=0.02), NEW, cases=60, pairwise=True)
    assert evalkit.evaluate(given).verdict.status == "pass"

    run = evalkit.evaluate(given | {"candidate": lambda request: WRONG if request.id == "7" else NEW})
    assert (run.verdict.status, gate_named(run, "high_risk_regressions").cases) == ("block", ["7"])


def test_a_dry_run_bounds_the_calls_of_a_judge_that_cannot_make_up_its_mind(judge):
    torn = Slipping(rate=0.5)
    given = parameters(torn, WRONG, live=False, cases=10, pairwise=True)
    done = command("gate", write_parameters(**given | {"judge": judge.side("j")}), "--dry-run")
    bound = sum(map(int, re.findall(r"at most +(\d+) calls  judge", done.stdout)))
    assert 80 < evalkit.evaluate(given).verdict.calls["judge"] <= bound
