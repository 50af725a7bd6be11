import itertools
import random
from collections import Counter

import pytest
from support import case, completion

from evalkit.workflows.noise import measure_noise

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(f"c{number}") for number in range(20)]
AFFECTED = {"c3", "c4", "c5"}


def diagnosed(baseline, **parameters):
    study = measure_noise({"cases": CASES, "baseline": baseline, "concurrency": 1, **parameters})
    return {diagnosis.kind: diagnosis for diagnosis in study.diagnoses}


def by_visit(reply):
    """A system whose reply depends on the case, and on how often that was asked before."""
    visits = Counter()

    async def answer(request):
        visits[request.id] += 1
        return reply(request.id, visits[request.id] - 1)

    return answer


def lookup(result, query="order 7"):
    return [{"name": "lookup", "input": {"q": query}, "outputSummary": result}]


def test_a_deterministic_system_gets_no_diagnosis_though_its_cases_differ_and_its_calls_fail():
    def reply(case_id, visit):
        if visit == 3:
            raise RuntimeError("overloaded")
        made_from = {"contexts": [case_id], "toolCalls": lookup(case_id), "model": f"for-{case_id}"}
        return {"text": "wrong" if case_id in AFFECTED else "ok", **made_from}

    assert diagnosed(by_visit(reply)) == {}


@pytest.mark.parametrize("seed", range(5))
def test_a_clean_system_that_samples_gets_only_that(seed):
    dice = random.Random(seed)
    made_from = {"contexts": ["policy"], "toolCalls": lookup("shipped"), "model": "m1"}
    assert list(diagnosed(by_visit(lambda *_: {"text": dice.choice(["ok", "no"]), **made_from}))) == [
        "sampling"
    ]


@pytest.mark.parametrize(
    ("sampling", "words"),
    [
        ({"temperature": 0.7}, "temperature is 0.7."),
        ({"temperature": 0}, "the server"),
        ({}, "no temperature"),
    ],
)
def test_sampling_names_the_temperature(server, sampling, words):
    dice = random.Random(0)
    server.reply = lambda request: completion(f"ok {dice.random()}")
    found = diagnosed(server.side("m", sampling=sampling), cases=CASES[:2])
    assert "In 2 of 2 cases (0 of them flaky)" in found["sampling"].finding
    assert words in found["sampling"].finding


@pytest.mark.parametrize(
    ("passes", "direction"),
    [(lambda visit: visit % 2 == 0, "more"), (lambda visit: visit == 0, "more"), (bool, "less")],
    ids=["each call undoes the last", "the first call uses something up", "the first call warms a cache"],
)
def test_shared_state(passes, direction):
    system = by_visit(lambda case_id, visit: "ok" if passes(visit) else "taken")
    found = diagnosed(system)
    assert list(found) == ["order"]
    assert f"runs second fails {direction}" in found["order"].finding


def test_a_live_index():
    def reply(case_id, visit):
        changed = case_id in AFFECTED and visit >= 4
        return {"text": "no" if changed else "ok", "contexts": [{"id": "p", "text": f"edited: {changed}"}]}

    found = diagnosed(by_visit(reply))
    assert list(found) == ["passages"]
    assert set(found["passages"].case_ids) == AFFECTED
    assert "In 3 of 20 cases (3 of them flaky)" in found["passages"].finding


def test_a_polluted_sandbox_is_blamed_and_not_the_steps_that_follow_from_it():
    def reply(case_id, visit):
        if case_id in AFFECTED and visit >= 2:
            return {"text": "no", "toolCalls": [*lookup("already refunded"), {"name": "escalate"}]}
        return {"text": "ok", "toolCalls": [*lookup("open"), {"name": "refund"}]}

    found = diagnosed(by_visit(reply))
    assert list(found) == ["tool results"]
    assert set(found["tool results"].case_ids) == AFFECTED
    assert "lookup" in found["tool results"].finding


def test_another_query_is_blamed_and_not_the_results_and_passages_that_follow_from_it():
    def reply(case_id, visit):
        query = f"try {visit}" if case_id in AFFECTED else "once"
        return {"text": f"ok {query}", "toolCalls": lookup(query, query), "contexts": [query]}

    found = diagnosed(by_visit(reply))
    assert list(found) == ["tool calls"]
    assert set(found["tool calls"].case_ids) == AFFECTED


def test_a_model_that_changes_behind_its_name(server):
    calls = itertools.count()

    def reply(request):
        is_new = next(calls) >= 80
        return completion("no" if is_new else "ok") | {"model": "m-june" if is_new else "m-march"}

    server.reply = reply
    found = diagnosed(server.side("m-latest"))
    assert list(found) == ["model"]
    assert '"m-march" passed 80 of 80 trials, "m-june" passed 0 of 40 trials' in found["model"].finding


def test_a_grader_that_disagrees_with_itself():
    found = diagnosed(by_visit(lambda case_id, visit: {"text": "ok", "pass": case_id != "c3" or visit < 2}))
    assert {kind: diagnosis.case_ids for kind, diagnosis in found.items()} == {"grading": ["c3"]}
