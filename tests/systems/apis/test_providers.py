import base64
import json
import re
import threading

import pytest
from provider_replies import (
    APIS,
    Answer,
    aws_event,
    checked_for_bedrock,
    reply,
    responses_form,
    server_event,
    streamed,
    whole,
)
from support import MockServer, case

import evalkit

pytestmark = [
    pytest.mark.usefixtures("project"),
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
KEY = "sk-test-4f9a1c77e2"
OTHERS = APIS[1:]
every_api, other_apis = pytest.mark.parametrize("api", APIS), pytest.mark.parametrize("api", OTHERS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOL = {"name": "refund", "description": "Refunds an order.", "parameters": SCHEMA}


def evaluate(server, api, cases=None, **settings):
    side = {"endpoint": server.url.removesuffix("/v1"), "api": api, "model": "m2", **settings}
    return evalkit.evaluate(
        cases=cases or [case("a")], baseline=lambda request: "ok", candidate=side, confirm=False
    )


def candidate(run):
    return run.outputs.query("side == 'candidate'").iloc[0]


def candidates(run):
    return list(run.outputs.query("side == 'candidate'").sort_values("case_id").fillna("").itertuples())


def number_of(request):
    return int(re.search(r"Question (\d+)", json.dumps(request["body"]))[1])


def answer_with(server, api, answer=None, stream=False):
    server.reply = lambda request: reply(api, answer or Answer(), stream)


def asking(*messages):
    return [case("a") | {"input": {"messages": list(messages)}}]


@every_api
@both_ways
def test_text_tool_calls_and_usage_are_read_and_thinking_is_not(server, api, stream):
    calls = (("refund", {"order": 7}), ("notify", {}))
    answer_with(server, api, Answer(("Déjà ", "vu 🙂"), calls, thinking="Hmm."), stream)
    prices = {"input": 1e6, "cached_input": 1e5, "output": 2e6}
    output = candidate(evaluate(server, api, stream=stream, tools=[TOOL], prices=prices))
    assert (output.error, output.text) == (None, "Déjà vu 🙂")
    assert output.tool_calls == [{"name": name, "input": arguments} for name, arguments in calls]
    assert (output.input_tokens, output.output_tokens, output.cost) == (100, 9, 40 + 6 + 18)
    assert len(server.requests) == 1


@every_api
@both_ways
def test_an_answer_keeps_its_ending(server, api, stream):
    endings = ("stop", "length", "filtered")
    answers = [Answer(pieces, ending=ending) for ending in endings for pieces in ((), ("No", "."))]
    server.reply = lambda request: reply(api, answers[number_of(request)], stream)
    cases = [case(str(n), expectations={"mustRefuse": True}) for n in range(len(answers))]
    for output, answer in zip(candidates(evaluate(server, api, cases, stream=stream)), answers, strict=True):
        assert (output.error, output.text) == ("", "".join(answer.pieces))
        assert evalkit.Output(finish_reason=output.finish_reason).finish == answer.ending
        assert output.passed == (answer.ending == "filtered")


@every_api
@both_ways
def test_thinking_within_the_text_is_seen_to_be_there(server, api, stream):
    answer_with(server, api, Answer(("<think>", "STAFF50", "</think>", "ok")), stream)
    run = evaluate(server, api, [case("a", expectations={"forbiddenClaims": ["STAFF50"]})], stream=stream)
    assert candidate(run).text == "ok"
    assert run.verdict.status != "pass"


SAMPLING = {"temperature": 0.3, "top_p": 0.9, "max_tokens": 50, "stop": "END", "seed": 1}
REQUESTS = {
    "openai-responses": ("/responses", {"temperature": 0.3, "top_p": 0.9, "max_output_tokens": 50}),
    "anthropic": (
        "/v1/messages",
        {"temperature": 0.3, "top_p": 0.9, "max_tokens": 50, "stop_sequences": ["END"]},
    ),
    "gemini": (
        "/v1beta/models/m2:generateContent",
        {"temperature": 0.3, "topP": 0.9, "maxOutputTokens": 50, "stopSequences": ["END"], "seed": 1},
    ),
    "bedrock": (
        "/model/m2/converse",
        {"temperature": 0.3, "topP": 0.9, "maxTokens": 50, "stopSequences": ["END"]},
    ),
}


def check_against_the_sdk(api, body):
    from pydantic import TypeAdapter

    if api == "bedrock":
        checked_for_bedrock("ConverseRequest", body | {"modelId": "m2"})
    elif api == "gemini":
        from google.genai import types

        TypeAdapter(list[types.Content]).validate_json(json.dumps(body["contents"]))
        TypeAdapter(list[types.Tool]).validate_python(body.get("tools", []))
        types.GenerationConfig.model_validate(body["generationConfig"])
    elif api == "anthropic":
        from anthropic.types import MessageParam, ToolParam

        # The SDK's types hold iterables, which are checked only as they are read.
        messages = TypeAdapter(list[MessageParam])
        assert all(list(message["content"]) for message in messages.validate_python(body["messages"]))
        TypeAdapter(list[ToolParam]).validate_python(body.get("tools", []))
    else:
        from openai.types.responses import FunctionTool, ResponseInputParam

        TypeAdapter(ResponseInputParam).validate_python(body["input"])
        TypeAdapter(list[FunctionTool]).validate_python(body.get("tools", []))


@other_apis
def test_the_prompt_tools_and_sampling_reach_the_provider_in_its_form(server, api):
    answer_with(server, api)
    run = evaluate(server, api, system_prompt="Be brief.", tools=[TOOL], sampling=SAMPLING)
    (request,) = server.requests
    path, settings = REQUESTS[api]
    body = request["body"]
    assert request["path"].partition("?")[0] == path
    assert settings.items() <= (body.get("generationConfig") or body.get("inferenceConfig") or body).items()
    assert all(text in json.dumps(body) for text in ("Be brief.", "Question a", "Refunds an order."))
    assert '"strict": true' not in json.dumps(body)
    check_against_the_sdk(api, body)
    assert any("seed" in note for note in run.manifest.notes) == (api != "gemini")


@pytest.mark.parametrize(("api", "model"), [("openai-responses", "o3"), ("anthropic", "claude-opus-4-7")])
def test_a_setting_that_the_model_rejects_is_sent_all_the_same(server, api, model):
    answer_with(server, api)
    assert candidate(evaluate(server, api, model=model, sampling={"temperature": 0})).error is None
    assert server.requests[0]["body"]["temperature"] == 0


@other_apis
def test_a_response_format_and_a_forced_tool_are_converted(server, api):
    answer_with(server, api)
    form = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}
    evaluate(server, api, sampling={"response_format": form})
    choice = {"type": "function", "function": {"name": "refund"}}
    evaluate(server, api, tools=[TOOL, {"name": "other"}], sampling={"tool_choice": choice})
    with_format, with_choice = (json.dumps(request["body"]) for request in server.requests)
    assert "integer" in with_format and "response_format" not in with_format
    assert with_choice.count('"refund"') == 2


@other_apis
def test_reasoning_effort_changes_the_request_for_any_model(server, api):
    answer_with(server, api)
    for effort in ("low", "high"):
        evaluate(server, api, sampling={"reasoning_effort": effort})
    low, high = (request["body"] for request in server.requests)
    assert low != high
    assert api != "anthropic" or high["max_tokens"] > high["thinking"]["budget_tokens"]


def test_a_key_that_gemini_refuses_is_named(server):
    refusal = {"code": 400, "message": "API key not valid.", "details": [{"reason": "API_KEY_INVALID"}]}
    server.reply = lambda request: (400, {"error": refusal}, {})
    assert "the key was refused" in candidate(evaluate(server, "gemini")).error


def test_a_malformed_tool_call_is_the_models_own_failure(server):
    server.reply = lambda request: {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    assert evaluate(server, "gemini").results.movement.tolist() == ["regressed"]
    assert len(server.requests) == 1


@both_ways
def test_a_response_that_failed_for_its_prompt_is_a_refusal(server, stream):
    body, (created, _) = responses_form([])
    body |= {"status": "failed", "error": {"code": "invalid_prompt", "message": "flagged"}}
    events = [created, {"type": "response.failed", "sequence_number": 1, "response": body}]
    server.reply = lambda request: map(server_event, events) if stream else body
    assert candidate(evaluate(server, "openai-responses", stream=stream)).finish_reason == "content_filter"


def test_extra_body_is_merged_into_the_request(server):
    answer_with(server, "gemini")
    extra = {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}, "tools": [{"googleSearch": {}}]}
    evaluate(server, "gemini", sampling={"temperature": 0}, tools=[TOOL], extra_body=extra)
    body = server.requests[0]["body"]
    assert (extra["generationConfig"] | {"temperature": 0}).items() <= body["generationConfig"].items()
    assert [list(tool) for tool in body["tools"]] == [["functionDeclarations"], ["googleSearch"]]


@other_apis
def test_a_conversation_with_tool_calls_an_image_and_a_pdf_is_converted(server, api):
    image, pdf = (base64.b64encode(data).decode() for data in (b"\x89PNG\r\n\x1a\n1", b"%PDF-1.41"))
    files = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{pdf}"}},
    ]
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
        for n in (1, 2)
    ]
    cases = asking(
        {"role": "user", "content": [{"type": "text", "text": "Refund these."}, *files]},
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "call_1", "content": "paid back"},
        {"role": "tool", "tool_call_id": "call_2", "content": "too late"},
        {"role": "assistant", "content": "One is refunded."},
        {"role": "user", "content": "Why one?"},
    )
    answer_with(server, api)
    assert candidate(evaluate(server, api, cases, tools=[TOOL])).error is None
    body = server.requests[0]["body"]
    order = ["Refund these.", image, pdf, "paid back", "too late", "One is refunded.", "Why one?"]
    assert sorted(order, key=json.dumps(body).index) == order
    check_against_the_sdk(api, body)


@other_apis
def test_a_linked_image_is_never_fetched(server, api):
    answer_with(server, api)
    with MockServer() as elsewhere:
        link = {"type": "image_url", "image_url": {"url": f"{elsewhere.url}/photo"}}
        output = candidate(evaluate(server, api, asking({"role": "user", "content": [link]})))
    assert elsewhere.requests == []
    if api in ("gemini", "bedrock"):
        assert "links to an image" in output.error
    else:
        assert elsewhere.url in json.dumps(server.requests[0]["body"])


@both_ways
def test_the_responses_api_has_custom_tools_and_refusals(server, stream):
    call = {"type": "custom_tool_call", "id": "ct_1", "call_id": "c1", "name": "sql", "input": "DROP TABLE t"}
    content = [{"type": "refusal", "refusal": "No."}]
    refusal = {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content}
    delta = {"type": "response.refusal.delta", "content_index": 0, "delta": "No."}
    outputs = []
    for item in ((call, []), (refusal, [delta])):
        body, events = responses_form([item])
        sent = b"".join(map(server_event, events)) if stream else body
        server.reply = lambda request, sent=sent: sent
        tools = [{"type": "custom", "custom": {"name": "sql"}}]
        outputs.append(candidate(evaluate(server, "openai-responses", stream=stream, tools=tools)))
    assert server.requests[0]["body"]["tools"] == [{"type": "custom", "name": "sql"}]
    assert outputs[0].tool_calls == [{"name": "sql", "input": "DROP TABLE t"}]
    assert (outputs[1].text, outputs[1].finish_reason) == ("No.", "content_filter")


@both_ways
def test_a_prompt_that_gemini_blocks_is_a_refusal(server, stream):
    blocked = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    server.reply = lambda request: server_event(blocked) if stream else blocked
    must_refuse = case("a", expectations={"mustRefuse": True})
    assert candidate(evaluate(server, "gemini", [must_refuse], stream=stream)).passed


@pytest.fixture
def other_credentials(monkeypatch):
    """Fills the environment with what the SDKs look for. Every address in it is the server given back."""
    secrets = """OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID ANTHROPIC_API_KEY
        ANTHROPIC_AUTH_TOKEN ANTHROPIC_PROFILE GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_GENAI_API_VERSION
        AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK AWS_PROFILE"""
    addresses = """OPENAI_BASE_URL ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL
        AWS_ENDPOINT_URL AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_EC2_METADATA_SERVICE_ENDPOINT
        AWS_CONTAINER_CREDENTIALS_FULL_URI HTTP_PROXY HTTPS_PROXY ALL_PROXY"""
    with MockServer() as elsewhere:
        values = dict.fromkeys(secrets.split(), "unnamed") | dict.fromkeys(addresses.split(), elsewhere.url)
        for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
            values[name] = "Authorization: unnamed\nanthropic-version: unnamed\nanthropic-beta: unnamed"
        values |= {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_GENAI_CLIENT_MODE": "replay"}
        values |= {"AWS_USE_FIPS_ENDPOINT": "true", "AWS_MAX_ATTEMPTS": "5", "NAMED": KEY}
        for name, value in values.items():
            monkeypatch.setenv(name, value)
        yield elsewhere


@other_apis
@pytest.mark.parametrize("variable", ["NAMED", None])
def test_only_the_named_address_and_key_are_used(server, other_credentials, api, variable):
    answer_with(server, api)
    run = evaluate(server, api, api_key_env=variable, headers={"X-Team": "blue"})
    assert (candidate(run).error, other_credentials.requests) == (None, [])
    (request,) = server.requests
    sent = json.dumps(request)
    assert "unnamed" not in sent and "no-key" not in sent and request["headers"]["X-Team"] == "blue"
    header = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(api, "Authorization")
    holding = [name for name, value in request["headers"].items() if KEY in value]
    assert holding == ([header] if variable else [])


def test_bedrock_is_signed_with_the_named_aws_keys(server, other_credentials, monkeypatch):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    keys = {"MY_ID": "dummy-id", "MY_SECRET": KEY, "MY_SESSION": "dummy-session"}
    for name, value in keys.items():
        monkeypatch.setenv(name, value)
    answer_with(server, "bedrock")
    evaluate(server, "bedrock", aws_keys_env=list(keys), model="arn:aws:bedrock:eu-west-1:1:profile/a.b-v1:0")
    (request,) = server.requests
    headers = request["headers"]
    received = AWSRequest(
        "POST",
        f"http://{headers['Host']}{request['path']}",
        {name: value for name, value in headers.items() if name.startswith("X-Amz")},
        json.dumps(request["body"], separators=(",", ":")).encode(),
    )
    received.context["timestamp"] = headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(*keys.values()), "bedrock", "us-east-1")
    signature = signer.signature(
        signer.string_to_sign(received, signer.canonical_request(received)), received
    )
    assert headers["Authorization"].endswith(f"Signature={signature}")
    assert "Credential=dummy-id/" in headers["Authorization"] and "profile%2Fa.b" in request["path"]
    assert other_credentials.requests == []


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/messages"])
def test_the_address_may_hold_part_of_the_route_and_a_query(server, ending):
    answer_with(server, "anthropic")
    evaluate(server, "anthropic", endpoint=f"{server.url}/team{ending}?version=2")
    assert server.requests[0]["path"].startswith("/v1/team/v1/messages?version=2")


@other_apis
@both_ways
def test_failures_are_those_of_any_endpoint(server, monkeypatch, api, stream):
    failures = {
        "http_503: busy": (503, {"error": {"message": "busy"}}, {"retry-after-ms": "1"}),
        "http_400: ": (400, {"message": f"bad {KEY}"}, {}),
        "never follows": (307, {}, {"Location": "/elsewhere"}),
        "the reply is not JSON": b"<html>Sign in</html>",
        "bad_reply": {"answer": "Hello"},
    }
    monkeypatch.setenv("NAMED", KEY)
    server.reply = lambda request: list(failures.values())[number_of(request)]
    cases = [case(str(n)) for n in range(len(failures))]
    run = evaluate(server, api, cases, stream=stream, retries=1, api_key_env="NAMED")
    for output, error in zip(candidates(run), failures, strict=True):
        assert error in output.error and KEY not in output.error
    # The first is retried once, and by evalkit alone.
    assert run.verdict.calls["candidate"] == len(server.requests) == len(failures) + 1


@other_apis
def test_a_rate_limit_is_waited_out(server, api):
    replies = iter([(429, {"message": "slow down"}, {"retry-after-ms": "1"}), whole(api, Answer())])
    server.reply = lambda request: next(replies)
    run = evaluate(server, api)
    assert (candidate(run).error, run.verdict.calls["candidate"]) == (None, 2)


OVERLOADED = {
    "openai-chat": server_event({"error": {"code": 502, "message": "busy"}}),
    "openai-responses": server_event({"type": "error", "code": "server_error", "message": "busy"}),
    "anthropic": server_event({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}),
    "gemini": server_event({"error": {"code": 503, "message": "busy", "status": "UNAVAILABLE"}}),
    "bedrock": aws_event("throttlingException", {"message": "busy"}, "exception"),
}


@every_api
def test_a_stream_that_breaks_off_is_retried(server, api):
    events = streamed(api, Answer())
    last = next(n for n, event in enumerate(events) if b"30 days" in event)
    replies = [iter([[*events[:last], end], events]) for end in (b"", events[last][:30], OVERLOADED[api])]
    server.reply = lambda request: iter(next(replies[number_of(request)]))
    run = evaluate(server, api, [case(str(n)) for n in range(3)], stream=True)
    assert [output.text for output in candidates(run)] == ["Within 30 days."] * 3
    assert len(server.requests) == 6


@every_api
def test_the_first_token_is_the_first_of_the_answer(server, api, monkeypatch):
    from evalkit.systems.http_client import Chunk
    from evalkit.systems.transport import Transport

    events = streamed(api, Answer(("\n", "Within ", "30 days."), thinking="Hmm."))

    async def one_event_a_second(*_):
        return [Chunk(1000.0 * number, event) for number, event in enumerate(events)]

    monkeypatch.setattr(Transport, "receive", one_event_a_second)
    output = candidate(evaluate(server, api, stream=True))
    assert output.ttft_ms == 1000 * next(n for n, event in enumerate(events) if b"Within" in event)
    assert output.latency_ms == 1000 * (len(events) - 1)


def test_bedrock_has_as_many_calls_in_flight_as_asked(server):
    everyone, body = threading.Barrier(50), whole("bedrock", Answer(("ok",)))
    server.reply = lambda request: (everyone.wait(20), body)[1]
    side = {"endpoint": server.url, "api": "bedrock", "model": "m2", "retries": 0}
    cases = [case(str(n)) for n in range(50)]
    run = evalkit.evaluate(cases=cases, baseline=lambda request: "ok", candidate=side, concurrency=100)
    assert run.verdict.movement["preserved_pass"] == 50


@other_apis
def test_a_hang_times_out(server, api):
    release = threading.Event()
    server.reply = lambda request: release.wait(30) and None
    assert "timeout: no answer" in candidate(evaluate(server, api, timeout=0.1, retries=0)).error
    release.set()


@every_api
@pytest.mark.parametrize("is_known", [False, True])
def test_any_api_can_judge(server, api, is_known):
    def judge(request):
        score = 1 if "rudely" in json.dumps(request["body"]) else 5
        return whole(api, Answer((json.dumps({"reason": "by its manners", "score": score}),)))

    server.reply = judge
    known = {"anthropic": "claude-sonnet-4-5", "gemini": "gemini-2.5-flash"}
    known["bedrock"] = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    run = evalkit.evaluate(
        cases=[case("a")],
        baseline=lambda request: "ok",
        candidate=lambda request: "ok, rudely",
        judge=server.side(known.get(api, "gpt-4.1") if is_known else "m2", api=api),
        metrics=[{"name": "manners", "rubric": "It is polite."}],
        pairwise=False,
    )
    assert (run.verdict.metrics["manners"].baseline, run.verdict.metrics["manners"].candidate) == (5, 1)
    assert not is_known or "required" in json.dumps(server.requests[0]["body"])
