"""A function may return what its library gave it."""

import asyncio
import dataclasses
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from provider_replies import Answer, reply
from sdk_replies import TEXT, as_json, chat, message, response
from support import case, data_of, recorded

import evalkit
from evalkit.systems.base import CallError
from evalkit.systems.functions import replies

pytestmark = pytest.mark.usefixtures("project")
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Well?"}], "max_tokens": 9}


def output_of(value):
    request = evalkit.Request("a", [])
    return replies.output_of(replies.read_to_the_end(lambda _: value)(request), request, [])


def outputs(candidate, cases=1, **settings):
    ids = list(map(str, range(cases)))
    baseline = recorded(dict.fromkeys(ids, "P"))
    run = evalkit.evaluate(cases=list(map(case, ids)), baseline=baseline, candidate=candidate, **settings)
    trials = data_of(run).folder.current_trials().values()
    return [trial.output for trial in trials if trial.side == "candidate" and not trial.rerun]


def assert_is_the_whole_reply(output):
    assert (output.error, output.text, output.finish) == (None, TEXT, "tool_calls")
    assert [(call.name, call.input) for call in output.tool_calls] == [("look_up", {"order": 7})]


@pytest.mark.parametrize("body", [chat(tool="look_up"), response(tool="look_up"), message("look_up")])
def test_a_reply_as_json_is_read(body):
    assert_is_the_whole_reply(output := output_of(body))
    assert (output.usage, output.model) == (evalkit.Usage(10, 2), "m")


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "async chat", "responses", "anthropic", "langchain"])
def test_an_sdks_reply_is_read(server, api, stream):
    import anthropic
    import openai
    from langchain_openai import ChatOpenAI

    form = {"responses": "openai-responses", "anthropic": "anthropic"}.get(api, "openai-chat")
    answer = Answer(("It is ", "ok."), [("look_up", {"order": 7})], thinking="Hmm.")
    server.reply = lambda request: as_json(reply(form, answer, stream))
    login = {"base_url": server.url, "api_key": "none"}
    model = ChatOpenAI(model="m", **login)
    calls = {
        "chat": lambda _: openai.OpenAI(**login).chat.completions.create(**ASKED, stream=stream),
        "async chat": lambda _: openai.AsyncOpenAI(**login).chat.completions.create(**ASKED, stream=stream),
        "responses": lambda _: openai.OpenAI(**login).responses.create(model="m", input="?", stream=stream),
        "anthropic": lambda _: anthropic.Anthropic(**login).messages.create(**ASKED, stream=stream),
        "langchain": lambda _: model.stream("?") if stream else model.invoke("?"),
    }
    assert_is_the_whole_reply(output := outputs(calls[api])[0])
    assert output.usage == evalkit.Usage(100, 9, cached_tokens=60)


def test_a_models_last_reply_does_not_claim_that_no_tool_was_called():
    assert not output_of(chat()).called_no_tool


def openai_turn(question, tool):
    call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": '{"order": 7}'}}
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "shipped"},
        {"role": "user", "content": "Be brief."},
        {"role": "assistant", "content": "It has shipped."},
    ]


def anthropic_turn(question, tool):
    call = {"type": "tool_use", "id": "1", "name": tool, "input": {"order": 7}}
    return [
        {"role": "user", "content": [{"type": "text", "text": question}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Let me see."}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "shipped"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "It has shipped."}]},
    ]


@pytest.mark.parametrize("turn", [openai_turn, anthropic_turn])
def test_the_messages_of_an_agents_own_loop_give_its_answer_and_tool_calls(turn):
    messages = turn("Hello", "greet") + turn("Where is it?", "look_up")
    request = evalkit.Request("a", [{"role": "user", "content": "Where is it?"}])
    for value, text in [
        (messages, "It has shipped."),
        ({"messages": messages}, "It has shipped."),
        ({"text": "Shown.", "messages": messages}, "Shown."),
        ({"answer": "Shown.", "messages": messages}, "Shown."),
        ({"text": "Shown.", "transcript": messages}, "Shown."),
    ]:
        output = replies.output_of(replies.Reply(value, 1), request, [])
        assert (output.text, output.tool_calls) == (text, [evalkit.ToolCall("look_up", {"order": 7})])


def test_messages_do_not_overrule_a_record_or_stand_in_for_an_unknown_answer():
    messages = anthropic_turn("Where is it?", "look_up")
    assert not output_of({"text": "Shown.", "toolCalls": [], "messages": messages}).tool_calls
    assert output_of({"text": "Shown.", "messages": [{"role": "assistant", "tool_calls": 2}]}).text
    assert not output_of(messages[-1:]).called_no_tool
    with pytest.raises(CallError, match=r'only shown, messages\. Put the answer under "text"'):
        output_of({"shown": "Shown.", "messages": messages})
    with pytest.raises(CallError, match="got list"):
        output_of(messages[:-1])


def test_a_response_that_was_cut_off_or_failed_says_so():
    cut = response(status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    assert output_of(cut).finish == "length"
    with pytest.raises(CallError, match="server_error"):
        output_of(response(status="failed", error={"code": "server_error", "message": "Sorry."}))


def words(question):
    yield from ("It ", None, "is ok.")


async def async_words(question):
    for word in words(question):
        await asyncio.sleep(0)
        yield word


@pytest.mark.parametrize("function", [words, async_words])
def test_a_generator_is_read_to_its_end(function):
    (output,) = outputs(function)
    assert output.text == TEXT
    assert output.ttft_ms is not None


def test_a_subclass_of_text_is_stored_as_its_text():
    class Accessor(str):
        def __call__(self):
            return self

    assert outputs(lambda question: Accessor("ok"))[0].text == "ok"


def test_a_generator_that_breaks_or_never_ends_is_an_error(monkeypatch):
    def broken(question):
        yield "ok"
        raise ConnectionError("cut")

    monkeypatch.setattr(replies, "MOST_PIECES", 100)
    assert "ConnectionError: cut (test_replies.py" in outputs(broken)[0].error.message
    assert "had not ended" in outputs(lambda question: itertools.repeat("ok"))[0].error.message


def test_an_object_of_the_users_own_class_is_graded_as_json():
    @dataclasses.dataclass
    class Ticket:
        queue: str

    assert output_of(Ticket("billing")).text == '{"queue":"billing"}'


KEYS = "choices message content role output object status type text tool_calls messages answer response"
ANYTHING = st.recursive(
    st.sampled_from([None, 1, "", "assistant", "response", "message", "message_start"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(ANYTHING, st.booleans())
def test_any_reply_is_an_output_or_an_error_of_that_call(value, is_stream):
    try:
        output = output_of(iter([value, value]) if is_stream else value)
    except CallError as error:
        assert error.message or error.type
    else:
        assert not output.is_blank


@pytest.mark.slow
def test_a_shared_async_client_works_or_the_error_says_what_to_do(server):
    import openai

    server.reply = lambda request: as_json(chat())
    clients = [openai.AsyncOpenAI(base_url=server.url, api_key="none", max_retries=0) for _ in "ab"]

    async def awaited(question):
        return await clients[0].chat.completions.create(**ASKED)

    def on_new_loops(question):
        return asyncio.run(clients[1].chat.completions.create(**ASKED))

    for _ in range(2):
        assert {output.text for output in outputs(awaited, 12)} == {TEXT}
    errors = [output.error for output in outputs(on_new_loops, 4, concurrency=1) if output.error]
    assert errors
    assert all("Make the function `async def`" in error.message for error in errors)
