"""Tests each rollback trigger: is the canary worse, or within the margin?

Each claim has an e-process, `evalkit.stats.rate_evidence`: a false claim reaches its threshold with at most
the stated chance, however often it is looked at. The intervals are the matching confidence sequences.
`errors` has half of `false_alarm_rate`, and the other triggers a tenth each. Logs have no queue times, so the
health signals share that tenth. A promotion needs all its claims at once, so each of those has the whole
rate. A rate that is truly worse, but inside its margin, can end either way.

A time is compared as a share of slow requests, so a heavy tail cannot sway it. If the baseline's p95 is 2 s,
the canary's share over 2.4 s is set against the baseline's share over 2 s. It is worse if that share is
higher, and within the margin if it is less than one point higher.

- The guarantee is for independent requests and a steady traffic split; the time limits are estimated from the
  baseline. A few heavy users pinned to one side, or an outage that both sides share while the split changes,
  can mislead it. Use a new folder, with `since`, for each step of a ramp.
- Between a histogram's bounds, times are interpolated. A change inside one bucket, such as under 0.3 s, is
  not seen.
- A request that the mesh could not deliver is in no vLLM metric. Logs from the gateway have it.
- A canary sees whether answers are broken, not whether they are right. That is for the offline gate and the
  shadow.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, get_args

from msgspec import Struct, field

from evalkit.records.outputs import Side
from evalkit.records.results import Status
from evalkit.stats import Rate, rate_evidence
from evalkit.workflows.rollout.canary.traffic import Histogram, TrafficCounts
from evalkit.workflows.rollout.canary_settings import RateMargin, TimeMargin, TriggerName, Triggers

NAMES: tuple[TriggerName, ...] = get_args(TriggerName)
# Errors get this share of the false alarm rate, and the other triggers share the rest.
ALARM_SHARE_OF_ERRORS = 0.5
# Without some room in the share of slow requests, two sides with none could never be shown to be alike.
SLOW_MARGIN = RateMargin(margin=0.01, relative=0)
State = Literal["worse", "within margin", "undecided", "one side only", "not measured"]


class TriggerResult(Struct, omit_defaults=True):
    name: TriggerName
    baseline: Rate
    candidate: Rate
    # The canary's highest rate that is within the margin, at the baseline's rate so far.
    allowed: float = 0.0
    # The evidence for each claim. A claim is proved when its evidence reaches 1.
    worse: float = 0.0
    within: float = 0.0
    # For a time: over how many milliseconds a request is slow, on the baseline and on the canary.
    slow_ms: tuple[float, float] | None = None
    quantile_ms: tuple[float, float] | None = None
    # For `other_endings`: the canary's, by signal.
    faults: dict[str, int] = field(default_factory=dict)

    @property
    def state(self) -> State:
        if not (self.baseline.total and self.candidate.total):
            return "one side only" if self.baseline.total or self.candidate.total else "not measured"
        # With enough requests a harmless difference is proved too, so the margin is checked first.
        if self.within >= 1:
            return "within margin"
        return "worse" if self.worse >= 1 else "undecided"

    @property
    def status(self) -> Status:
        if self.state == "worse":
            return "block"
        return "pass" if self.state in ("within margin", "not measured") else "review"


def evaluate_triggers(
    traffic: Mapping[Side, TrafficCounts], triggers: Triggers, ignored: Collection[str] = ()
) -> list[TriggerResult]:
    """`ignored` are the signals that `gates.ignore_health` switches off."""
    old, new = traffic["baseline"], traffic["candidate"]
    results = [
        TriggerResult("errors", Rate(old.errors, old.requests), Rate(new.errors, new.requests)),
        TriggerResult("cut_off", old.cut_off, new.cut_off),
        TriggerResult("other_endings", old.other_endings, new.other_endings, faults=new.other_faults),
        _time_trigger("latency_p50", old.latency, new.latency, 0.5, triggers.latency_p50),
        _time_trigger("latency_p95", old.latency, new.latency, 0.95, triggers.latency_p95),
        _time_trigger("queue_p95", old.queue, new.queue, 0.95, triggers.queue_p95),
    ]
    off = {*triggers.ignore, *ignored}
    if "latency" in ignored:
        # A margin that the user has set still holds, as a budget does offline.
        off |= {name for name in ("latency_p50", "latency_p95") if getattr(triggers, name) == TimeMargin()}
    return [_with_evidence(result, triggers) for result in results if result.name not in off]


def _time_trigger(
    name: TriggerName, old: Histogram | None, new: Histogram | None, quantile: float, margin: TimeMargin
) -> TriggerResult:
    """A quantile is compared as a share of slow requests, which a heavy tail cannot distort."""
    if old is None or new is None:
        return TriggerResult(name, Rate(0, old.total if old else 0), Rate(0, new.total if new else 0))
    bound = old.bound_near(quantile)
    stretched = bound * (1 + margin.relative)
    result = TriggerResult(
        name, old.slower_than(bound), new.slower_than(stretched), slow_ms=(bound, stretched)
    )
    result.quantile_ms = old.quantile(quantile), new.quantile(quantile)
    return result


def _with_evidence(result: TriggerResult, triggers: Triggers) -> TriggerResult:
    limit = SLOW_MARGIN if result.slow_ms else getattr(triggers, result.name)
    if not isinstance(limit, RateMargin):
        return result
    rates, alpha = (result.baseline, result.candidate), triggers.false_alarm_rate
    share = (
        ALARM_SHARE_OF_ERRORS if result.name == "errors" else (1 - ALARM_SHARE_OF_ERRORS) / (len(NAMES) - 1)
    )
    result.worse = rate_evidence(*rates, "above", alpha * share)
    # A promotion needs every claim at once, so these need not share the rate.
    margins = [(limit.margin, limit.relative), (max(limit.margin, limit.at_most), 0.0)]
    result.within = min(rate_evidence(*rates, "below", alpha, *margin) for margin in margins)
    usual = result.baseline.share or 0.0
    result.allowed = min(1.0, *(usual * (1 + relative) + margin for margin, relative in margins))
    return result


def loosened(frozen: Triggers, now: Triggers) -> Iterator[str]:
    """The settings that make a promotion easier, or a rollback harder, than the frozen ones did."""
    yield from (f"{name} is ignored" for name in now.ignore if name not in frozen.ignore)
    limits = [(f"{name}.", getattr(frozen, name), getattr(now, name)) for name in NAMES]
    for prefix, before, after in [*limits, ("", frozen, now)]:
        for key in before.__struct_fields__:
            old, new = getattr(before, key), getattr(after, key)
            # A lower false alarm rate delays a rollback, and a higher one hastens a promotion.
            if isinstance(old, int | float) and (new != old if key == "false_alarm_rate" else new > old):
                yield f"{prefix}{key} went from {old:g} to {new:g}"
