"""Reads exported spans as results. Each trace is one trial.

In an export of spans, in OTLP's JSON or from Tempo, each trace is one trial. Its case is the attribute
`case.id`, else its request id, else the one with the same question.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import isnan
from pathlib import Path
from typing import Any

from evalkit.files.interop.results.model import Results, Row, new_row
from evalkit.files.interop.results.values import fingerprint
from evalkit.files.interop.spans.otlp import spans_in
from evalkit.files.interop.spans.span import REQUEST_IDS, Json, Span, parsed
from evalkit.files.interop.spans.trace import Trace
from evalkit.util.errors import InputError

_CASE_IDS = ("evalkit.case_id", "case.id", "case_id")


def read(exports: Iterable[Json], label: str) -> Results:
    by_trace = defaultdict[Any, list[Span]](list)
    for export in exports:
        for span in spans_in(export):
            by_trace[span.trace_id].append(span)
    name, traces = Path(label).stem, map(Trace, by_trace.values())
    rows = [_row(trace, name, label) for trace in traces if trace.of_kind("model", "agent") or _answer(trace)]
    if not rows:
        raise InputError(f"{label} holds no call to a model, in the GenAI conventions or in OpenInference")
    return Results(label, "OpenTelemetry", rows, {name: {}})


def _row(trace: Trace, system: str, label: str) -> Row:
    where = f"{label}, trace {trace.spans[0].trace_id}"
    case_ids, request_ids = (
        {found for span in trace.spans if (found := span.label(*names)) is not None}
        for names in (_CASE_IDS, REQUEST_IDS)
    )
    if len(case_ids or request_ids) > 1:
        raise InputError(f"{where}: holds several requests; give each case a trace of its own")
    turns = _user_turns(trace)
    asked = fingerprint(turns) if turns else None
    if not (case_ids or request_ids or asked):
        raise InputError(
            f"{where}: does not say what was asked; set the attribute case.id on one of its spans"
        )
    messages = [{"role": "user", "content": turn} for turn in turns]
    case = {
        "id": next(iter(case_ids or request_ids), f"case-{asked}"),
        "input": messages and {"messages": messages},
    }
    # A case id is trusted, since the model may have been sent the question inside a prompt.
    return new_row(where, system, case, _output(trace), asked=None if case_ids else asked)


def _output(trace: Trace) -> Json:
    last = max(trace.of_kind("model") or trace.spans, key=lambda span: span.end)
    text = _answer(trace) or last.text or next((s.text for s in trace.of_kind("agent") if s.text), None)
    took = (max(span.end for span in trace.spans) - trace.spans[0].start) / 1e6
    output = trace.record() | trace.ending(text) | {"text": text}
    # An agent may recover from a tool or a model call that failed along the way.
    error = next((span.error for span in _outermost(trace) if span.error), None if text else last.error)
    if error:
        output["error"] = {"type": str(error["type"] or "error"), "message": error["message"] or ""}
    elif text is None:
        output["error"] = {"type": "missing", "message": "the spans lack the answer; turn on content capture"}
    return output | {"latencyMs": None if isnan(took) else max(round(took, 3), 0)}


def _outermost(trace: Trace) -> list[Span]:
    """The span in which the whole request was served, if there is one."""
    roots = [span for span in trace.spans if not any(trace.ancestors(span))]
    return roots if len(roots) == 1 else []


def _own_value(trace: Trace, attribute: str, keys: tuple[str, ...]) -> str | None:
    """What the application itself took or gave, which may differ from what its model did."""
    span = next((span for span in trace.spans if span.get(attribute)), None)
    if span is None or span.kind != "other":
        return None
    value = parsed(span.get(attribute))
    value = next((value[key] for key in keys if key in value), None) if isinstance(value, dict) else value
    return value if isinstance(value, str) else None


def _answer(trace: Trace) -> str | None:
    return _own_value(trace, "output.value", ("answer", "output", "result"))


def _user_turns(trace: Trace) -> list[str]:
    if question := _own_value(trace, "input.value", ("question", "input", "query")):
        return [question]
    messages = next(filter(None, (span.asked for span in trace.of_kind("model", "agent"))), [])
    return [
        message["content"] for message in messages if message.get("role") == "user" and message["content"]
    ]
