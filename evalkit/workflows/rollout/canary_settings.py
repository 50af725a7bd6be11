"""The `canary:` block of the parameters."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import field

from evalkit.records.parameters import AboveZero
from evalkit.records.validation import Amount, Count, Record
from evalkit.util.clock import epoch_seconds

TriggerName = Literal["errors", "cut_off", "other_endings", "latency_p50", "latency_p95", "queue_p95"]


class RateMargin(Record, omit_defaults=False):
    """The canary's rate may exceed the baseline's by `margin`, plus `relative` times the baseline's."""

    form: ClassVar[str] = "a margin, such as {margin: 0.005, relative: 0.25}"

    margin: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.005
    relative: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.25
    # The most that `relative` can widen the margin to, where the baseline's rate is high.
    at_most: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.05


class TimeMargin(Record, omit_defaults=False):
    form: ClassVar[str] = "a margin, such as {relative: 0.2} for 20% slower"

    relative: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.2


class Triggers(Record, omit_defaults=False):
    """Every setting that affects the verdict. They are frozen at the first look."""

    errors: RateMargin = field(default_factory=RateMargin)
    cut_off: RateMargin = field(default_factory=RateMargin)
    other_endings: RateMargin = field(default_factory=RateMargin)
    latency_p50: TimeMargin = field(default_factory=TimeMargin)
    latency_p95: TimeMargin = field(default_factory=TimeMargin)
    queue_p95: TimeMargin = field(default_factory=TimeMargin)
    ignore: list[TriggerName] = field(default_factory=list)
    false_alarm_rate: Annotated[float, msgspec.Meta(ge=0.001, le=0.2)] = 0.05
    # How many more requests may be waiting on the canary than on the baseline when it is promoted.
    max_waiting: Count = 10
    # Seconds since a side's last request: by the clock, and behind the other side's.
    stale_after: Amount = 900.0
    quiet_after: Amount = 300.0


class HttpAccess(Record, kw_only=True):
    hints: ClassVar[dict[str, str]] = {
        "apikey": "keep the key in an environment variable, and name that with api_key_env"
    }

    api_key_env: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: AboveZero = 30


class Prometheus(HttpAccess):
    url: str
    # The labels that pick out each side's servers.
    baseline: dict[str, str]
    candidate: dict[str, str]


class Scrapes(HttpAccess):
    # One entry a server: the address of its /metrics, or a file or pattern of its saved scrapes.
    baseline: list[str]
    candidate: list[str]


class CanarySettings(Record):
    hints: ClassVar[dict[str, str]] = {
        name.replace("_", ""): "set it under triggers" for name in Triggers.__struct_fields__
    }

    prometheus: Prometheus | None = None
    scrapes: Scrapes | None = None
    since: datetime | None = None
    triggers: Triggers = field(default_factory=Triggers)
    # Seconds, for `--watch`.
    every: AboveZero = 30
    time_limit: AboveZero = 3600
    # A program and its arguments. One text is split as a shell would, but no shell runs it.
    on_rollback: str | list[str] | None = None
    rollback_timeout: AboveZero = 300

    @property
    def began(self) -> float | None:
        return epoch_seconds(self.since) if self.since else None
