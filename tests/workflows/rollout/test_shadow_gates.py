from random import Random

import pytest
import scripted_judge
from support import gate_named
from traffic import START, first, log, served, sides

import evalkit

TIMEOUT, CUT = {"error": "timeout"}, {"finish": "length"}
USUAL = {398: TIMEOUT, 399: TIMEOUT}


def outcome(production, shadow, /, **parameters):
    run = evalkit.shadow(sides(production, shadow, **parameters))
    return {gate.name: gate.status for gate in run.verdict.reasons}


def without(key, records):
    return [{name: value for name, value in record.items() if name != key} for record in records]


SHADOWS = {
    "errors on other requests": (log(changes=first(3, TIMEOUT)), {}),
    "a few lost": (log(changes=first(6, None)), {}),
    "a little slower": (log(latency=120), {}),
    "more errors": (log(changes=first(20, TIMEOUT)), {"errors": "block"}),
    "more cut off": (log(changes=first(12, CUT)), {"cut_off": "block"}),
    "empty answers": (log(changes=first(12, {"text": ""})), {"blank": "block"}),
    "one new error": (log(changes=first(1, {"error": "oom"})), {}),
    "a new error, twice": (log(changes=first(2, {"error": "oom"})), {"new_error_types": "review"}),
    "a new error, often": (log(changes=first(7, {"error": "oom"})), {"new_error_types": "block"}),
    "slower": (log(latency=140), {"latency": "block"}),
    "a slower tail": (log(changes=first(40, {"latency": 900})), {"latency": "block"}),
    "a tenth dropped": (log(changes=first(40, None)), {"dropped": "review"}),
    "errors that lost their id": (
        log() + [served(0, **TIMEOUT) | {"caseId": None}] * 25,
        {"errors": "block"},
    ),
    "errors hidden by retries": ([*log(20, error="timeout"), *log()], {"errors": "block"}),
    "no latency": (without("latencyMs", log()), {"latency": "review"}),
    "some without a latency": (log(changes=first(40, {"latency": None})), {"latency": "review"}),
    "no finish reasons": (without("finishReason", log()), {"cut_off": "review"}),
    "nothing": ([], {"pairs": "invalid"}),
    "other ids": ([served(1000)], {"pairs": "invalid"}),
}


@pytest.mark.parametrize("name", SHADOWS)
def test_what_each_shadow_gets(project, name):
    shadow, expected = SHADOWS[name]
    assert outcome(log(changes=USUAL), shadow) == expected


def test_too_little_evidence_does_not_pass(project):
    assert outcome(log(30), log(30)) == {"pairs": "review"}
    assert outcome(log(error="timeout"), log(error="timeout"))["pairs"] == "invalid"


def test_a_gate_that_the_logs_cannot_serve_can_be_turned_off(project):
    bare = without("latencyMs", log())
    assert outcome(bare, bare) == {"latency": "review"}
    assert outcome(bare, bare, shadow={"ignore": ["latency"]}) == {}


def test_a_type_of_error_can_be_declared_known(project):
    assert outcome(log(), log(changes=first(2, TIMEOUT)), shadow={"known_errors": ["timeout"]}) == {}


@pytest.mark.parametrize(
    "form",
    [
        lambda code: {"type": f"E{code}"},
        lambda code: {"type": "api_error", "code": code},
        lambda code: {"code": f"ORA-0{code}"},
        lambda code: f"E{code}",
        lambda code: f"[E{code}] the request failed",
        lambda code: f"Error code {code}: the request failed",
        lambda code: f"upstream gave E{code}, sorry",
    ],
)
def test_error_codes_that_differ_in_their_number_are_different_types(project, form):
    def failing(code):
        return [record | {"error": form(code)} for record in log(20)] + log()[20:]

    assert outcome(failing(1001), failing(7042)) == {"new_error_types": "block"}
    assert outcome(failing(1001), failing(1001)) == {}


@pytest.mark.parametrize("message", ["timed out after {}ms", "{} tokens are too many", "job_00{} was lost"])
def test_a_number_that_is_no_code_makes_no_new_type(project, message):
    old, new = ([r | {"error": message.format(n)} for r in log(20)] + log()[20:] for n in (1001, 7042))
    assert outcome(old, new) == {}


def test_new_types_are_weighed_against_productions_rare_ones(project):
    def failing(*types):
        return log(changes={number: {"error": kind} for number, kind in enumerate(types)})

    assert outcome(failing(*"aaaaabbc"), failing(*"aaaaadde")) == {}
    assert outcome(failing(*"aaaaaaaa"), failing(*"aaaaaadd")) == {"new_error_types": "review"}
    assert outcome(failing(*"aaaaaaaaab"), failing(*"abcdefghij")) == {"new_error_types": "review"}


def test_latency_budgets_are_the_offline_gates(project):
    assert outcome(log(), log(latency=140), gates={"max_latency_increase": 0.5}) == {}
    assert outcome(log(), log(), gates={"max_latency_p95_ms": 90}) == {"latency": "block"}


def test_a_partial_mirror_passes_only_as_declared(project):
    random = Random(0)
    production = [served(number, latency=100 + number % 50) for number in range(4000)]
    mirrored = [record for record in production if random.random() < 0.25]
    declared = {"shadow": {"mirror_percent": 25}}
    assert outcome(production, mirrored, **declared) == {}
    assert outcome(production, mirrored) == {"dropped": "review"}
    assert outcome(production, mirrored, shadow={"mirror_percent": 10}) == {"dropped": "review"}
    quick = [record for record in mirrored if record["latencyMs"] < 148]
    assert "slowest" in evalkit.shadow(sides(production, quick, **declared)).verdict.reasons[0].detail


def test_a_window_leaves_out_the_time_before_the_mirror(project):
    late = log(changes=first(200, None))
    assert outcome(log(), late, shadow={"since": START + 200}) == {}


def test_an_unchanged_system_with_rare_errors_is_seldom_blocked(project):
    random = Random(1)

    def noisy():
        errors = {
            n: {"error": f"fault_{random.choice('aaabbcdefg')}"} for n in range(300) if random.random() < 0.03
        }
        return log(300, {n: CUT for n in range(300) if random.random() < 0.05} | errors)

    found = [outcome(noisy(), noisy(), shadow={"sample": 1}).values() for _ in range(20)]
    assert sum(map(bool, found)) <= 1


def test_a_judge_scores_the_random_sample_alone(project, server):
    server.reply = scripted_judge.reply
    passages = {"contexts": [{"id": "a", "text": "Refunds take a week."}]}
    production = log(text="Refunds take a week.", **passages)
    shadow = log(changes=first(3, CUT), text="Refunds take a year.", **passages)
    models = {"judge": server.side("judge"), "embeddings": server.side("embedder"), "shadow": {"sample": 12}}
    run = evalkit.shadow(sides(production, shadow, **models), "out")
    assert [(gate.name, gate.status) for gate in run.verdict.reasons] == [("metric:faithfulness", "block")]
    scores = run.verdict.metrics["faithfulness"]
    assert (scores.baseline, scores.candidate, scores.cases) == (1, 0, 12)
    assert gate_named(run, "metric:response_relevancy").status == "pass"
    calls = len(server.requests)
    assert evalkit.shadow(sides(production, shadow, **models), "out").verdict.status == "block"
    assert len(server.requests) == calls


def test_a_judge_that_fails_gives_no_pass(project, server):
    server.reply = lambda request: (401, {"error": {"message": "no key"}}, {})
    traffic = log(contexts=["Refunds take a week."])
    assert outcome(traffic, traffic, judge=server.side("judge"), shadow={"sample": 3})["graded"] == "invalid"


def test_checks_and_logged_scores_are_gated_on_the_sample(project):
    few = {"shadow": {"sample": 20}}
    assert outcome(log(text="{}"), log(), checks=["is-json"], **few) == {"checks": "block"}
    assert outcome(log(scores={"tone": 0.9}), log(scores={"tone": 0.4}), **few) == {"metric:tone": "block"}
    assert outcome(log(scores={"tone": 0.9}), log(), **few) == {}
