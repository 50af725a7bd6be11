"""From whatever a Python function returns, and the spans that it emitted, to an output.

- A text, or an output record.
- OpenAI's chat completion or response, or Anthropic's message, also as a dict. Its tool calls, usage, model,
  finish reason and refusal are read.
- LangChain's `AIMessage`, or a graph's state with `messages`. The same is read from all messages since the
  user's last one.
- A dict with `answer`, `output`, `result`, `response` or `generation`. Its `intermediate_steps` are read, and
  its documents under `context`, `source_documents`, `documents` or `docs`.
- The list of messages of your own agent loop, in OpenAI's chat form or Anthropic's. The last is the answer,
  and the tool calls since the question are read. They are also read from a dict's `messages` or `transcript`.
- The result of a pydantic-ai run, with its tool calls and their results, usage, model and finish reason.
- A dataclass or pydantic model of your own, which is graded as JSON.
- A generator of text, sync or async, or a stream from either SDK or from a chain. It also gives `ttft_ms`.

A model's reply or your own list of messages may not show all that the function did. So neither counts as a
report that no tool was called, which `forbiddenToolNames` needs. An agent's result does, and so do spans.
"""

import inspect
import time
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evalkit.files.interop.spans.span import Span
from evalkit.files.interop.spans.trace import Trace
from evalkit.records.outputs import Output
from evalkit.records.validation import validate
from evalkit.systems.apis.streams import Token, first_token
from evalkit.systems.base import CallError, Request, as_output
from evalkit.systems.functions.library_replies import chat_record, library_record
from evalkit.systems.functions.streams import joined

# A thread that has timed out cannot be stopped, so an endless generator would otherwise fill the memory.
MOST_PIECES = 500_000
# What a reply of an unforeseen shape raises.
_UNREADABLE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class Reply(NamedTuple):
    value: Any
    milliseconds: float


def read_to_the_end(function: Callable[[Request], Any]) -> Callable[[Request], Any]:
    """Gives a `Reply`. The time is taken where the function runs, so a busy event loop adds nothing to it."""

    def answer(request: Request) -> Any:
        start, value = time.perf_counter(), function(request)
        if isinstance(value, str):
            return Reply(value, _since(start))
        if inspect.isawaitable(value) or isinstance(value, AsyncIterable):
            return _awaited(value, start)
        return _drained(value, start)

    async def answer_async(request: Request) -> Reply:
        start = time.perf_counter()
        return await _awaited(function(request), start)

    return answer_async if inspect.iscoroutinefunction(function) else answer


async def _awaited(value: Any, start: float) -> Reply:
    value = await value if inspect.isawaitable(value) else value
    if not isinstance(value, AsyncIterable):
        return _drained(value, start)
    stream = _Stream(start)
    async for piece in value:
        stream.add(piece)
    return Reply(stream, _since(start))


def _drained(value: Any, start: float) -> Reply:
    if not isinstance(value, Iterator):
        return Reply(value, _since(start))
    stream = _Stream(start)
    for piece in value:
        stream.add(piece)
    return Reply(stream, _since(start))


class _Stream:
    def __init__(self, start: float) -> None:
        self.start = start
        self.pieces: list[Any] = []
        # Those of the pieces that are plain text, with their times.
        self.tokens: list[Token] = []

    def add(self, piece: Any) -> None:
        if len(self.pieces) == MOST_PIECES:
            raise ValueError(f"its stream had not ended after {MOST_PIECES:,} pieces")
        self.pieces.append(piece)
        if isinstance(piece, str):
            self.tokens.append(Token(_since(self.start), piece))


def _since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 3)


def output_of(reply: Reply, request: Request, spans: list[Span]) -> Output:
    stream = reply.value if isinstance(reply.value, _Stream) else None
    try:
        value = joined(stream.pieces) if stream else reply.value
        record = None if isinstance(value, str | Output) else library_record(value)
    except _UNREADABLE as error:
        raise CallError("bad_reply", f"it is not in the form that its library gives: {error!r}") from None
    if stream and value is None:
        kinds = ", ".join(sorted({type(piece).__name__ for piece in stream.pieces}))
        raise CallError("bad_reply", f"expected a stream of text, or a library's whole stream, got {kinds}")
    chat: dict[str, Any] = {}
    # A record may keep anything under `messages`.
    with suppress(*_UNREADABLE):
        chat = chat_record(value, request.question) if isinstance(value, list | dict) else {}
    # Beside other keys, the last message may not be what the user was shown.
    if "text" in chat and (isinstance(value, list) or len(value) == 1):
        record = chat
    if record and not record.get("toolCalls"):
        # A model's last reply does not show what the function did before it.
        record.pop("toolCalls", None)
    output = as_output(record or value, request)
    reports_tools = output.tool_calls or output.called_no_tool
    if output.latency_ms is None:
        output.latency_ms = reply.milliseconds
    if stream and stream.tokens:
        output.ttft_ms = first_token(stream.tokens) or reply.milliseconds
    if spans:
        _add_trace(output, Trace(spans), is_own_record=record is None)
    if chat.get("toolCalls") and not reports_tools:
        _add_calls(output, chat["toolCalls"], request)
    return output


def _add_calls(output: Output, calls: list[dict[str, Any]], request: Request) -> None:
    """Adds the calls of the tools that the spans did not show."""
    seen = {call.name for call in output.tool_calls}
    if unseen := [call for call in calls if call["name"] and call["name"] not in seen]:
        output.tool_calls += as_output({"toolCalls": unseen}, request).tool_calls
        output.called_no_tool = False


def _add_trace(output: Output, trace: Trace, is_own_record: bool) -> None:
    """What the function reports itself stands. A library's reply may cover only the last of its steps."""
    traced = validate({"caseId": "", **trace.record(), **trace.ending(output.text)}, Output, [])
    if not (is_own_record and (output.tool_calls or output.called_no_tool)):
        seen = {call.name for call in traced.tool_calls}
        if len(traced.tool_calls) > len(output.tool_calls) or not seen <= {c.name for c in output.tool_calls}:
            output.tool_calls = traced.tool_calls + [c for c in output.tool_calls if c.name not in seen]
        output.called_no_tool = not output.tool_calls and (output.called_no_tool or traced.called_no_tool)
    if traced.usage and not (output.usage and (is_own_record or _tokens(output) >= _tokens(traced))):
        output.usage, output.cost = traced.usage, output.cost if is_own_record else None
    output.contexts = output.contexts or traced.contexts
    output.finish_reason = output.finish_reason or traced.finish_reason
    output.model = output.model or traced.model


def _tokens(output: Output) -> int:
    return (output.usage.input_tokens or 0) + (output.usage.output_tokens or 0) if output.usage else 0
