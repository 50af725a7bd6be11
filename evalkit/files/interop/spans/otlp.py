"""The spans in an export: OTLP's JSON, or a trace from Tempo's API."""

from collections.abc import Collection, Iterator
from math import nan
from typing import Any

from evalkit.files.interop.spans.span import Json, Span

_TEMPO_KEYS = {"batches", "trace", "metrics", "status", "message"}


def is_export(keys: Collection[str]) -> bool:
    """Whether a record with these keys holds spans."""
    is_tempo = not {"trace", "batches"}.isdisjoint(keys) and set(keys) <= _TEMPO_KEYS
    return "resourceSpans" in keys or is_tempo


def spans_in(export: Json) -> Iterator[Span]:
    export = export.get("trace", export)
    for resource in export["batches" if "batches" in export else "resourceSpans"]:
        for scope in resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans") or ():
            yield from map(_span, scope.get("spans", ()))


def _span(span: Json) -> Span:
    status = span.get("status") or {}
    return Span(
        _by_key(span.get("attributes", ())),
        span.get("name") or "",
        span.get("traceId"),
        span.get("spanId"),
        span.get("parentSpanId") or None,
        float(span.get("startTimeUnixNano") or nan) or nan,
        float(span.get("endTimeUnixNano") or nan) or nan,
        span.get("kind") in (2, "SPAN_KIND_SERVER"),
        str(status.get("message") or "") if status.get("code") in (2, "STATUS_CODE_ERROR") else None,
    )


def _by_key(pairs: list[Json]) -> Json:
    return {pair["key"]: _value(pair.get("value")) for pair in pairs}


def _value(value: Any) -> Any:
    if not value:
        return None
    if "stringValue" in value:
        return value["stringValue"]
    if "arrayValue" in value:
        return list(map(_value, value["arrayValue"].get("values", ())))
    if "kvlistValue" in value:
        return _by_key(value["kvlistValue"].get("values", ()))
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()))
