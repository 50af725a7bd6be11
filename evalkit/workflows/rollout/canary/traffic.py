"""What one side has served since the canary began, whether read from logs or from metrics."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from msgspec import Struct, field

from evalkit.stats import Rate
from evalkit.workflows.rollout.logs import Ending


class Histogram(Struct):
    """A histogram: how many of `total` requests took at most each bound, in milliseconds."""

    bounds: np.ndarray
    at_most: np.ndarray
    total: float

    @classmethod
    def of(cls, milliseconds: np.ndarray) -> "Histogram | None":
        """With bounds 1% apart, so that many equal times are not smeared over a wide bucket."""
        if not len(milliseconds):
            return None
        steps = np.ceil(np.log(np.maximum(milliseconds, 0.01)) / np.log(1.01)).astype(int)
        first = steps.min()
        at_most = np.bincount(steps - first).cumsum()
        return cls(1.01 ** (first + np.arange(len(at_most))), at_most, len(milliseconds))

    def quantile(self, quantile: float) -> float:
        return float(np.interp(quantile * self.total, self.at_most, self.bounds))

    def bound_near(self, quantile: float) -> float:
        distance = np.where(self.at_most > 0, np.abs(self.at_most / self.total - quantile), np.inf)
        return float(self.bounds[distance.argmin() if self.at_most[-1] else -1])

    def slower_than(self, milliseconds: float) -> Rate:
        """Between bounds it interpolates, as Prometheus does."""
        faster = float(np.interp(milliseconds, self.bounds, self.at_most, left=0))
        return Rate(max(0.0, self.total - faster), self.total)


class TrafficCounts(Struct):
    requests: int = 0
    errors: int = 0
    # Among the requests that did not fail, and whose ending the source reports.
    cut_off: Rate = Rate(0, 0)
    other_endings: Rate = Rate(0, 0)
    latency: Histogram | None = None
    queue: Histogram | None = None
    waiting: float | None = None
    # What the other endings were, by signal, and the finish reasons that evalkit does not know.
    other_faults: dict[str, int] = field(default_factory=dict)
    unknown_reasons: dict[str, int] = field(default_factory=dict)
    # For metrics: whether the POSTs are counted, without which lost requests are not seen.
    counts_posts: bool = False
    # In seconds since the epoch. None if the source cannot say.
    last_request: float | None = None
    # Doubts prevent a promotion. Notes only inform.
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def answered(self) -> int:
        return self.requests - self.errors

    @classmethod
    def of(cls, endings: Counter[Ending], ignored: Collection[str], shows_answers: bool) -> "TrafficCounts":
        """Without `shows_answers`, only a finish reason tells how an answer ended."""
        traffic, with_reason = cls(endings.total()), 0
        cut_off, faults, unknown = 0, Counter[str](), Counter[str]()
        for ending, count in (+endings).items():
            if ending.error:
                traffic.errors += count
                continue
            if ending.finish:
                with_reason += count
            if ending.cut_off:
                cut_off += count
            if ending.is_unknown:
                unknown[ending.finish] += count
            fault = ending.other_fault
            if fault and fault not in ignored and (shows_answers or fault != "empty"):
                faults[fault] += count
        traffic.cut_off = Rate(cut_off, with_reason)
        traffic.other_endings = Rate(faults.total(), traffic.answered if shows_answers else with_reason)
        traffic.other_faults, traffic.unknown_reasons = dict(faults), dict(unknown)
        return traffic


def share_text(rate: Rate) -> str:
    return f"{rate.share:.2%} ({rate.events:,.0f} of {rate.total:,.0f})" if rate.total else "no data"
