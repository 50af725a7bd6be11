"""A side's own prompt template."""

import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import case, commit_all, completion, git, write_parameters

import evalkit
from evalkit.systems.base import SourceTree, System
from evalkit.systems.prompts import add_template, as_sent

ROWS = [
    {"id": "fr", "vars": {"lang": "French", "text": "{{id}} cat"}, "requiredFacts": ["ok"], "risk": "high"},
]
TEMPLATE = "Into {{vars.lang}}: {{vars.text}}"


def sent(server, model):
    return [r["body"]["messages"] for r in server.requests if r["body"]["model"] == model]


def test_one_template_serves_rows_of_variables_and_values_are_not_filled_again(project, server):
    sides = {"baseline": server.side("a", prompt=TEMPLATE), "candidate": server.side("b", prompt="{{vars}}")}
    assert evalkit.evaluate(cases=ROWS, **sides).verdict.status == "pass"
    assert sent(server, "a") == [[{"role": "user", "content": "Into French: {{id}} cat"}]]
    assert sent(server, "b")[0][0]["content"] == '{"lang":"French","text":"{{id}} cat"}'


def test_it_replaces_the_last_user_message_and_a_system_prompt_gets_the_plain_question(project, server):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    before = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    last = {"role": "user", "content": [{"type": "text", "text": "Why?"}, image]}
    candidate = server.side("b", prompt="Briefly: {{question}}", system_prompt="About {{question}}")
    evalkit.evaluate(
        cases=[case("a") | {"input": [*before, last]}], baseline=server.side("a"), candidate=candidate
    )
    assert sent(server, "a") == [[*before, last]]
    [[system, *history, asked]] = sent(server, "b")
    assert (system["content"].strip(), history) == ("About Why?", before)
    assert asked["content"][0]["text"].strip() == "Briefly: Why?" and asked["content"][1:] == [image]


@pytest.mark.parametrize(
    "kind", ["function", "http", *(pytest.param(k, marks=pytest.mark.slow) for k in ("isolated", "command"))]
)
def test_every_kind_of_system_gets_the_filled_prompt(project, server, kind):
    Path("echo_app.py").write_text("def answer(question):\n    return question\n")
    Path("echo.py").write_text("from json import *\nprint(dumps(loads(input())['messages'][-1]['content']))")
    server.reply = lambda request: {"text": request["body"]["q"]}
    system = {
        "function": {"python": lambda question: question},
        "isolated": {"python": "echo_app:answer", "isolate": True},
        "command": {"command": [sys.executable, "echo.py"]},
        "http": {"http": {"url": server.url, "request": {"q": "{{question}}"}}},
    }[kind]
    run = evalkit.evaluate(
        cases=ROWS, baseline=lambda request: "no", candidate=system | {"prompt": TEMPLATE}, confirm=False
    )
    assert list(run.outputs.query("side == 'candidate'")["text"]) == ["Into French: {{id}} cat"]


@pytest.mark.slow
def test_an_edit_of_the_file_is_the_change_under_test_and_an_approval_keeps_its_text(project, server):
    server.reply = lambda r: completion("ok" if "Into" in r["body"]["messages"][0]["content"] else "no")
    Path("prompt.md").write_text(TEMPLATE)
    side = server.side("m", prompt_file="prompt.md")
    parameters = write_parameters(cases=ROWS, baseline=side, candidate=side)
    commit_all()
    evalkit.promote(evalkit.evaluate(parameters).path, by="QA")
    git("switch", "--create", "edit")
    Path("prompt.md").write_text("Say {{vars.text}}")
    for run in (evalkit.evaluate(parameters), evalkit.evaluate(parameters, baseline="approved")):
        assert run.verdict.status == "block"
        assert run.manifest.baseline.components["prompt template"].summary == TEMPLATE


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (
            {"prompt": "{{vars.tone}} {{question}}"},
            "row 1: input.vars.tone: is missing, and the prompt needs it",
        ),
        ({"prompt": "In {{lang}}"}, "candidate.prompt: unknown placeholder 'lang'"),
        ({"prompt": "Be brief."}, "the prompt would leave it out"),
        ({"prompt": "prompts/a.md"}, "name a file with prompt_file"),
        ({"prompt": "{{question}}", "prompt_file": "a.md"}, "not both"),
        ({"prompt_file": "absent.md"}, "candidate.prompt_file: cannot read absent.md"),
        ({"prompt": " "}, "the prompt is empty"),
        ({"prompt": '[{"role": "user", "content": "{{question}}"}]'}, "the text of one user message"),
        ({"prompt": "{% if vars.a %}{{question}}{% endif %}"}, "fills only placeholders"),
    ],
)
def test_a_faulty_prompt_is_refused_before_any_call(project, server, prompt, message):
    with pytest.raises(evalkit.InputError, match=re.escape(message)):
        evalkit.evaluate(cases=[case("a")], baseline=server.side("a"), candidate=server.side("b", **prompt))
    assert server.requests == []


def test_recorded_outputs_and_judges_take_no_prompt(project, server):
    with pytest.raises(evalkit.InputError) as refused:
        evalkit.evaluate(
            cases=[case("a")],
            baseline={"recorded": [{"caseId": "a", "text": "ok"}], "prompt": "{{question}}"},
            candidate=server.side("b"),
            judge=server.side("j", prompt="{{question}}"),
        )
    assert all(f"{role}.prompt: applies only to" in str(refused.value) for role in ("baseline", "judge"))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["{{vars.a}}", "{{question}}", "\\", "\\1", "{", "}}", "é\n"])).map("".join))
def test_a_cases_text_reaches_the_system_as_it_was_written(text):
    system = System(evalkit.SystemSpec(prompt="<{{question}}|{{vars.a}}>"), SourceTree(Path()))
    add_template(system)
    asked = evalkit.Case("a", [{"role": "user", "content": text}], vars={"a": text})
    request = evalkit.Request("a", asked.input.messages, vars=asked.input.vars)
    assert as_sent(system, request, asked).question == f"<{text}|{text}>"
    assert request.question == text


def test_a_prompt_that_would_drop_a_conversation_s_turns_is_refused(project, server):
    talk = {"id": "a", "input": {"script": ["One", "Two"], "vars": {"lang": "French"}}}
    with pytest.raises(evalkit.InputError, match="would leave out the user's turns"):
        evalkit.try_cases(cases=[talk], candidate=server.side("b", prompt="Speak {{vars.lang}}"))
