"""A call's tool calls, passages and usage come from the spans that it emits."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import case, recorded, write_parameters

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]
IDS = [f"c{number}" for number in range(12)]
APP = """
import asyncio, os, threading, time
from concurrent.futures import ThreadPoolExecutor

pool, lock, state = ThreadPoolExecutor(2), threading.Lock(), {}

def tracer():
    "Tracing is imported and set up by the first call, while others are in flight."
    with lock:
        if not state:
            from opentelemetry import trace
            from opentelemetry.sdk.trace import TracerProvider, export, sampling

            how = os.environ["TRACING"]
            provider = TracerProvider(sampling.ALWAYS_OFF if how == "sampled out" else None)
            exporter = export.ConsoleSpanExporter(out=open("exported", "a"), formatter=lambda _: "span ")
            provider.add_span_processor(export.SimpleSpanProcessor(exporter))
            if how in ("global", "sampled out"):
                trace.set_tracer_provider(provider)
            state["tracer"] = (provider if how == "private" else trace).get_tracer("app")
    return state["tracer"]

def tool(name, case_id):
    with tracer().start_as_current_span(name, attributes={"gen_ai.operation.name": "execute_tool"}) as span:
        time.sleep(0.005)
        span.set_attributes({"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": case_id})

def answer(request):
    tool("direct", request.id)
    pool.submit(tool, "pooled", request.id).result()
    thread = threading.Thread(target=tool, args=("threaded", request.id))
    thread.start()
    thread.join()
    return "ok"

async def answer_async(request):
    return await asyncio.to_thread(answer, request)
"""


@pytest.mark.parametrize(
    ("tracing", "candidate", "exported"),
    [
        ("none", {"python": "app:answer"}, 0),
        ("sampled out", {"python": "app:answer_async"}, 0),
        ("global", {"python": "app:answer"}, 36),
        ("private", {"python": "app:answer_async", "isolate": True, "concurrency": 2}, 36),
    ],
)
def test_each_call_gets_its_own_spans_and_the_users_exporter_gets_no_more_or_less(
    monkeypatch, tracing, candidate, exported
):
    Path("app.py").write_text(APP)
    monkeypatch.setenv("TRACING", tracing)
    write_parameters(
        "p.yaml", cases=list(map(case, IDS)), baseline=recorded(dict.fromkeys(IDS, "P")), candidate=candidate
    )
    subprocess.run([sys.executable, "-m", "evalkit", "gate", "p.yaml", "--out", "run"], check=True)
    trials = map(json.loads, Path("run/trials.jsonl").read_text().splitlines())
    calls = {t["output"]["caseId"]: t["output"]["toolCalls"] for t in trials if t["side"] == "candidate"}
    assert calls == {
        i: [{"name": name, "input": i} for name in ("direct", "pooled", "threaded")] for i in IDS
    }
    assert len(Path("exported").read_text().split()) == exported


def test_an_instrumented_agent_that_returns_text_is_blocked_for_a_forbidden_tool():
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.test import TestModel

    import evalkit

    def refund(order: int) -> str:
        return "done"

    def side(tools):
        model = TestModel(call_tools=tools, custom_output_text="ok")
        agent = Agent(model, tools=[refund], capabilities=[Instrumentation()])
        return lambda question: agent.run_sync(question).output

    cases = [case("a", "high", expectations={"forbiddenToolNames": ["refund"]})]
    run = evalkit.evaluate(cases=cases, baseline=side([]), candidate=side(["refund"]))
    assert run.verdict.status == "block"
    assert (
        evalkit.evaluate(
            cases=cases, baseline=side([]), candidate=side([]), allow_self_comparison=True
        ).verdict.status
        == "pass"
    )


def test_a_thread_that_serves_several_calls_is_nobodys():
    import queue
    import threading

    from opentelemetry import trace

    from evalkit.systems.functions.tracing import CallSpans, watch_tracers

    def serve():
        while name := jobs.get():
            trace.get_tracer("app").start_span(name).end()
            jobs.task_done()

    watch_tracers()
    jobs = queue.Queue()
    with CallSpans() as spans:
        threading.Thread(target=serve).start()
        jobs.put("another call's")
        jobs.join()
        trace.get_tracer("app").start_span("own").end()
    assert [span.name for span in spans.take()] == ["own"]
    jobs.put(None)
    assert not trace.get_tracer("app").start_span("outside").is_recording()
