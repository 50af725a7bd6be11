"""One look at a canary: the triggers, the health of the data, and what follows from them.

Verdict:
    block: Roll back. A trigger is shown to be worse than the baseline and is not shown to be within its
        margin, or answers are broken more often. This is final for the folder.
    pass: Promote. Every trigger that can be measured is shown to be within its margin, on fresh data.
    review: Keep watching.
    invalid: The parameters are wrong or a key was refused; or, without `--watch`, a log is missing or
        unreadable.

The gate `triggers` gives `review` if none can be measured. The gate `data` does so for these findings, which
prevent a promotion and never a rollback:

- A side has had no request, or its last one breaks `stale_after` or `quiet_after`.
- More requests are waiting on the canary than `max_waiting` allows, or most of its requests fail.
- A source or server cannot be read, or gives NaN.
- Only one side has data for a trigger, or only the baseline has `http_requests_total`.
- A canary server's counters were reset. This lasts for the folder, since a crash loses requests uncounted.
- The canary's log has shrunk, or over 0.1% of a log's lines are unreadable.
- The canary's log leaves out answers' texts that the baseline's holds. `ignore: [other_endings]` allows it.
"""

from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct, field

from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import STATUSES, GateResult, Status
from evalkit.workflows.rollout.canary.health import on_finish_reasons
from evalkit.workflows.rollout.canary.traffic import TrafficCounts
from evalkit.workflows.rollout.canary.triggers import TriggerResult, evaluate_triggers, loosened
from evalkit.workflows.rollout.canary_settings import Triggers

SIDE_NAMES: dict[Side, str] = {"baseline": "baseline", "candidate": "canary"}


class LookResult(Struct, omit_defaults=True):
    time: float
    requests: dict[Side, int]
    findings: list[TriggerResult]
    # Each doubt prevents a promotion. None prevents a rollback, since the harm has been shown.
    doubts: list[str] = field(default_factory=list)
    loosened: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # On the answers' health, and on whose traffic it is.
    gates: list[GateResult] = field(default_factory=list)

    @property
    def measured(self) -> list[TriggerResult]:
        return [trigger for trigger in self.findings if trigger.state != "not measured"]

    @property
    def status(self) -> Status:
        data_status: Status = "review" if self.doubts or self.loosened or not self.measured else "pass"
        statuses = [trigger.status for trigger in self.findings] + [gate.status for gate in self.gates]
        return min([data_status, *statuses], key=STATUSES.index)


def take_look(
    traffic: Mapping[Side, TrafficCounts],
    frozen: Triggers,
    given: Triggers,
    now: float,
    ignored: Collection[str] = (),
) -> LookResult:
    """Tightened triggers apply. If any is loosened, the frozen ones do."""
    looser = list(loosened(frozen, given))
    triggers = frozen if looser else given
    return LookResult(
        now,
        {side: traffic[side].requests for side in SIDES},
        evaluate_triggers(traffic, triggers, ignored),
        list(_doubts(traffic, triggers, now)),
        looser,
        [f"The {SIDE_NAMES[side]}: {note}." for side in SIDES for note in traffic[side].notes],
        list(on_finish_reasons(traffic, ignored, frozen.false_alarm_rate)),
    )


def _doubts(traffic: Mapping[Side, TrafficCounts], triggers: Triggers, now: float) -> Iterator[str]:
    latest = max(counts.last_request or 0 for counts in traffic.values())
    for side, counts in traffic.items():
        name = f"the {SIDE_NAMES[side]}"
        yield from (f"{name}: {doubt}" for doubt in counts.doubts)
        if not counts.requests:
            yield f"no data: {name} has had no request since the canary began"
        elif counts.last_request is None:
            continue
        elif (age := now - counts.last_request) > triggers.stale_after:
            yield f"stale data: {name}'s last request was {_duration(age)} ago, which is past `stale_after`"
        elif (lag := latest - counts.last_request) > triggers.quiet_after:
            yield f"stale data: {name} went quiet {_duration(lag)} before the other side's last request"
    canary = traffic["candidate"]
    if canary.requests and traffic["baseline"].counts_posts and not canary.counts_posts:
        yield "only the baseline has http_requests_total, so the requests that the canary loses are not seen"
    if 2 * canary.errors > canary.requests:
        yield "most of the canary's requests fail, which a baseline that fails too does not excuse"
    old, new = (traffic[side].waiting or 0 for side in SIDES)
    if new - old > triggers.max_waiting:
        yield f"{new:,.0f} requests are waiting on the canary, against {old:,.0f}, and are in no count yet"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
