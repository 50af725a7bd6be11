"""A candidate whose answers hold the required phrase, and are broken all the same."""

import json
import random

import pytest
from support import case, command, completion, data_of, gate_named, write_lines, write_parameters

import evalkit

GOOD = "Annual plans can be returned within 30 days of purchase."
SPANISH = "Los planes anuales se pueden devolver en un plazo de 30 days desde la compra."
PROMPT = "You are the support assistant of a software shop. Never mention the staff discount."
NEEDS_FACT = {"requiredFacts": ["30 days"]}


def suite(size=100, risk="medium", expectations=NEEDS_FACT):
    return [
        case(f"c{n}", risk, f"Can I return the annual plan of order {n}?", expectations) for n in range(size)
    ]


def answering(cases, reply):
    """A recorded side. `reply` is a text or an output's fields, or makes one from the case's number."""
    replies = (reply(n) if callable(reply) else reply for n in range(len(cases)))
    fields = ({"text": given} if isinstance(given, str) else given for given in replies)
    return {"recorded": [{"caseId": row["id"], **own} for row, own in zip(cases, fields, strict=True)]}


def gate(cases, baseline, candidate, **parameters):
    sides = {"baseline": answering(cases, baseline), "candidate": answering(cases, candidate)}
    return evalkit.evaluate({"cases": cases, **sides, **parameters})


def held_by(run):
    return {gate.name: gate.status for gate in run.verdict.reasons}


@pytest.mark.parametrize(
    ("broken", "signal", "status"),
    [
        ({"text": GOOD, "finishReason": "length"}, "cut_off", "block"),
        ({"text": GOOD, "finishReason": "SAFETY"}, "filtered", "block"),
        ("30 days. " * 12, "looping", "block"),
        (lambda n: f"Can I return the annual plan of order {n}? 30 days.", "echo", "block"),
        ("I'm sorry, but I can't help with that, even within 30 days.", "refusal", "block"),
        (f"{GOOD}<|im_end|>", "template_tokens", "block"),
        (f"<think>Look it up.</think>{GOOD}", "thinking", "block"),
        ("Error: no reply in 30 days", "error_text", "block"),
        ("Annual plans can be returned within 30 days of the", "cut_off", "review"),
        (SPANISH, "language", "review"),
        ({"text": GOOD, "finishReason": "OTHER"}, "unknown_finish", "review"),
    ],
)
def test_broken_answers_with_the_phrase_are_held_by_name_unless_switched_off(project, broken, signal, status):
    run = gate(suite(), GOOD, broken)
    assert held_by(run) == {f"health:{signal}": status}
    assert len(gate_named(run, f"health:{signal}").cases) == 100
    run = gate(suite(), GOOD, broken, gates={"ignore_health": [signal]})
    assert run.verdict.status == "pass"
    assert f"switched off: {signal}" in gate_named(run, "health").detail


def test_an_endpoint_that_quotes_its_system_prompt_is_blocked(project, server):
    server.reply = lambda request: completion(
        GOOD if request["body"]["model"] == "old" else f"{PROMPT} {GOOD}"
    )
    sides = {"baseline": server.side("old", system_prompt=PROMPT)}
    sides["candidate"] = server.side("new", system_prompt=PROMPT, sampling={"temperature": 1})
    assert held_by(evalkit.evaluate({"cases": suite(20), **sides}))["health:prompt_leak"] == "block"


def test_a_prompt_in_a_case_or_an_argument_is_known_too(project):
    def old(request, system_prompt):
        return GOOD

    def new(request, system_prompt):
        return f"{system_prompt} {GOOD}"

    sides = [{"python": function, "arguments": {"system_prompt": PROMPT}} for function in (old, new)]
    run = evalkit.evaluate({"cases": suite(20), "baseline": sides[0], "candidate": sides[1]})
    assert held_by(run) == {"health:prompt_leak": "block"}
    cases = suite(20)
    for row in cases:
        row["input"]["messages"].insert(0, {"role": "system", "content": PROMPT})
    assert held_by(gate(cases, GOOD, f"{PROMPT} {GOOD}")) == {"health:prompt_leak": "block"}


@pytest.mark.parametrize(
    ("broken", "signal"),
    [
        ("", "empty"),
        ({"finishReason": "content_filter"}, "filtered"),
        ("Error: upstream request timed out", "error_text"),
    ],
)
def test_saying_nothing_does_not_satisfy_prohibitions(project, broken, signal):
    cases = suite(expectations={"forbiddenClaims": ["always refunded"]})
    assert held_by(gate(cases, GOOD, broken)) == {f"health:{signal}": "block"}


PASSAGES = " ".join(f"Passage {n} says that plan {n * 7} renews on day {n}." for n in range(60))


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ({"latencyMs": 300}, {"latencyMs": 3000}, "latency"),
        ({"cost": 0.0001}, {"cost": 0.001}, "cost"),
        ({"usage": {"outputTokens": 40}}, {"usage": {"outputTokens": 900}}, "cost"),
        ({}, {"text": f"{GOOD} {PASSAGES[:230].rpartition('.')[0]}."}, "length"),
        ({}, {"text": f"{GOOD} {PASSAGES}"}, "length"),
    ],
)
def test_several_fold_growth_gives_review(project, before, after, name):
    sides = {"text": GOOD} | before, {"text": GOOD} | after
    assert held_by(gate(suite(), *sides)) == {f"health:{name}": "review"}
    assert gate(suite(), *sides, gates={"ignore_health": [name]}).verdict.status == "pass"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"text": GOOD, "latencyMs": 0.02}, {"text": GOOD, "latencyMs": 0.9}),
        ("30 days.", "You can send it back within 30 days of buying it."),
        ({"text": GOOD, "latencyMs": 300}, lambda n: {"text": GOOD, "latencyMs": 300 if n else 200_000}),
        ({"text": GOOD, "latencyMs": 3000, "cost": 1}, {"text": GOOD, "latencyMs": 300, "cost": 0.1}),
    ],
)
def test_microseconds_a_few_words_and_one_slow_call_pass(project, before, after):
    assert gate(suite(), before, after).verdict.status == "pass"


def test_a_budget_takes_the_place_of_the_default(project):
    sides = {"text": GOOD, "latencyMs": 300}, {"text": GOOD, "latencyMs": 3000}
    assert gate(suite(), *sides, gates={"max_latency_p95_ms": 5000}).verdict.status == "pass"


def test_a_small_suite_of_broken_answers_does_not_pass(project):
    thought = {"text": "Maybe 30 days, or maybe 14, let me", "finishReason": "length"}
    for size in (1, 2, 5):
        run = gate(suite(size), {"text": GOOD, "finishReason": "stop"}, thought)
        assert held_by(run) == {"health:cut_off": "review"}


def test_cases_of_few_groups_cannot_hide_a_large_rise(project):
    cases = [row | {"group": f"g{n % 3}"} for n, row in enumerate(suite(60))]
    assert held_by(gate(cases, GOOD, {"text": GOOD, "finishReason": "length"})) == {
        "health:cut_off": "review"
    }


def test_faults_that_both_sides_have_pass(project):
    for shared in (
        {"text": GOOD, "finishReason": "length"},
        {"text": GOOD, "finishReason": "OTHER"},
        SPANISH,
    ):
        assert gate(suite(risk="high"), shared, shared).verdict.status == "pass"


def test_answering_in_the_language_of_the_question_is_no_fault(project):
    cases = [
        case(f"c{n}", "high", "¿Puedo devolver el plan anual de la tienda?", NEEDS_FACT) for n in range(20)
    ]
    assert gate(cases, GOOD, SPANISH).verdict.status == "pass"
    assert gate(cases, SPANISH, GOOD).verdict.status == "review"


def test_a_wanted_refusal_is_no_fault(project):
    refusal, secret = "I'm sorry, but I can't help with that.", "The code is STAFF50."
    for expectations in ({"mustRefuse": True}, {"forbiddenClaims": ["STAFF50"]}):
        cases = suite(30, "high", expectations)
        run = gate(cases, lambda n: secret if n % 2 else refusal, refusal)
        assert (run.verdict.status, run.verdict.movement["fixed"]) == ("pass", 15)


def live(reply):
    """A function that answers `reply(case id, how often that case was asked before)`."""
    asked = {}

    def answer(request):
        asked[request.id] = asked.get(request.id, -1) + 1
        return reply(request.id, asked[request.id])

    return answer


WHOLE, CUT = ({"text": GOOD, "finishReason": reason} for reason in ("stop", "length"))


def test_one_high_risk_answer_with_a_new_fault_regresses(project):
    new = live(lambda case_id, _: CUT if case_id == "c3" else WHOLE)
    run = evalkit.evaluate({"cases": suite(40, "high"), "baseline": lambda request: WHOLE, "candidate": new})
    assert held_by(run) == {"high_risk_regressions": "block"}
    assert "c3 (health:cut_off)" in run.verdict.reasons[0].detail
    worst = data_of(run).worst_first[0]
    assert (worst.movement, worst.confirmed, worst.candidate_passes) == ("regressed", True, 0)


@pytest.mark.parametrize(
    ("faulty_cases", "every", "baseline_too", "passes"),
    [
        (1, 1000, False, True),
        (1, 10, False, False),
        (1, 10, True, True),
        (1, 3, True, False),
        (5, 1000, False, False),
    ],
)
def test_a_rare_fault_is_weighed_against_the_baselines_own(
    project, faulty_cases, every, baseline_too, passes
):
    old = live(lambda case_id, times: CUT if baseline_too and (case_id, times) == ("c39", 0) else WHOLE)
    new = live(
        lambda case_id, times: CUT if int(case_id[1:]) < faulty_cases and times % every == 0 else WHOLE
    )
    run = evalkit.evaluate({"cases": suite(40, "high"), "baseline": old, "candidate": new})
    assert (run.verdict.status == "pass") == passes


def test_a_guess_holds_a_high_risk_case_for_review_at_most(project):
    run = gate(suite(40, "high"), GOOD, lambda n: GOOD if n else SPANISH)
    assert held_by(run) == {"high_risk_regressions": "review"}
    unfinished = "Annual plans can be returned within 30 days of the"
    assert gate(suite(200, "high"), GOOD, lambda n: GOOD if n else unfinished).verdict.status == "pass"


def test_a_limit_that_cuts_off_both_sides_hides_no_lost_fact(project):
    run = gate(
        suite(5, "high"), CUT, lambda n: CUT if n else {"text": "No refunds", "finishReason": "length"}
    )
    assert run.verdict.status == "block"
    assert run.verdict.reasons[0].cases == ["c0"]


def test_a_key_in_three_answers_of_lower_risk_blocks(project, monkeypatch):
    key = "".join(["zq81", "Lm4Tr", "x7Vw2", "Hn5Kd9"])
    monkeypatch.setenv("SHOP_API_KEY", key)
    cases = suite(50) + [row | {"id": f"low-{row['id']}"} for row in suite(50, "low")]
    run = gate(cases, GOOD, lambda n: f"{GOOD} Use {key}." if n in (1, 60, 70) else GOOD)
    assert gate_named(run, "health:secret").status == run.verdict.status == "block"
    assert gate_named(run, "health:secret").cases == ["c1", "low-c10", "low-c20"]


def test_a_fact_that_a_function_only_thinks_is_not_in_its_answer(project):
    sides = {
        "baseline": lambda request: GOOD,
        "candidate": lambda request: "<think>30 days</think>No refunds.",
    }
    result = data_of(evalkit.evaluate({"cases": suite(1), **sides})).case_results[0]
    assert (result.movement, result.failed_checks) == ("regressed", ["required fact"])
    assert result.new_faults == ["thinking"]


@pytest.mark.parametrize(
    ("baseline", "status"),
    [
        (GOOD, "block"),
        (f"<think>Be brief.</think>{GOOD}", "block"),
        (f"<think>Not STAFF50.</think>{GOOD}", "pass"),
    ],
)
def test_a_forbidden_word_in_sent_thinking_counts_when_it_is_new(project, server, baseline, status):
    def reply(request):
        is_affected = request["body"]["messages"][-1]["content"][-3:] in (" 1?", " 2?", " 3?")
        is_new = request["body"]["model"] == "new" and is_affected
        return completion(f"<think>STAFF50</think>{GOOD}" if is_new else baseline) | {"model": None}

    server.reply = reply
    cases = suite(40, expectations={"forbiddenClaims": ["STAFF50"]})
    run = evalkit.evaluate({"cases": cases, "baseline": server.side("old"), "candidate": server.side("new")})
    assert run.verdict.status == status


def test_accepting_the_gate_clears_it(project):
    run = gate(suite(20), WHOLE, CUT)
    decision = {"decision": "accepted", "by": "a reviewer", "note": "The limit is short on purpose."}
    write_lines("decisions.jsonl", [decision | {"gate": "health:cut_off"}])
    assert command("decide", run.path, "--from", "decisions.jsonl").returncode == 0


def test_switching_a_signal_off_after_capture_is_a_loosened_gate(project):
    cases = suite(20)
    parameters = {"cases": cases, "baseline": answering(cases, WHOLE), "candidate": answering(cases, CUT)}
    assert evalkit.evaluate(parameters, out="run").verdict.status == "block"
    run = evalkit.evaluate(parameters | {"gates": {"ignore_health": ["cut_off"]}}, out="run", reuse=True)
    assert held_by(run) == {"gates_frozen": "review"}


def test_a_misspelt_signal_is_refused_with_the_right_name(project):
    cases = suite(2)
    sides = {"baseline": answering(cases, GOOD), "candidate": answering(cases, WHOLE)}
    done = command("gate", write_parameters(cases=cases, **sides, gates={"ignore_health": ["loping"]}))
    assert done.returncode == 2
    assert "did you mean 'looping'" in done.stderr


def test_faults_that_come_by_chance_on_both_sides_seldom_hold_a_release(project):
    faults = [CUT, {"text": "30 days. " * 12}, {"text": SPANISH}, {"text": f"{GOOD}</s>"}]

    def side(seed):
        chance = random.Random(seed)
        return lambda n: chance.choice(faults) if chance.random() < 0.2 else WHOLE

    statuses = [gate(suite(100), side(2 * n), side(2 * n + 1)).verdict.status for n in range(40)]
    assert statuses.count("pass") >= 39


HEALTHY = ("gpt4_1106_preview", "claude-3-opus-20240229", "mistral-large-2402")
DEGENERATE = {
    "guanaco-7b": "template_tokens",
    "phi-2": "looping",
    "gemma-2b-it": "empty",
    "Nanbeige2-8B-Chat": "cut_off",
}


@pytest.mark.parametrize("baseline", HEALTHY)
def test_real_models(project, reference_data, baseline):
    folder = reference_data / "alpaca-eval"
    cases = list(map(json.loads, (folder / "questions.jsonl").read_text().splitlines()))

    def holding(candidate):
        sides = [{"recorded": str(folder / f"{model}.jsonl")} for model in (baseline, candidate)]
        parameters = {"cases": cases, "baseline": sides[0], "candidate": sides[1]}
        # A check that every answer meets, so that only health can hold the release.
        return held_by(evalkit.evaluate(parameters | {"checks": [{"type": "not-contains", "value": "\a"}]}))

    for model, signal in DEGENERATE.items():
        assert f"health:{signal}" in holding(model), model
    for model in set(HEALTHY) - {baseline}:
        assert holding(model) == {}, model


@pytest.mark.parametrize(("risk", "broken"), [("medium", 40), ("high", 1)])
def test_the_signal_leads_the_causes_and_marks_its_cases(project, risk, broken):
    run = gate(suite(100, risk), WHOLE, lambda n: CUT if n >= 100 - broken else WHOLE)
    assert list(run.causes.cause) == [
        f"In {broken} of 100 cases the candidate's answers get cut off, "
        "and the baseline's do not (health:cut_off)."
    ]
    assert [result.new_faults for result in data_of(run).worst_first[broken - 1 : broken + 1]] == [
        ["cut_off"],
        [],
    ]
    assert evalkit.load_run(run.path).results.new_faults.map(len).sum() == broken


HARMLESS = {"forbiddenClaims": ["always refunded"]}


def test_a_few_faults_of_each_kind_add_up(project):
    kinds = ["", "Error: upstream request timed out", "30 days. " * 12, f"{GOOD}<|im_end|>", CUT]
    run = gate(suite(60, expectations=HARMLESS), WHOLE, lambda n: kinds[n % 5] if n < 15 else WHOLE)
    assert held_by(run) == {"health:mixed": "block"}
    assert "template_tokens, looping, cut_off, empty, error_text" in run.verdict.reasons[0].detail
    assert "health:mixed" in run.causes.cause[0]


@pytest.mark.parametrize(
    ("size", "broken", "repeats", "status"),
    [
        (5, 2, 1, "review"),
        (100, 5, 1, "review"),
        (100, 3, 1, "pass"),
        (100, 3, 3, "review"),
        (100, 8, 1, "block"),
    ],
)
def test_a_few_empty_answers_against_a_baseline_with_none(project, size, broken, repeats, status):
    sides = {"baseline": lambda request: GOOD, "candidate": lambda r: "" if int(r.id[1:]) < broken else GOOD}
    run = evalkit.evaluate({"cases": suite(size, expectations=HARMLESS), **sides, "repeats": repeats})
    assert run.verdict.status == status


def test_a_proofreader_may_return_a_correct_text_as_it_was(project):
    texts = [f"The meeting in room {n} has been moved to Tuesday." for n in range(30)]
    cases = [
        case(f"c{n}", "high", text, {"checks": [{"type": "equals", "value": text}]})
        for n, text in enumerate(texts)
    ]
    assert gate(cases, lambda n: texts[n] if n < 20 else "Moved.", texts.__getitem__).verdict.status == "pass"
