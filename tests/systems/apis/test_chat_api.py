import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from provider_replies import server_event
from support import case, completion

import evalkit
from evalkit.systems.apis.streams import read_stream
from evalkit.systems.http_client import Chunk

pytestmark = pytest.mark.usefixtures("project")
DONE = b"data: [DONE]\n\n"


def answer(server, reply, cases=None, **settings):
    server.reply = lambda request: reply
    sides = {"baseline": lambda request: "ok", "candidate": server.side("new") | settings}
    run = evalkit.evaluate(cases=cases or [case("a")], **sides, confirm=False)
    return run.outputs.query("side == 'candidate'").iloc[0]


def delta(finish=None, **fields):
    return server_event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


@pytest.mark.parametrize("code", ["invalid_prompt", "content_policy_violation", "cyber_policy"])
def test_a_prompt_that_the_provider_refuses_is_a_refusal(server, code):
    refusal = (400, {"error": {"code": code, "message": "flagged"}}, {})
    assert answer(server, refusal, [case("a", expectations={"mustRefuse": True})]).passed


def test_anthropics_reason_for_a_refusal_is_understood_from_a_gateway(server):
    assert answer(server, completion(None, "refusal"), [case("a", expectations={"mustRefuse": True})]).passed


def test_no_content_at_a_normal_stop_is_an_empty_answer(server):
    output = answer(server, completion(None, "stop"))
    assert (output.text, output.error, output.passed) == ("", None, False)


def test_a_call_to_a_custom_tool_is_a_call(server):
    call = {"id": "1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    output = answer(server, completion(None, "tool_calls", tool_calls=[call]))
    assert output.tool_calls == [{"name": "sql", "input": "SELECT 1"}]


@pytest.mark.parametrize("stream", [False, True])
def test_mistrals_text_chunks_are_joined_with_nothing(server, stream):
    content = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Lyon?"}]},
        {"type": "text", "text": "Par"},
        {"type": "reference", "reference_ids": [1]},
        {"type": "text", "text": "is"},
    ]
    events = [*(delta(content=[chunk]) for chunk in content), delta("stop")]
    assert answer(server, iter(events) if stream else completion(content), stream=stream).text == "Paris"


def test_a_stream_asks_for_usage_unless_told_not_to(server):
    answer(server, delta("stop", content="ok"), stream=True)
    answer(server, delta("stop", content="ok"), stream=True, extra_body={"stream_options": None})
    asked, plain = (request["body"] for request in server.requests)
    assert asked == plain | {"stream_options": {"include_usage": True}}
    assert plain["stream"] is True and "stream_options" not in plain


def test_the_first_token_is_timed_when_it_arrives(server, monkeypatch):
    was_read = threading.Event()
    monkeypatch.setattr("evalkit.systems.transport.Chunk", lambda *given: was_read.set() or Chunk(*given))

    def events():
        yield delta(content="o")
        was_read.wait(10)
        threading.Event().wait(0.01)
        yield delta("stop", content="k") + DONE

    output = answer(server, events(), stream=True)
    assert output.text == "ok" and 0 < output.ttft_ms < output.latency_ms


def test_a_server_that_ignores_stream_shows_its_first_token_at_the_end(server):
    output = answer(server, completion(), stream=True)
    assert output.text == "ok" and output.ttft_ms == output.latency_ms


@pytest.mark.parametrize("error", [{"code": 400, "message": "broken"}, "broken"])
def test_an_error_within_a_stream_is_not_a_short_answer(server, error):
    events = delta(content="ok") + server_event({"error": error}) + DONE
    assert "broken" in answer(server, events, stream=True, retries=0).error


def read(*events):
    return read_stream([Chunk(float(n), event) for n, event in enumerate(events, 1)], json.loads)


def test_thinking_within_the_text_is_not_the_first_token():
    pieces = ["<thi", "nk>Hmm.", "</think>", "\n", "Yes", "."]
    assert read(*(delta(content=piece) for piece in pieces), DONE).ttft_ms == 5


@pytest.mark.parametrize("place", [{}, {"index": 0}])
@pytest.mark.parametrize("ids", [("1", "2"), ("", ""), (None, None)])
def test_whole_calls_at_one_index_stay_apart(place, ids):
    functions = [{"name": "search", "arguments": '{"q": 1}'}, {"name": "search", "arguments": '{"q": 2}'}]
    events = (
        delta(tool_calls=[place | {"id": i, "function": f}]) for i, f in zip(ids, functions, strict=True)
    )
    calls = read(*events, DONE).completion["choices"][0]["message"]["tool_calls"]
    assert [call["arguments"] for call in calls] == ['{"q": 1}', '{"q": 2}']


def test_a_character_may_be_split_between_events():
    halves = (
        b'data: {"choices": [{"delta": {"content": "\\u%s"}}]}\n\n' % half for half in (b"d83d", b"de42")
    )
    assert read(*halves, DONE).completion["choices"][0]["message"]["content"] == "🙂"


@given(st.lists(st.text(min_size=1), min_size=1), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.data())
def test_a_stream_reads_the_same_however_the_network_splits_it(pieces, line_end, data):
    events = [b": keep-alive\n\n", *(delta(content=piece) for piece in pieces), delta("stop")]
    sent = b"".join(events).replace(b"\n", line_end)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(sent) - 1))))
    chunks = (sent[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    assert read(*chunks).completion["choices"][0]["message"]["content"] == "".join(pieces)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"api": "antropic"}, "anthropic"),
        ({"api": "gemini", "model": None}, "needs a `model`"),
        ({"api": "gemini", "tools": [{"googleSearch": {}}]}, "needs a name"),
        ({"sampling": {"stream": True}}, "beside `endpoint`"),
        ({"endpoint": None, "command": "true", "stream": True}, "applies only to endpoint"),
        ({"aws_keys_env": ["A", "B"]}, "only to `api: bedrock`"),
        ({"api": "bedrock", "aws_keys_env": ["A"]}, "two or three variables"),
        ({"api": "bedrock", "aws_keys_env": ["UNSET_ID", "UNSET_SECRET"]}, "UNSET_ID is not set"),
    ],
)
def test_wrong_settings_are_refused_before_any_call(server, settings, problem):
    with pytest.raises(evalkit.InputError, match=problem):
        answer(server, completion(), **settings)
    assert server.requests == []


def test_a_missing_extra_is_named(server, monkeypatch):
    monkeypatch.setattr("evalkit.systems.endpoint.find_spec", lambda name: None)
    with pytest.raises(evalkit.InputError, match=r"\.\[providers\]"):
        answer(server, completion(), api="anthropic")
