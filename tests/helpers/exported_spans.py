"""Spans as OTLP's JSON, in the GenAI conventions and in OpenInference."""

import json

START = 1_800_000_000 * 10**9


def span(number, parent, attributes, trace=1, start=None, end=None, **more):
    """Its number is also when it starts, in milliseconds."""

    def value(given):
        if isinstance(given, int):
            return {"intValue": str(given)}
        return {"stringValue": given if isinstance(given, str) else json.dumps(given)}

    start = number if start is None else start
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": str(START + start * 10**6),
        "endTimeUnixNano": str(START + (end or start + 1) * 10**6),
        "attributes": [{"key": key, "value": value(given)} for key, given in attributes.items()],
        **more,
    }


def otlp(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def tempo(spans):
    return {"batches": [{"resource": {}, "instrumentationLibrarySpans": [{"spans": spans[::-1]}]}]}


def tempo_v2(spans):
    return {"trace": otlp(spans), "metrics": {"inspectedBytes": "9"}}


def gen_ai(trace, question, answer, tool="look_up"):
    def chat(part, finish):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": question}]}],
            "gen_ai.output.messages": [{"role": "assistant", "parts": [part], "finish_reason": finish}],
            "gen_ai.usage.input_tokens": 10,
            "gen_ai.usage.output_tokens": 2,
        }

    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 20}
    found = {"gen_ai.retrieval.documents": [{"id": "refunds", "content": "30 days"}]}
    ran = {"gen_ai.tool.name": tool, "gen_ai.tool.call.id": "c1", "gen_ai.tool.call.result": "found"}
    asked = {"type": "tool_call", "id": "c1", "name": tool, "arguments": {"order": 7}}
    return [
        span(1, None, agent, trace, end=9),
        span(2, 1, {"gen_ai.operation.name": "retrieval", **found}, trace),
        span(3, 1, chat(asked, "tool_call"), trace),
        span(4, 1, {"gen_ai.operation.name": "execute_tool", **ran}, trace),
        span(5, 1, chat({"type": "text", "content": answer}, "stop"), trace),
    ]


def openinference(trace, question, answer, tool="look_up"):
    kind = "openinference.span.kind"
    llm = {
        kind: "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.contents.0.message_content.type": "text",
        "llm.output_messages.0.message.contents.0.message_content.text": answer,
        "llm.finish_reason": "stop",
        "llm.token_count.prompt": 20,
        "llm.token_count.completion": 4,
    }
    found = {
        "retrieval.documents.0.document.id": "refunds",
        "retrieval.documents.0.document.content": "30 days",
    }
    ran = {"tool.name": tool, "input.value": {"order": 7}, "output.value": "found"}
    return [
        span(1, None, {kind: "CHAIN", "input.value": question, "output.value": answer}, trace, end=9),
        span(2, 1, {kind: "RETRIEVER", **found}, trace),
        span(3, 1, {kind: "TOOL", **ran}, trace),
        # A framework and the SDK under it both report the call.
        span(4, 1, llm, trace, end=8),
        span(5, 4, llm, trace),
    ]
