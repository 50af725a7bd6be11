"""A traced request takes as long as all of its spans together, and fails if its server span does."""

import numpy as np
from numpy.typing import NDArray

# `trace` is a hash of the trace id. A server span has no `key` of its own: its trace leads to its request.
SPAN = np.dtype(
    [("trace", "i8"), ("key", "i8"), ("is_server", "?"), ("time", "f8"), ("latency", "f8"), ("ending", "i4")]
)


def complete(requests: NDArray[np.void], spans: NDArray[np.void], is_error: NDArray[np.bool_]) -> None:
    """Corrects the requests in place. `is_error` says which of the log's endings are errors."""
    calls = spans[~spans["is_server"]]
    if not len(calls):
        return
    spans = np.concatenate([calls, _with_keys(spans[spans["is_server"]], calls)])
    order = np.argsort(requests["key"])
    rows = order[np.searchsorted(requests["key"][order], spans["key"])]

    # Spans of different traces share an id when a client retries. The wait between them is not latency.
    attempts, attempt = np.unique(np.column_stack([rows, spans["trace"]]), axis=0, return_inverse=True)
    attempt = attempt.ravel()
    start, end = np.full((2, len(attempts)), np.nan)
    starts_ms = (spans["time"] - np.fmin.reduce(spans["time"])) * 1000
    np.fmin.at(start, attempt, np.where(np.isfinite(spans["latency"]), starts_ms, np.nan))
    np.fmax.at(end, attempt, starts_ms + spans["latency"])
    # Seconds since 1970 are only exact to about a microsecond.
    np.fmax.at(requests["latency"], attempts[:, 0], (end - start).round(2))

    failed = spans["is_server"] & is_error[spans["ending"]] & ~is_error[requests["ending"][rows]]
    requests["ending"][rows[failed]] = spans["ending"][failed]


def _with_keys(servers: NDArray[np.void], calls: NDArray[np.void]) -> NDArray[np.void]:
    """The server spans of traces that hold one request. A batch job's span says nothing of each."""
    pairs = np.unique(np.column_stack([calls["trace"], calls["key"]]), axis=0)
    traces, first, counts = np.unique(pairs[:, 0], return_index=True, return_counts=True)
    places = np.searchsorted(traces, servers["trace"]).clip(max=len(traces) - 1)
    servers["key"] = pairs[first[places], 1]
    kept: NDArray[np.void] = servers[(traces[places] == servers["trace"]) & (counts[places] == 1)]
    return kept
