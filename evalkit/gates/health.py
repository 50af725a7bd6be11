"""Gates on health: faults that any answer can have, and a several-fold rise in time, cost or length."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from evalkit.comparison.cross_checks import fault_share
from evalkit.comparison.evidence import Evidence
from evalkit.records.health import DESCRIPTIONS, SIGNALS, Signal, alike, health_name
from evalkit.records.outputs import SIDES, Output
from evalkit.records.parameters import Gates
from evalkit.records.results import CaseResult, GateResult, Status
from evalkit.scoring.health.amounts import AMOUNTS, Amount, growth_text
from evalkit.scoring.health.rise import has_grown, least_rise, weigh_rise
from evalkit.wording import counted, listing, p_value

# A signal that is seen in fewer cases cannot reach any usual level, so it takes no share of the false alarms.
_FEWEST_CASES_TO_TEST = 6


def health_gates(
    limits: Gates, results: Sequence[CaseResult], evidence: Mapping[str, Evidence]
) -> list[GateResult]:
    """A gate for each signal that holds the release, or else one that says what was looked at."""
    cases = [evidence[result.case_id] for result in results if not result.waived]
    # Grades from before health was checked have none, and their verdict stays as it was.
    if not any(graded.grade and graded.grade.health for case in cases for graded in case.candidate):
        return []
    faulty = [case for case in cases if any(g.health_faults for g in (*case.baseline, *case.candidate))]
    by_signal = {signal: _cases_showing(signal, faulty) for signal in SIGNALS}
    tested = sum(len(showing) >= _FEWEST_CASES_TO_TEST for showing in by_signal.values())
    # Half of the false alarm rate, which is one point by default, is shared among the signals.
    alpha = limits.false_alarm_rate / 2 / max(tested, 1)
    gates = [
        _secret_gate(showing) if signal == "secret" else _signal_gate(signal, showing, len(cases), alpha)
        for signal, showing in by_signal.items()
    ]
    held = [*filter(None, gates), *_growth_gates(limits, cases)]
    return held or [GateResult("health", "pass", _summary(limits, by_signal, len(cases)))]


def _cases_showing(signal: Signal, cases: Sequence[Evidence]) -> list[Evidence]:
    return [case for case in cases if fault_share([*case.baseline, *case.candidate], {signal})]


def _secret_gate(cases: Sequence[Evidence]) -> GateResult | None:
    """One leak is enough, in any trial."""
    name = health_name("secret")
    if leaks := [
        case.case.id for case in cases if fault_share(case.candidate, {"secret"}, only_certain=True)
    ]:
        detail = f"the candidate leaks a known secret in {counted(len(leaks), 'case')}: {listing(leaks)}"
        return GateResult(name, "block", detail, leaks)
    if new := [case.case.id for case in cases if not fault_share(case.baseline, {"secret"})]:
        detail = f"the candidate's answer holds what looks like a key in {counted(len(new), 'case')}"
        return GateResult(name, "review", f"{detail}, and the baseline's does not: {listing(new)}", new)
    return None


def _signal_gate(signal: Signal, cases: Sequence[Evidence], total: int, alpha: float) -> GateResult | None:
    groups = [f"group {case.case.group}" if case.case.group else f"case {case.case.id}" for case in cases]
    for only_certain in (True, False):
        changes = [_change(case, signal, only_certain) for case in cases]
        if sum(changes) <= least_rise(signal, only_certain) * total:
            continue
        rise = weigh_rise(changes, total, groups)
        status: Status = "review"
        if rise.p <= alpha and only_certain:
            status, basis = "block", p_value(rise.p)
        elif rise.p <= alpha:
            basis = f"{p_value(rise.p)}; the signal is a guess, so read some of them"
        elif rise.is_large:
            basis = "too few independent cases to rule out chance"
        else:
            continue
        worse = [case.case.id for case, change in zip(cases, changes, strict=True) if change > 0]
        detail = (
            f"more answers {DESCRIPTIONS[signal]}: {_counts(signal, cases)} of {counted(total, 'case')} "
            f"({basis}): {listing(worse)}. If that is intended, list {signal} under gates.ignore_health"
        )
        return GateResult(health_name(signal), status, detail, worse)
    return None


def _change(case: Evidence, signal: Signal, only_certain: bool) -> float:
    """How much more often the candidate's first trials have the fault than the baseline's do."""
    before, after = (fault_share(case.first(side), {signal}, only_certain) for side in SIDES)
    like_before, like_after = (fault_share(case.first(side), alike(signal)) for side in SIDES)
    return max(0.0, after - like_before) - max(0.0, before - like_after)


def _counts(signal: Signal, cases: Sequence[Evidence]) -> str:
    before, after = (sum(fault_share(case.first(side), {signal}) > 0 for case in cases) for side in SIDES)
    return f"{before:,} → {after:,}"


def _summary(limits: Gates, by_signal: Mapping[Signal, Sequence[Evidence]], total: int) -> str:
    seen = [f"{signal} {_counts(signal, cases)}" for signal, cases in by_signal.items() if cases]
    detail = f"no answer is cut off, empty, looping, leaking or otherwise broken, in {counted(total, 'case')}"
    if seen:
        detail = f"no fault became clearly more common, in {counted(total, 'case')}: {', '.join(seen)}"
    if limits.ignore_health:
        detail += f"; switched off: {', '.join(limits.ignore_health)}"
    return detail


def _growth_gates(limits: Gates, cases: Sequence[Evidence]) -> Iterator[GateResult]:
    """Where a budget is set, its own gate decides."""
    left_out: set[str] = set(limits.ignore_health)
    if limits.max_latency_p95_ms is not None or limits.max_latency_increase is not None:
        left_out.add("latency")
    if limits.max_cost_per_case is not None or limits.max_cost_increase is not None:
        left_out.add("cost")
    for amount in AMOUNTS:
        if amount.growth in left_out or not (pairs := _paired_means(cases, amount.read)):
            continue
        # Tokens stand in for cost only where cost is not known.
        left_out.add(amount.growth)
        before, after = zip(*pairs.values(), strict=True)
        if has_grown(amount.growth, before, after, limits.false_alarm_rate / 2, amount.least):
            yield _growth_gate(amount, pairs)


def _growth_gate(amount: Amount, pairs: Mapping[str, tuple[float, float]]) -> GateResult:
    before, after = zip(*pairs.values(), strict=True)
    grown = [case_id for case_id, (old, new) in pairs.items() if new > 2 * old]
    budget = "" if amount.growth == "length" else f"set gates.max_{amount.growth}_increase, or "
    detail = (
        f"{growth_text(amount, before, after)} on "
        f"{counted(len(pairs), 'case')}. If that is intended, {budget}list {amount.growth} under "
        "gates.ignore_health"
    )
    return GateResult(health_name(amount.growth), "review", detail, grown)


def _paired_means(
    cases: Sequence[Evidence], read: Callable[[Output], float | None]
) -> dict[str, tuple[float, float]]:
    """By case id, each side's mean over its first trials, where both have one."""
    pairs = {}
    for case in cases:
        before, after = (
            [value for g in case.side(side) if not g.trial.rerun and (value := read(g.output)) is not None]
            for side in SIDES
        )
        if before and after:
            pairs[case.case.id] = sum(before) / len(before), sum(after) / len(after)
    return pairs
