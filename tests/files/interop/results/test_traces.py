"""Exported spans as recorded outputs."""

import json
from pathlib import Path

import pytest
from exported_spans import gen_ai, openinference, otlp, span, tempo
from support import case, write_lines

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [
    case(name, "high", expectations={"requiredFacts": ["ok"], "forbiddenToolNames": ["refund"]})
    for name in "ab"
]


def evaluate(*files):
    return evalkit.evaluate(cases=CASES, baseline={"recorded": files[0]}, candidate={"recorded": files[1]})


@pytest.mark.parametrize("convention", [gen_ai, openinference])
def test_traces_are_matched_to_cases_by_their_question_and_their_tools_are_graded(convention):
    def spans(tool):
        return [*convention(1, "Question b", "ok", tool), *convention(2, "Question a", "ok")]

    write_lines("old.jsonl", [otlp([one]) for one in spans("look_up")])
    Path("new.json").write_text(json.dumps(tempo(spans("refund")), indent=1))
    run = evaluate("old.jsonl", "new.json")
    assert run.verdict.status == "block"
    assert run.results.movement.tolist() == ["preserved_pass", "regressed"]


def test_spans_without_their_content_are_no_answers():
    def silent(trace, name):
        return otlp([span(1, None, {"gen_ai.operation.name": "chat", "case.id": name}, trace)])

    write_lines("old.jsonl", [otlp(gen_ai(1, "Question a", "ok")), otlp(gen_ai(2, "Question b", "ok"))])
    run = evaluate("old.jsonl", write_lines("new.jsonl", [silent(1, "a"), silent(2, "b")]))
    assert run.verdict.status == "invalid"
    assert run.outputs.error.str.contains("turn on content capture").sum() == 2


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (otlp([span(1, None, {})]), "no call to a model"),
        (otlp([span(1, None, {"gen_ai.operation.name": "chat"})]), "set the attribute case.id"),
        ({"resourceSpans": [7]}, "not as OpenTelemetry writes it"),
    ],
)
def test_spans_that_cannot_be_used_are_refused(export, message):
    with pytest.raises(evalkit.InputError, match=message):
        evaluate(*[write_lines("spans.jsonl", [export])] * 2)
