"""What the spans of one request add up to: its tool calls, passages and usage.

With OpenInference's `LangChainInstrumentor().instrument()` in your module, or pydantic-ai's
`Agent.instrument_all()`, a function can return plain text. Spans may follow the GenAI conventions or
OpenInference. What the function reports in its own output record comes first.

- The tool calls are those that a model asked for, whether or not they ran, and those that the code ran
  itself.
- The passages are a reranker's, or else the outermost retrievers'. One with no id, or a random id, is named
  by its `source`.
- The usage is the sum over the model calls. Where nested spans report the same call, it counts once.
- The finish reason and the model are those of the call that wrote the answer.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import isnan

from evalkit.files.interop.spans.span import Json, Span
from evalkit.records.finish_reasons import finish_of
from evalkit.records.usage import Usage, total_usage


class Trace:
    def __init__(self, spans: Iterable[Span]) -> None:
        # An exporter that retries sends a span twice.
        self._by_id = {(span.trace_id, span.id or id(span)): span for span in spans}
        self.spans = sorted(self._by_id.values(), key=lambda span: 0 if isnan(span.start) else span.start)

    def record(self) -> Json:
        """The fields of an output record. What the spans do not show is left out."""
        calls = self._tool_calls()
        found: Json = {"toolCalls": calls, "contexts": self._passages(), "usage": self._usage()}
        found["calledNoTool"] = not calls and self._shows_every_call()
        return {key: value for key, value in found.items() if value}

    def ending(self, text: str | None) -> Json:
        """The finish reason and model of the call that wrote this text. Other calls may be side tasks."""
        for span in reversed(self.of_kind("model")):
            if text is not None and span.text is not None and span.text.strip() == text.strip():
                return {"finishReason": next(iter(span.finish_reasons), None), "model": span.model}
        return {}

    def of_kind(self, *kinds: str) -> list[Span]:
        return [span for span in self.spans if span.kind in kinds]

    def ancestors(self, span: Span) -> Iterator[Span]:
        seen = set()
        while (key := (span.trace_id, span.parent_id)) in self._by_id and key not in seen:
            seen.add(key)
            span = self._by_id[key]
            yield span

    def _innermost(self, spans: list[Span]) -> list[Span]:
        """A framework and the SDK under it may both report one call, and an agent the sum of its calls."""
        outer = {id(ancestor) for span in spans for ancestor in self.ancestors(span)}
        inner = [span for span in spans if id(span) not in outer]
        # The SDK's span is not always the framework's child, but it has the same counts and lies within it.
        keys = [repr(span.usage) for span in inner]
        alike = defaultdict[str, list[Span]](list)
        for key, span in zip(keys, inner, strict=True):
            alike[key] += [span] if span.usage else []
        return [
            span
            for key, span in zip(keys, inner, strict=True)
            if not any(_lies_within(other, span) for other in alike[key])
        ]

    def _usage(self) -> Usage | None:
        counted = self._innermost([span for span in self.of_kind("model", "agent") if span.usage])
        return total_usage(span.usage for span in counted)

    def _tool_calls(self) -> list[Json]:
        """Those that a model asked for, whether or not they ran, and those that the code made itself."""
        answering = {id(span) for span in self._innermost([s for s in self.spans if s.answers])}
        calls: list[Json] = []
        waiting: list[Json] = []
        for span in self.spans:
            if id(span) in answering:
                answers = span.answers if span.kind == "agent" else span.answers[:1]
                asked = [dict(call) for answer in answers for call in answer["calls"]]
                calls += asked
                waiting += asked
            elif span.kind == "tool" and not self._repeats_parent(span):
                ran = span.tool_call
                if (request := _request_for(ran, waiting)) is None:
                    calls.append(ran)
                else:
                    waiting = [call for call in waiting if call is not request]
                    request["outputSummary"] = ran["outputSummary"]
                    request["input"] = ran["input"] if request["input"] is None else request["input"]
        return calls

    def _repeats_parent(self, span: Span) -> bool:
        parent = next(self.ancestors(span), None)
        return bool(parent and parent.kind == "tool" and parent.tool_call["name"] == span.tool_call["name"])

    def _shows_every_call(self) -> bool:
        """Without its content, only a model's finish reason shows that it asked for no tool."""
        models = [span for span in self._innermost(self.of_kind("model")) if not span.error]
        return bool(models) and all(
            (span.answers or span.finish_reasons) and "tool_calls" not in map(finish_of, span.finish_reasons)
            for span in models
        )

    def _passages(self) -> list[Json]:
        """Those that were passed on: a reranker's, or else those of the outermost retrievers."""
        spans = [span for span in self.of_kind("reranking") if span.passages] or [
            span
            for span in self.of_kind("retrieval")
            if not any(outer.kind == "retrieval" for outer in self.ancestors(span))
        ]
        return list(
            {(found["id"], found["text"]): found for span in spans for found in span.passages}.values()
        )


def _lies_within(inner: Span, outer: Span) -> bool:
    """Spans of one name come from one instrument, and so are separate calls."""
    return inner.name != outer.name and outer.start < inner.start and inner.end <= outer.end


def _request_for(ran: Json, waiting: list[Json]) -> Json | None:
    named = [call for call in waiting if call["name"] == ran["name"]]
    same_id = [call for call in named if ran["id"] and call["id"] == ran["id"]]
    same_input = [call for call in named if call["input"] == ran["input"]]
    return next(iter(same_id or same_input or named), None)
