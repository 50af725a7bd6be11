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
    """The margin of a rate. By default, 1% may rise to 1.75%, and 20% to 25%.

    Args:
        margin: How far the canary's rate may exceed the baseline's.
        relative: A share of the baseline's rate that is added to `margin`.
        at_most: The most that the two may add up to.
    """

    form: ClassVar[str] = "a margin, such as {margin: 0.005, relative: 0.25}"

    margin: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.005
    relative: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.25
    at_most: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.05


class TimeMargin(Record, omit_defaults=False):
    """The margin of a time.

    Args:
        relative: How much slower the canary may be. 0.2 is 20%.
    """

    form: ClassVar[str] = "a margin, such as {relative: 0.2} for 20% slower"

    relative: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.2


class Triggers(Record, omit_defaults=False):
    """Every setting that affects the verdict. They are frozen at the first look.

    Args:
        errors: The margin for failed, aborted and lost requests.
        cut_off: The margin for answers that ended at the length limit.
        other_endings: The margin for answers that were filtered, empty or stopped for repetition.
        latency_p50, latency_p95: The margin for the time of the requests that succeeded.
        queue_p95: The margin for the time in vLLM's queue. Logs do not have it.
        ignore: Triggers to turn off.
        false_alarm_rate: The chance of a false rollback over all triggers, and that of a false promotion.
        max_waiting: How many more requests may be waiting on the canary than on the baseline at a promotion.
        stale_after: The seconds after which a side's last request is too old. Raise it to judge old logs.
        quiet_after: The seconds by which a side's last request may be behind the other's.
    """

    errors: RateMargin = field(default_factory=RateMargin)
    cut_off: RateMargin = field(default_factory=RateMargin)
    other_endings: RateMargin = field(default_factory=RateMargin)
    latency_p50: TimeMargin = field(default_factory=TimeMargin)
    latency_p95: TimeMargin = field(default_factory=TimeMargin)
    queue_p95: TimeMargin = field(default_factory=TimeMargin)
    ignore: list[TriggerName] = field(default_factory=list)
    false_alarm_rate: Annotated[float, msgspec.Meta(ge=0.001, le=0.2)] = 0.05
    max_waiting: Count = 10
    stale_after: Amount = 900.0
    quiet_after: Amount = 300.0


class HttpAccess(Record, kw_only=True):
    """How to reach the metrics. Redirects are not followed.

    Args:
        api_key_env: The environment variable that holds the key.
        headers: More headers. `${NAME}` is read from the environment.
        timeout: The seconds that one request may take.
    """

    hints: ClassVar[dict[str, str]] = {
        "apikey": "keep the key in an environment variable, and name that with api_key_env"
    }

    api_key_env: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: AboveZero = 30


class Prometheus(HttpAccess):
    """A Prometheus server that scrapes both sides.

    Args:
        url: Its address.
        baseline, candidate: The labels that pick out the side's servers, such as `{revision: chat-00042}`.
            They are matched exactly.
    """

    url: str
    baseline: dict[str, str]
    candidate: dict[str, str]


class Scrapes(HttpAccess):
    """One entry for each server, never for a load balancer. A saved scrape is as old as its file.

    Args:
        baseline, candidate: For each server, the address of its `/metrics`, a pattern for its saved scrapes,
            or one file that is written again between looks.
    """

    baseline: list[str]
    candidate: list[str]


class CanarySettings(Record):
    """With `prometheus` or `scrapes`, leave out `baseline` and `candidate` at the top of the file.

    Args:
        prometheus: Read vLLM's metrics through Prometheus.
        scrapes: Read vLLM's metrics from its servers, or from saved files.
        since: When the canary began, as an ISO time; for Prometheus, at most 14 days ago. Without it, logs
            count from a minute before the canary's first request, and metrics from the first look.
        triggers: What rolls the canary back.
        every: The seconds between looks, with `--watch`.
        time_limit: The seconds after which `--watch` gives up, with `review`.
        on_rollback: A program and its arguments. One text is split as a shell would, but no shell runs it.
        rollback_timeout: The seconds that this program may take.
    """

    hints: ClassVar[dict[str, str]] = {
        name.replace("_", ""): "set it under triggers" for name in Triggers.__struct_fields__
    }

    prometheus: Prometheus | None = None
    scrapes: Scrapes | None = None
    since: datetime | None = None
    triggers: Triggers = field(default_factory=Triggers)
    every: AboveZero = 30
    time_limit: AboveZero = 3600
    on_rollback: str | list[str] | None = None
    rollback_timeout: AboveZero = 300

    @property
    def began(self) -> float | None:
        return epoch_seconds(self.since) if self.since else None
