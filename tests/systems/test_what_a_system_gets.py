from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, recorded

import evalkit
from evalkit.systems.placeholders import fill_text

pytestmark = pytest.mark.usefixtures("project")
ASKED = case("a", question="Is it ok?")
ASKED["input"]["vars"] = {"lang": "Dutch"}


def output_of(candidate):
    run = evalkit.evaluate({"cases": [ASKED], "baseline": recorded({"a": "P"}), "candidate": candidate})
    return run.outputs.iloc[1]


def annotated(x: str):
    return f"{x}"


def as_string(x: "str | None", tone="plain"):
    return f"{x}"


async def wrapped(x: Annotated[str, "what the user typed"]):
    return f"{x}"


def chat(history: list[dict[str, str]]):
    return history[-1]["content"]


def misnamed(prompt: "evalkit.Request"):
    return question_of(prompt)


def question_of(request):
    return request.question


class Bot:
    def __call__(self, query):
        return f"{query}"


@pytest.mark.parametrize(
    "function",
    [
        *(annotated, as_string, wrapped, chat, misnamed, question_of, Bot()),
        lambda question: f"{question}",
        lambda messages: messages[-1]["content"],
        lambda query: query.question,
    ],
)
def test_a_function_gets_what_its_parameter_asks_for(function):
    assert output_of(function).text == "Is it ok?"


def test_so_does_one_in_its_own_process():
    Path("asking.py").write_text("from __future__ import annotations\ndef ask(q: str): return f'{q}'")
    assert output_of({"python": "asking:ask", "isolate": True}).text == "Is it ok?"


def test_a_question_that_is_passed_on_as_a_request_gets_advice():
    assert "name the parameter `request`" in output_of(lambda query: question_of(query)).error


@pytest.mark.parametrize("function", [lambda q: q.lower(), lambda q: "ok" in q, lambda q: "Asked: " + q])
def test_so_does_a_request_that_is_used_as_text(function):
    assert "name the parameter `question`" in output_of(function).error


def test_a_system_prompts_placeholders_are_filled_and_other_braces_stay(server):
    rest = ' Reply as {"a": {"b": 1}} or {{"c": 2}}.'
    output_of(server.side("m", system_prompt=r"In {{ vars.lang }}: {{question}} \{{name}}" + rest))
    assert server.requests[0]["body"]["messages"][0]["content"] == "In Dutch: Is it ok? {{name}}" + rest


@pytest.mark.parametrize(
    ("prompt", "named"), [("{{lang}}", "{{vars.lang}}"), ("{{vars.tone}}", "vars.tone: is missing")]
)
def test_a_placeholder_that_cannot_be_filled_is_refused_before_any_call(server, prompt, named):
    with pytest.raises(evalkit.InputError) as raised:
        output_of(server.side("m", system_prompt=prompt))
    assert named in str(raised.value)
    assert server.requests == []


@given(st.lists(st.sampled_from(["{{id}}", "{{", "}}", "\\", "\\1", "a"])).map("".join))
def test_a_cases_own_text_is_never_taken_for_a_template(text):
    request = evalkit.Request("a", [], vars={"text": text})
    assert fill_text("<{{vars.text}}>", request) == f"<{text}>"


def test_a_judge_that_takes_text_gets_its_instructions_and_the_material():
    seen = {}

    def by_request(request):
        seen.setdefault("messages", request.messages)

    def by_text(prompt: str):
        seen.setdefault("prompt", prompt)

    side = recorded({"a": "P"})
    for judge in (by_request, by_text):
        cases = [case("a", grading="judge")]
        evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side, "judge": judge})
    assert seen["prompt"] == "\n\n".join(message["content"] for message in seen["messages"])
