"""Collects the OpenTelemetry spans that the user's code starts during each call.

A span processor would need a tracer provider. evalkit may not set the global one, which can be set only once
and is the user's, and it cannot find a private one. So it wraps the method that starts a span. Outside a call
that changes nothing, and the user's exporters always get what they would get without evalkit.

It also wraps `Thread.start` and `ThreadPoolExecutor.submit`, once OpenTelemetry is imported. Spans that your
sampler drops are still read.

A span belongs to the call that started it, also from a task, a thread pool or a thread that ends within the
call. Spans from a long-lived worker thread are read only with `isolate: true`, or if you pass the trace
context to it. Spans from a process that the function starts are not read.
"""

import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, wraps
from importlib.machinery import ModuleSpec, PathFinder
from math import nan
from types import ModuleType
from typing import Any, Self

from evalkit.files.interop.spans.span import Span

# The API's tracer is used where no provider is set up.
_TRACERS = {"opentelemetry.trace": "NoOpTracer", "opentelemetry.sdk.trace": "Tracer"}
# The attribute in which a span or a thread names its call.
_OWNER = "_evalkit_call"
_current: ContextVar["CallSpans | None"] = ContextVar("call_spans")


class CallSpans:
    """A context manager around one call. With `alone`, it is the only call that this process is making."""

    _only: "CallSpans | None" = None

    def __init__(self, alone: bool = False) -> None:
        self.is_open, self._alone = True, alone
        # Each span, its parent, and the thread that it came from if nothing else ties it to this call.
        self.started: list[tuple[Any, Any, threading.Thread | None]] = []

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        CallSpans._only = self if self._alone else None
        return self

    def __exit__(self, *_: object) -> None:
        self.is_open = False
        _current.reset(self._token)

    def take(self) -> list[Span]:
        started, self.started = self.started, []
        # A thread that outlives the call that started it may be serving other calls too.
        return [_copy(span, parent) for span, parent, thread in started if not (thread and thread.is_alive())]


def _copy(span: Any, parent: Any) -> Span:
    failed = span.status is not None and span.status.status_code.name == "ERROR"
    return Span(
        dict(span.attributes),
        span.name,
        id=id(span),
        parent_id=id(parent),
        start=span.start_time,
        end=span.end_time or nan,
        status_message=(span.status.description or "") if failed else None,
    )


@cache
def watch_tracers() -> None:
    """Wraps OpenTelemetry's tracers now if they are imported, or else as soon as they are."""
    for name in _TRACERS.keys() & sys.modules.keys():
        _wrap_tracer(sys.modules[name])
    sys.meta_path.insert(0, _WrapOnImport())


class _WrapOnImport:
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _TRACERS else None
        if spec:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_wrap(module: ModuleType) -> None:
                execute(module)
                _wrap_tracer(module)

            loader.exec_module = execute_and_wrap
        return spec


def _wrap_tracer(module: ModuleType) -> None:
    tracer = getattr(module, _TRACERS[module.__name__])
    start_span, api = tracer.start_span, sys.modules["opentelemetry.trace"]

    @wraps(start_span)
    def start_watched_span(self: Any, name: str, context: Any = None, *more: Any, **options: Any) -> Any:
        span = start_span(self, name, context, *more, **options)
        call, parent, thread = getattr(api.get_current_span(context), _OWNER, (None, None, None))
        if not (call and call.is_open):
            call, thread = _running_call()
        if not (call and call.is_open):
            return span
        if not span.is_recording() or hasattr(span, _OWNER):
            attributes = options.get("attributes", more[1] if len(more) > 1 else None)
            span = _unexported_span_class(api)(span.get_span_context(), name, attributes or {})
        setattr(span, _OWNER, (call, span, thread))
        call.started.append((span, parent, thread))
        return span

    tracer.start_span = start_watched_span
    _follow_threads()


def _running_call() -> tuple[CallSpans | None, threading.Thread | None]:
    """The call that this code is part of, and the current thread if that is the only evidence."""
    if CallSpans._only:
        return CallSpans._only, None
    try:
        return _current.get(), None
    except LookupError:
        return getattr(threading.current_thread(), _OWNER, None), threading.current_thread()


@cache
def _follow_threads() -> None:
    """Python passes no context to a new thread or to a pool's task, and agents run their tools in both."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_call(thread: threading.Thread) -> None:
        setattr(thread, _OWNER, _running_call()[0])
        start(thread)

    def submit_in_call(pool: Any, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        call = _running_call()[0]

        def task() -> Any:
            token = _current.set(call)
            try:
                return function(*arguments, **keywords)
            finally:
                _current.reset(token)

        return submit(pool, task)

    threading.Thread.start = start_in_call  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_call  # type: ignore[method-assign]


@cache
def _unexported_span_class(api: Any) -> Any:
    class UnexportedSpan(api.NonRecordingSpan):  # type: ignore[misc]
        """Takes the place of a span that nothing records, because tracing is off or it was not sampled."""

        def __init__(self, context: Any, name: str, attributes: Mapping[str, Any]) -> None:
            super().__init__(context)
            self.context, self.name, self.attributes, self.status = context, name, dict(attributes), None
            self.start_time, self.end_time = time.time_ns(), 0

        def is_recording(self) -> bool:
            return not self.end_time

        def set_attribute(self, key: str, value: Any) -> None:
            self.attributes[key] = value

        def set_attributes(self, attributes: Mapping[str, Any]) -> None:
            self.attributes.update(attributes)

        def update_name(self, name: str) -> None:
            self.name = name

        def set_status(self, status: Any, description: str | None = None) -> None:
            self.status = status if isinstance(status, api.Status) else api.Status(status, description)

        def end(self, end_time: int | None = None) -> None:
            self.end_time = end_time or time.time_ns()

    return UnexportedSpan
