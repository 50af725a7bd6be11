"""A request that was traced is all of its spans."""

import pytest
from exported_spans import gen_ai, openinference, otlp, tempo, tempo_v2
from support import gate_named
from traffic import START, sides

import evalkit
from evalkit.workflows.rollout.logs import find, read_log

CHAT = [
    {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
    {"key": "gen_ai.response.finish_reasons", "value": {"stringValue": "stop"}},
]


def span(trace, start_ms, end_ms, **more):
    start, end = (str((START + trace) * 10**9 + ms * 10**6) for ms in (start_ms, end_ms))
    one = {"traceId": f"{trace:032x}", "startTimeUnixNano": start, "endTimeUnixNano": end, **more}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}


def traces(calls, server_ms=None, **server):
    lines = [span(n, *call, attributes=CHAT, parentSpanId="01") for n in range(200) for call in calls]
    if server_ms:
        lines += [span(n, 0, server_ms, kind=2, **server) for n in range(200)]
    return lines


ONE, IN_A_ROW = [(2, 50)], [(2, 50), (50, 98), (98, 146)]


@pytest.mark.parametrize(
    ("production", "shadow", "status", "figures"),
    [
        (traces(ONE, 52), traces(IN_A_ROW, 148), "block", "52 ms to 148 ms"),
        (traces(ONE), traces(IN_A_ROW), "block", "48 ms to 144 ms"),
        (traces(ONE, 52), traces(ONE, 148), "block", "52 ms to 148 ms"),
        (traces(ONE, 52), traces(ONE * 3, 52), "pass", "52 ms to 52 ms"),
    ],
    ids=["calls in a row", "no server span", "slower between calls", "calls at once"],
)
def test_latency_is_that_of_the_whole_request(project, production, shadow, status, figures):
    run = evalkit.shadow(sides(production, shadow))
    assert run.verdict.status == status
    assert figures in gate_named(run, "latency").detail


def test_a_request_fails_if_its_server_span_does(project):
    run = evalkit.shadow(sides(traces(ONE, 52), traces(ONE, 52, status={"code": 2})))
    assert gate_named(run, "errors").status == "block"


def test_a_batch_job_and_a_later_retry_add_no_time():
    def call(trace, name, start):
        named = {"key": "request.id", "value": {"stringValue": name}}
        return span(trace, start, start + 50, attributes=[*CHAT, named])

    lines = [span(0, 0, 9000, kind=2), call(0, "a", 0), call(0, "b", 100), call(1, "c", 0), call(2, "c", 0)]
    assert read_log([*lines, span(3, 0, 9000, kind=2)]).latency_ms.round().tolist() == [50, 50, 50]


@pytest.mark.parametrize("export", [otlp, tempo, tempo_v2])
@pytest.mark.parametrize("convention", [gen_ai, openinference])
def test_a_request_has_the_tool_calls_passages_and_usage_of_all_its_spans(convention, export):
    spans = convention(1, "Where is it?", "Shipped.")
    log = read_log([export(spans[:3]), export(spans[3:])])
    found = find(log, f"{1:032x}")
    assert (len(log), found.output.text, found.output.finish, found.uses_tools) == (
        1,
        "Shipped.",
        "stop",
        True,
    )
    assert found.messages == [{"role": "user", "content": "Where is it?"}]
    assert found.output.tool_calls == [evalkit.ToolCall("look_up", {"order": 7}, "found")]
    assert found.output.contexts == [evalkit.Passage("refunds", "30 days")]
    assert (found.output.usage, found.output.latency_ms) == (evalkit.Usage(20, 4), 8)
