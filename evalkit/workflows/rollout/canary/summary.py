"""Turns the canary's latest look into the gates, metrics and notes of a verdict."""

from collections.abc import Iterator

from msgspec.structs import replace

from evalkit.records.results import GateResult, MetricResult
from evalkit.records.stages import TrafficSummary
from evalkit.stats import rate_difference
from evalkit.util.units import duration
from evalkit.util.wording import counted, listing
from evalkit.workflows.rollout.canary.decision import LookResult
from evalkit.workflows.rollout.canary.state import CanaryState
from evalkit.workflows.rollout.canary.traffic import share_text
from evalkit.workflows.rollout.canary.triggers import TriggerResult


def traffic_summary(state: CanaryState) -> TrafficSummary:
    look = state.looks[-1]
    basis = f"{look.requests['candidate']:,} canary and {look.requests['baseline']:,} baseline requests"
    gates = [replace(gate, cases=state.examples.get(gate.name, [])) for gate in look_gates(look)]
    if state.command:
        gates.append(state.command)
    return TrafficSummary(basis, gates, dict(_metrics(look)), list(_notes(state)), state)


def look_gates(look: LookResult) -> Iterator[GateResult]:
    yield from (GateResult(trigger.name, trigger.status, _detail(trigger)) for trigger in look.measured)
    yield from look.gates
    if not look.measured:
        yield GateResult("triggers", "review", "none could be measured")
    if look.doubts:
        yield GateResult("data", "review", "; ".join(look.doubts))
    else:
        old, new = look.requests["baseline"], look.requests["candidate"]
        yield GateResult("data", "pass", f"{counted(new, 'request')} on the canary, {old:,} on the baseline")
    if look.loosened:
        changes = f"loosened after the first look, whose triggers still apply: {listing(look.loosened, 20)}"
        yield GateResult("triggers_frozen", "review", changes)


def _notes(state: CanaryState) -> Iterator[str]:
    look = state.looks[-1]
    if state.rolled_back:
        yield f"The rollback was decided at look {len(state.looks):,}, and is final for this folder."
        if not state.command:
            yield "No `on_rollback` command is set, so evalkit has changed nothing."
        elif state.command.status == "pass":
            yield "The `on_rollback` command has run once, and succeeded."
    if state.frozen.ignore:
        yield f"Ignored, as the parameters ask: {listing(state.frozen.ignore, 9)}."
    if missing := [trigger.name for trigger in look.findings if trigger.state == "not measured"]:
        yield f"Not measured, since neither side has the data: {listing(missing, 9)}."
    yield from look.notes


def _detail(trigger: TriggerResult) -> str:
    if trigger.state == "one side only":
        has, lacks = ("baseline", "canary") if trigger.baseline.total else ("canary", "baseline")
        return f"the {has} has the data for this, and the {lacks} has none"
    outcome = {
        "worse": "worse than the baseline",
        "within margin": "shown to be within the margin",
    }.get(trigger.state, "not yet decided")
    shares = f"{share_text(trigger.candidate)} against {share_text(trigger.baseline)}"
    if trigger.faults:
        shares += f". The canary's: {', '.join(f'{name} {n:,}' for name, n in trigger.faults.items())}"
    if not (trigger.slow_ms and trigger.quantile_ms):
        return f"{outcome}: {shares}"
    old, new, old_limit, new_limit = map(duration, (*trigger.quantile_ms, *trigger.slow_ms))
    slow = f"Slow, which is over {new_limit} on the canary and {old_limit} on the baseline"
    return f"{outcome}: about {new} against {old}. {slow}: {shares}"


def _metrics(look: LookResult) -> Iterator[tuple[str, MetricResult]]:
    for trigger in look.measured:
        old, new, count = trigger.baseline.share, trigger.candidate.share, round(trigger.candidate.total)
        if trigger.quantile_ms:
            old, new = trigger.quantile_ms
            yield f"{trigger.name}_ms", MetricResult(old, new, new - old, cases=count)
        elif old is not None and new is not None:
            interval = rate_difference(trigger.baseline, trigger.candidate)
            yield trigger.name, MetricResult(old, new, new - old, *interval, cases=count)
