"""Request counts from vLLM's counters: how much each server's have grown between scrapes.

Counts are differences between each server's raw samples, across resets. Prometheus's `increase()` is not
used, since it extrapolates. Without `since`, the first look at live metrics is always `review`.

Metric:
    vllm:request_success_total: Gives the finish reasons. `error` and `abort` are errors.
    http_requests_total: For POST, 4xx and 5xx are errors, and so is a request that was taken and never
        finished. It has no `model_name`, so pick servers by other labels.
    vllm:e2e_request_latency_seconds, vllm:request_queue_time_seconds: Give the times.
    vllm:num_requests_waiting: Is compared with `max_waiting`.
    process_start_time_seconds, up: Show restarts, and servers that are down.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from msgspec import Struct, field

from evalkit.util.encoding import digest
from evalkit.util.wording import counted, listing
from evalkit.workflows.rollout.canary.traffic import Histogram, TrafficCounts
from evalkit.workflows.rollout.logs import Ending

MetricSample = tuple[str, Mapping[str, str], float]
# For each counter, what it is called here and the label that divides it.
_COUNTERS = {
    "vllm:request_success_total": ("finished", "finished_reason"),
    "vllm:e2e_request_latency_seconds_bucket": ("latency", "le"),
    "vllm:request_queue_time_seconds_bucket": ("queue", "le"),
    "http_requests_total": ("http", "status"),
}
_WAITING, _STARTED = "vllm:num_requests_waiting", "process_start_time_seconds"
METRICS = (*_COUNTERS, _WAITING, _STARTED)
# Any other label tells servers apart.
WITHIN_SERVER = frozenset({"finished_reason", "le", "status", "handler", "method", "model_name", "engine"})
# The handlers whose requests the engine finishes. Others, such as /tokenize, answer without it.
_ENGINE_HANDLER = re.compile(
    r"(^|/)(completions|responses|messages|generate|invocations|embeddings|embed|pooling|classify|score"
    r"|rerank|transcriptions|translations)/?$|^$"
)
NOT_VLLM = "it has no vllm:request_success_total"
# Seconds without a scrape, after which a server counts as having left.
GONE_AFTER = 180


class Scrape(Struct):
    time: float
    # By what is counted, its division, and a hash of the other labels, with tabs between.
    counters: dict[str, float] = field(default_factory=dict)
    waiting: float | None = None
    started: float | None = None
    # The metrics whose value was NaN, infinite or negative.
    unreadable: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, time: float, samples: Iterable[MetricSample]) -> "Scrape":
        scrape = cls(time)
        for name, labels, value in samples:
            # Health checks and scrapes are GET requests.
            if name not in METRICS or labels.get("method", "POST").upper() != "POST":
                continue
            is_success = labels.get("status", "").startswith("2")
            if is_success and not _ENGINE_HANDLER.search(labels.get("handler", "")):
                continue
            if not 0 <= value < math.inf:
                scrape.unreadable.append(name)
            elif name == _STARTED:
                scrape.started = value
            elif name == _WAITING:
                scrape.waiting = (scrape.waiting or 0) + value
            else:
                kind, label = _COUNTERS[name]
                part = str(float(labels.get(label, "inf"))) if label == "le" else labels.get(label, "")
                others = sorted(pair for pair in labels.items() if pair[0] != label)
                scrape.counters[f"{kind}\t{part}\t{digest(others)}"] = value
                if (model := labels.get("model_name")) and model not in scrape.models:
                    scrape.models.append(model)
        return scrape

    @property
    def finished(self) -> float:
        return sum(value for series, value in self.counters.items() if series.startswith("finished\t"))

    @property
    def is_vllm(self) -> bool:
        return any(series.startswith("finished\t") for series in self.counters)


class ServerCounters(Struct):
    """Counts start at its first complete scrape, so that nothing from before the canary counts."""

    last: Scrape | None = None
    gained: dict[str, dict[str, float]] = field(default_factory=dict)
    last_request: float | None = None
    restarts: int = 0
    # What was wrong with its latest scrape.
    fault: str | None = None
    # When Prometheus last tried to scrape it.
    seen: float = 0

    def add(self, scrape: Scrape) -> None:
        self.fault = _fault_in(scrape)
        if self.fault:
            return
        if self.last:
            before = self.last.counters
            fell = any(value < before.get(series, 0) for series, value in scrape.counters.items())
            # A busy server can pass its old counts between two scrapes; then only its start time tells.
            if fell or abs((scrape.started or 0) - (self.last.started or scrape.started or 0)) > 2:
                self.restarts, before = self.restarts + 1, {}
            for series, value in scrape.counters.items():
                kind, part, _ = series.split("\t", 2)
                gain, parts = value - before.get(series, 0), self.gained.setdefault(kind, {})
                parts[part] = parts.get(part, 0) + gain
                if gain and kind == "finished":
                    self.last_request = scrape.time
            scrape.counters = before | scrape.counters
        self.last = scrape


def _fault_in(scrape: Scrape) -> str | None:
    if scrape.unreadable:
        return f"{listing(sorted(set(scrape.unreadable)))} is not a count (NaN, infinite or negative)"
    return None if scrape.is_vllm else NOT_VLLM


def traffic_of(
    servers: Mapping[str, ServerCounters], is_canary: bool, ignored: Collection[str] = ()
) -> TrafficCounts:
    finished, statuses = (_summed(servers.values(), kind) for kind in ("finished", "http"))
    rejected, broken = _with_status(statuses, "4"), _with_status(statuses, "5")
    endings = Counter[Ending]()
    for reason, count in finished.items():
        endings[Ending.of("", reason, None)] += count
    unfinished = sum(map(_unfinished, servers.values()))
    # A request that fails in the engine is usually in both counters; one that never reached it, in one.
    endings[Ending("http", "", False)] += max(0, broken - finished["error"]) + rejected + unfinished
    traffic = TrafficCounts.of(endings, ignored, shows_answers=False)
    traffic.latency, traffic.queue = (_durations(servers.values(), kind) for kind in ("latency", "queue"))
    traffic.last_request = max(
        filter(None, (server.last_request for server in servers.values())), default=None
    )
    traffic.doubts += [f"{name}: {server.fault}" for name, server in servers.items() if server.fault]
    if scrapes := [
        server.last for server in servers.values() if server.last and server.last.waiting is not None
    ]:
        # A server that has left no longer has a queue.
        latest = max(scrape.time for scrape in scrapes)
        traffic.waiting = sum(scrape.waiting or 0 for scrape in scrapes if latest - scrape.time < GONE_AFTER)
    if restarts := sum(server.restarts for server in servers.values()):
        reset = f"its counters were reset {counted(restarts, 'time')}, as when a server restarts"
        if is_canary:
            traffic.doubts.append(
                f"{reset}, and lost requests are in no count; find out why, then start again"
            )
        else:
            traffic.notes.append(f"{reset}; the counts go on across that")
    if unfinished:
        traffic.notes.append(
            f"the errors include {counted(unfinished, 'request')} that vLLM took and never finished, "
            "as when a client hangs up"
        )
    traffic.counts_posts = bool(statuses)
    if traffic.requests and not statuses:
        traffic.notes.append("no http_requests_total, so requests that never reached the engine are not seen")
    return traffic


def models_of(servers: Iterable[ServerCounters]) -> Counter[str]:
    """How many requests the servers of each model have finished."""
    models = Counter[str]()
    for server in servers:
        if server.last:
            for model in server.last.models:
                models[model] += _summed([server], "finished").total()
    return +models


def _unfinished(server: ServerCounters) -> int:
    """A client that hangs up is in no metric of the engine's, but its POST is counted as a success."""
    finished, statuses = _summed([server], "finished"), _summed([server], "http")
    taken, broken = _with_status(statuses, "2"), _with_status(statuses, "5")
    return max(0, taken - finished.total() + min(finished["error"], broken))


def _with_status(statuses: Counter[str], first_digit: str) -> int:
    return sum(count for status, count in statuses.items() if status.startswith(first_digit))


def _summed(servers: Iterable[ServerCounters], kind: str) -> Counter[str]:
    total = Counter[str]()
    for server in servers:
        total.update({part: round(count) for part, count in server.gained.get(kind, {}).items()})
    return total


def _durations(servers: Iterable[ServerCounters], kind: str) -> Histogram | None:
    measured = [server for server in servers if kind in server.gained]
    buckets = _summed(measured, kind)
    shared = sorted(
        (le for le in buckets if all(le in server.gained[kind] for server in measured)), key=float
    )
    if len(shared) < 2 or shared[-1] != "inf" or not buckets["inf"]:
        return None
    bounds, at_most = [0, *(1000 * float(le) for le in shared[:-1])], [0, *map(buckets.get, shared[:-1])]
    return Histogram(np.array(bounds), np.array(at_most), buckets["inf"])
