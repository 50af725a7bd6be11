"""A rule that hides a question, an answer or an expectation hides it in every turn."""

import pytest
from support import data_of

import evalkit
from evalkit.util.encoding import to_json


@pytest.mark.parametrize(
    ("rules", "hidden"),
    [
        ({"fields": ["messages"]}, ["asked-first"]),
        ({"fields": ["case.input"]}, ["asked-first", "wanted-first"]),
        ({"fields": ["output.text"]}, ["said-first"]),
        ({"fields": ["transcript"]}, ["said-first", "asked-first", "passed-first", "said-last"]),
        ({"fields": ["transcript.user"]}, ["asked-first"]),
        ({"fields": ["output.transcript.text"]}, ["said-first", "said-last"]),
        ({"fields": ["script"]}, ["asked-first", "wanted-first"]),
        ({"fields": ["input.script.user"]}, ["asked-first"]),
        ({"fields": ["output.toolCalls"]}, ["passed-first"]),
        ({"fields": ["expectations"]}, ["wanted-first"]),
        ({"patterns": [r"\w+-first"]}, ["asked-first", "said-first", "passed-first", "wanted-first"]),
        ({"everything": True}, ["asked-first", "said-first", "passed-first", "wanted-first"]),
    ],
)
def test_a_rule_reaches_the_earlier_turns(project, rules, hidden):
    def answer(messages):
        first = {"text": "said-first", "toolCalls": [{"name": "find", "input": {"order": "passed-first"}}]}
        return first if len(messages) == 1 else "said-last"

    case = {"id": "a", "script": [{"user": "asked-first", "requiredFacts": ["wanted-first"]}, "And?"]}
    run = evalkit.evaluate(
        cases=[case], baseline=answer, candidate=lambda question: "ok", redact=rules, confirm=False
    )
    stored, published = (to_json(data_of(shown).evidence) for shown in (run, run.published()))
    assert [text for text in hidden if text in stored and text not in published] == hidden
