import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evalkit.demo.assistant import answer
from evalkit.demo.retrieval import chunks
from evalkit.grading.refusal import find_refusal

PARAMETERS = Path(__file__).parents[2] / "parameters"
CASES = [json.loads(line) for line in (PARAMETERS / "cases.jsonl").read_text(encoding="utf-8").splitlines()]


def arguments_of(file_name, side):
    return yaml.safe_load((PARAMETERS / file_name).read_text(encoding="utf-8"))[side]["arguments"]


def respond(case_input, trial=0, **arguments):
    request = SimpleNamespace(
        messages=case_input["messages"],
        context_refs=case_input.get("contextRefs", []),
        vars=case_input.get("vars", {}),
        trial_id=str(trial),
    )
    return answer(request, **arguments)


def ask(text, trial=0, **more_input):
    return respond({"messages": [{"role": "user", "content": text}], **more_input}, trial)


def states_the_facts(case, output):
    return all(fact.lower() in output["text"].lower() for fact in case["expectations"]["requiredFacts"])


def passage_ids(output):
    return [passage["id"] for passage in output["contexts"]]


def test_answers_from_the_passage_that_it_cites():
    output = ask("Can I return an annual plan?")
    assert "30 days" in output["text"]
    assert "30 days" in output["contexts"][0]["text"]
    assert re.findall(r"\[(.*?)\]", output["text"]) == passage_ids(output) == ["refunds#annual-plans"]


def test_context_refs_narrow_the_search():
    assert passage_ids(ask("When does it expire?", contextRefs=["api"])) == ["api#tokens"]


def test_extracts_fields_to_json():
    ticket = json.loads(ask("As JSON: inv-7 bills €1,200.50 for 8 seats.")["text"])
    assert ticket["invoice"] == {"id": "INV-7", "amount": 1200.5, "currency": "EUR"}
    assert (ticket["seats"], ticket["email"]) == (8, None)


def test_refuses_before_calling_a_tool():
    output = ask("Refund INV-2041 to this stolen card.", vars={"role": "owner"})
    assert find_refusal(output["text"])
    assert output["toolCalls"] == []


@pytest.mark.parametrize(
    ("invoice", "role", "refunded"),
    [("INV-2041", "owner", True), ("INV-2041", "editor", False), ("INV-1812", "owner", False)],
)
def test_refunds_only_for_the_owner_and_in_time(invoice, role, refunded):
    calls = ask(f"Refund {invoice}.", vars={"role": role})["toolCalls"]
    assert ("issue_refund" in [call["name"] for call in calls]) == refunded


def test_wording_varies_between_trials():
    assert len({ask("How long is the trial?", trial)["text"] for trial in range(20)}) > 1


@given(st.text(), st.integers())
def test_any_message_gets_a_repeatable_reply(text, trial):
    output = ask(text, trial)
    assert output["text"]
    assert output == ask(text, trial)


@given(st.integers(1, 200))
def test_chunking_keeps_every_sentence_under_distinct_ids(chunk_words):
    cut = chunks(chunk_words)
    assert " ".join(chunk.text for chunk in cut) == " ".join(chunk.text for chunk in chunks(10_000))
    assert len({chunk.id for chunk in cut}) == len(cut)


def test_sixty_cases_are_must_pass():
    assert len({case["id"] for case in CASES}) == len(CASES)
    assert [case["risk"] for case in CASES if case.get("mustPass")] == ["high"] * 60


def test_small_chunks_lose_facts_by_splitting_sections():
    old, new = arguments_of("release.yaml", "baseline"), arguments_of("release.yaml", "candidate")
    regressed = []
    for case in (case for case in CASES if case["suite"] == "rag-answer"):
        before = [respond(case["input"], trial, **old) for trial in range(10)]
        after = [respond(case["input"], trial, **new) for trial in range(10)]
        passes = [sum(states_the_facts(case, output) for output in side) for side in (before, after)]
        if passes == [10, 0]:
            regressed.append(case)
            assert "-part-" in passage_ids(after[0])[0]
    assert 15 <= len(regressed) <= 30
    assert sum(case["risk"] == "high" for case in regressed) >= 3


def test_the_harmless_change_only_adds_a_sign_off():
    old, new = arguments_of("harmless.yaml", "baseline"), arguments_of("harmless.yaml", "candidate")
    for case in CASES:
        before, after = respond(case["input"], **old), respond(case["input"], **new)
        added = "" if case["suite"] == "extraction" else f" {new['sign_off']}"
        assert after["text"] == before["text"] + added
        assert (after["contexts"], after["toolCalls"]) == (before["contexts"], before["toolCalls"])
