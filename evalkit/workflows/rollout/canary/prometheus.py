"""Reads vLLM's metrics through Prometheus's query API.

It asks for the raw samples: `increase()` extrapolates, and misses what a new series held at first.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import urlencode

import msgspec

from evalkit.util.errors import InputError
from evalkit.util.wording import listing
from evalkit.workflows.rollout.canary.counters import (
    GONE_AFTER,
    METRICS,
    NOT_VLLM,
    WITHIN_SERVER,
    MetricSample,
    Scrape,
    ServerCounters,
)
from evalkit.workflows.rollout.canary.http_get import UnavailableError, http_get
from evalkit.workflows.rollout.canary_settings import Prometheus

# Seconds. One query covers at most a window, and a scrape may be stored a while after its time.
WINDOW = 600
LATE = 60


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


class _Data(msgspec.Struct):
    result: list[_Series]


class _Reply(msgspec.Struct):
    data: _Data
    warnings: list[str] = []


def selector(labels: Mapping[str, str]) -> str:
    if odd := [name for name in labels if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)]:
        raise InputError(f"canary.prometheus: {odd[0]!r} is not a label's name: use letters, digits and _")
    # PromQL reads JSON's escapes.
    return ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items())


def update(
    servers: dict[str, ServerCounters],
    source: Prometheus,
    labels: Mapping[str, str],
    start: float,
    end: float,
) -> None:
    """Add the scrapes from `start` to `end` that the servers have not had yet."""
    while start < end:
        until = min(end, start + WINDOW)
        for (name, when), samples in sorted(_scrapes(source, labels, start, until).items()):
            server = servers.setdefault(name, ServerCounters())
            if when < start or when <= server.seen:
                continue
            server.seen = when
            if ("up", {}, 0) in samples:
                server.fault = "Prometheus could not scrape it"
            else:
                server.add(Scrape.of(when, samples))
        # The windows overlap, since versions differ on whether a range holds its start.
        start = until - 1 if until < end else end
    for server in servers.values():
        # Pods fail their last scrapes as they are scaled down, and the labels may fit other containers too.
        if end - server.seen > GONE_AFTER or (server.fault == NOT_VLLM and not server.last):
            server.fault = None


def _scrapes(
    source: Prometheus, labels: Mapping[str, str], start: float, end: float
) -> dict[tuple[str, float], list[MetricSample]]:
    """By server and time, since all samples of one scrape share both."""
    query = f'{{__name__=~"{"|".join(METRICS)}|up",{selector(labels)}}}[{int(end - start) + 1}s]'
    body = http_get(source, source.url, f"/api/v1/query?{urlencode({'query': query, 'time': f'{end:.3f}'})}")
    try:
        reply = msgspec.json.decode(body, type=_Reply)
    except msgspec.DecodeError as error:
        raise InputError(f"{source.url} does not answer as Prometheus's query API does ({error})") from None
    if reply.warnings:
        raise UnavailableError(f"its answer may be incomplete: {listing(reply.warnings, 2)}")
    scrapes = defaultdict[tuple[str, float], list[MetricSample]](list)
    for series in reply.data.result:
        metric = series.metric.pop("__name__", "")
        own = {key: series.metric.pop(key) for key in WITHIN_SERVER & series.metric.keys()}
        server = ", ".join(f"{key}={value}" for key, value in sorted(series.metric.items()))
        for when, value in series.values:
            scrapes[server, when].append((metric, own, float(value)))
    return scrapes
