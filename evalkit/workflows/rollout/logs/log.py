"""One side's traffic, as a few arrays with one entry a request."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evalkit.util.wording import listing
from evalkit.workflows.rollout.logs.facts import NO_RESPONSE, Ending
from evalkit.workflows.rollout.logs.lines import Source, name_of

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
# `key` is a hash of the request id, valid in this process only. `offset` and `size` locate the line.
RECORD = np.dtype(
    [
        ("key", "i8"), ("time", "f8"), ("latency", "f8"), ("ending", "i4"),
        ("source", "i4"), ("offset", "i8"), ("size", "i4"),
    ]
)  # fmt: skip


@dataclass
class LogDamage:
    """What could not be read."""

    # Files whose last line, or whose gzip stream, is cut short.
    torn: int = 0
    # Other lines, and where the first one is.
    unreadable: int = 0
    first_place: str = ""


@dataclass(frozen=True)
class Log:
    sources: list[Source]
    # Every record, and the one that represents each request. Both are in the order of the log.
    records: NDArray[np.void]
    requests: NDArray[np.void]
    endings: list[Ending]
    damage: LogDamage = field(default_factory=LogDamage)
    hash: str = ""
    id_attribute: str | None = None

    def __len__(self) -> int:
        return len(self.requests)

    @property
    def name(self) -> str:
        return listing(map(name_of, self.sources), 3)

    @property
    def files(self) -> list[Path]:
        return [source.resolve() for source in self.sources if isinstance(source, Path)]

    @property
    def last_written(self) -> float | None:
        return max((file.stat().st_mtime for file in self.files), default=None)

    @property
    def time(self) -> NDArray[np.float64]:
        """Seconds since the epoch; NaN where it is not logged."""
        return self.requests["time"]

    @property
    def latency_ms(self) -> NDArray[np.float64]:
        """NaN where it is not logged."""
        return self.requests["latency"]

    def where(self, condition: Callable[[Ending], object]) -> Mask:
        return np.array([bool(condition(ending)) for ending in self.endings], bool).take(
            self.requests["ending"]
        )

    @cached_property
    def failed(self) -> Mask:
        return self.where(lambda ending: ending.error)

    @property
    def holds_texts(self) -> bool:
        return any(ending.has_text for ending in self.endings)

    @property
    def repeated(self) -> int:
        """Records beyond the first of their request."""
        return len(self.records) - len(self.requests)

    def error_types(self) -> Counter[str]:
        """For each type, the requests that met it, in any of their records."""
        is_error = np.array([ending.error not in ("", NO_RESPONSE) for ending in self.endings], bool)
        errors = np.concatenate([self.records[is_error[self.records["ending"]]], self.requests[self.failed]])
        met = {(key, self.endings[ending].error) for key, ending in errors[["key", "ending"]].tolist()}
        return Counter(kind for _, kind in met)

    def count_endings(self, among: Mask | None = None) -> Counter[Ending]:
        numbers = self.requests["ending"] if among is None else self.requests["ending"][among]
        counts = Counter[Ending]()
        for ending, count in zip(self.endings, np.bincount(numbers).tolist(), strict=False):
            counts[ending] += count
        return +counts

    def only(self, kept: Mask) -> "Log":
        requests = self.requests[kept]
        return replace(
            self, requests=requests, records=self.records[np.isin(self.records["key"], requests["key"])]
        )


def merge_by_request(records: NDArray[np.void], endings: list[Ending]) -> NDArray[np.void]:
    """Of each id's records the most severe, or else the last, with the longest of their latencies."""
    keys = np.sort(records["key"])
    is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
    if is_first.all():
        return records
    severity = np.array([ending.severity for ending in endings])[records["ending"]]
    order, starts = np.lexsort((severity, records["key"])), np.flatnonzero(is_first)
    chosen = order[np.append(starts[1:], len(order)) - 1]
    requests = records[chosen]
    for column in ("latency", "time"):
        requests[column] = np.fmax.reduceat(records[column][order], starts)
    return np.take(requests, np.argsort(chosen))
