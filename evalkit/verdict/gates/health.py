"""Gates on health: faults that any answer can have, and a several-fold rise in time, cost or length.

- If a signal is more common on the candidate's first trials, by a paired test, `health:NAME` blocks, or gives
  `review` for a guess. The signals share a quarter of `false_alarm_rate`. Healthy models differ a little, so
  refusals must rise by more than 3% of the cases, and a guess by more than 1%.
- If only the certain faults together rose that much, refusals aside, `health:mixed` blocks.
- With too few cases or groups for that test, it gives `review` if the rise is plain trial by trial, or covers
  a quarter to a half of a small suite.
- It gives `review` if the baseline has no certain fault, and the candidate has five, or three leaks of its
  prompt.
- If any trial of the candidate leaks a known secret, `health:secret` blocks.
- It gives `review` if the mean `latency`, `cost` or `length` is three times the baseline's, not because of a
  few answers, and no budget is set for it. A rise under 50 ms or 100 characters an answer is ignored. Where
  cost is unknown, tokens take its place.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from evalkit.grading.health.amounts import AMOUNTS, Amount, growth_text
from evalkit.grading.health.rise import has_grown, least_rise, weigh_rise
from evalkit.records.health import (
    DESCRIPTIONS,
    HEALTH_PREFIX,
    MIXED,
    SIGNALS,
    Signal,
    equivalent_signals,
    health_name,
)
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Gates
from evalkit.records.results import GateResult, Status
from evalkit.util.wording import counted, listing, p_value
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.cross_checks import fault_share
from evalkit.verdict.evidence.means import group_label
from evalkit.verdict.gates.compared_run import ComparedRun

# A signal that is seen in fewer cases cannot reach any usual level, so it takes no share of the false alarms.
_FEWEST_CASES_TO_TEST = 6
# Against a baseline with none. Equal sides give five faults to none less than 1 time in 100.
_FEWEST_NEW_FAULTS, _FEWEST_NEW_LEAKS = 5, 3
_FAULTS = attrgetter("health_faults")


def counts_first_trials(gate_name: str) -> bool:
    """A secret counts in any trial, but no further trial takes a leak back."""
    return gate_name.startswith(HEALTH_PREFIX)


def health_gates(run: ComparedRun) -> list[GateResult]:
    """A gate for each signal that holds the release, or else one that says what was looked at."""
    cases = [run.evidence[result.case_id] for result in run.results if not result.waived]
    # Grades from before health was checked have none, and their verdict stays as it was.
    if not any(graded.has_health for case in cases for graded in case.candidate):
        return []
    faulty = [case for case in cases if any(map(_FAULTS, case.baseline + case.candidate))]
    by_signal = {signal: _cases_showing(signal, faulty) for signal in SIGNALS}
    tested = sum(len(showing) >= _FEWEST_CASES_TO_TEST for showing in by_signal.values())
    # The signals, and their sum if there are several, share a quarter of the false alarm rate. With the rules
    # for small rises, health then adds under one point by default.
    alpha = run.limits.false_alarm_rate / 4 / (tested + 1 if tested > 1 else 1)
    gates = [_secret_gate(by_signal["secret"])]
    gates += [_signal_gate(s, by_signal[s], len(cases), alpha) for s in SIGNALS if s != "secret"]
    if not any(gates):
        gates.append(_any_fault_gate(faulty, len(cases), alpha))
    held = [*filter(None, gates), *_growth_gates(run.limits, cases)]
    return held or [GateResult("health", "pass", _summary(run.limits, by_signal, len(cases)))]


def _cases_showing(signal: Signal, cases: Sequence[Evidence]) -> list[Evidence]:
    return [case for case in cases if fault_share(case.trials, {signal})]


def _secret_gate(cases: Sequence[Evidence]) -> GateResult | None:
    """One leak is enough, in any trial."""
    name = health_name("secret")
    if leaks := [case.id for case in cases if fault_share(case.candidate, {"secret"}, only_certain=True)]:
        detail = f"the candidate leaks a known secret in {counted(len(leaks), 'case')}: {listing(leaks)}"
        return GateResult(name, "block", detail, leaks)
    if new := [case.id for case in cases if not fault_share(case.baseline, {"secret"})]:
        detail = f"the candidate's answer holds what looks like a key in {counted(len(new), 'case')}"
        return GateResult(name, "review", f"{detail}, and the baseline's does not: {listing(new)}", new)
    return None


def _signal_gate(signal: Signal, cases: Sequence[Evidence], total: int, alpha: float) -> GateResult | None:
    for only_certain in (True, False):
        changes = [_change(case, {signal}, equivalent_signals(signal), only_certain) for case in cases]
        if sum(changes) <= least_rise(signal, only_certain) * total:
            continue
        found = _test_rise(cases, changes, total, alpha)
        if found is None and signal == "prompt_leak" and only_certain:
            found = _against_faultless_baseline(cases, changes, _FEWEST_NEW_LEAKS)
        if found is None:
            continue
        status, basis = found
        if not only_certain:
            status, basis = "review", f"{basis}; the signal is a guess, so read some of them"
        return _gate({signal}, status, basis, cases, changes, total)
    return None


def _any_fault_gate(faulty: Sequence[Evidence], total: int, alpha: float) -> GateResult | None:
    """A few answers broken in each of several ways, or too few in one way for the test alone."""
    # Healthy models differ in what they decline, and a secret has a gate of its own.
    signals = set(SIGNALS) - {"refusal", "secret"}
    cases = [case for case in faulty if fault_share(case.trials, signals, True)]
    changes = [_change(case, signals, signals | {"refusal"}, only_certain=True) for case in cases]
    found = _test_rise(cases, changes, total, alpha)
    found = found or _against_faultless_baseline(cases, changes, _FEWEST_NEW_FAULTS)
    if found is None:
        return None
    worse = [case for case, change in zip(cases, changes, strict=True) if change > 0]
    seen = {signal for signal in signals if any(fault_share(c.candidate, {signal}, True) for c in worse)}
    return _gate(seen, *found, cases, changes, total)


def _test_rise(
    cases: Sequence[Evidence], changes: Sequence[float], total: int, alpha: float
) -> tuple[Status, str] | None:
    groups = [group_label(case.id, case.group) for case in cases]
    rise = weigh_rise(changes, total, groups)
    if rise.p <= alpha:
        return "block", p_value(rise.p)
    # Trial by trial, the rise may be plain although it falls on few cases, or on few groups of them.
    by_trial = [
        math.copysign(1, change)
        for case, change in zip(cases, changes, strict=True)
        for _ in range(round(abs(change) * min(len(case.first(side)) for side in SIDES)))
    ]
    if rise.is_large or weigh_rise(by_trial, total).p <= alpha:
        return "review", "too few cases, or groups of cases, to be sure"
    return None


def _against_faultless_baseline(
    cases: Sequence[Evidence], changes: Sequence[float], fewest: int
) -> tuple[Status, str] | None:
    if sum(changes) >= fewest and all(change > 0 for change in changes):
        return "review", "too few to be sure, but the baseline has none"
    return None


def _change(case: Evidence, signals: set[Signal], excusing: set[Signal], only_certain: bool) -> float:
    """How much more often the candidate's first trials have such a fault than the baseline's do."""
    before, after = (fault_share(case.first(side), signals, only_certain) for side in SIDES)
    like_before, like_after = (fault_share(case.first(side), excusing) for side in SIDES)
    return max(0.0, after - like_before) - max(0.0, before - like_after)


def _gate(
    signals: set[Signal],
    status: Status,
    basis: str,
    cases: Sequence[Evidence],
    changes: Sequence[float],
    total: int,
) -> GateResult:
    names = [signal for signal in SIGNALS if signal in signals]
    name = names[0] if len(names) == 1 else MIXED
    worse = [case.id for case, change in zip(cases, changes, strict=True) if change > 0]
    detail = (
        f"more answers {DESCRIPTIONS[name]}: {_counts(signals, cases)} of {counted(total, 'case')} "
        f"({basis}): {listing(worse)}. If that is intended, list {', '.join(names)} under gates.ignore_health"
    )
    return GateResult(health_name(name), status, detail, worse)


def _counts(signals: set[Signal], cases: Sequence[Evidence]) -> str:
    before, after = (sum(fault_share(case.first(side), signals) > 0 for case in cases) for side in SIDES)
    return f"{before:,} → {after:,}"


def _summary(limits: Gates, by_signal: Mapping[Signal, Sequence[Evidence]], total: int) -> str:
    seen = [f"{signal} {_counts({signal}, cases)}" for signal, cases in by_signal.items() if cases]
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
    all_before, all_after = (_mean_amounts(cases, side) for side in SIDES)
    for amount, before, after in zip(AMOUNTS, all_before, all_after, strict=True):
        paired = np.flatnonzero(~np.isnan(before + after))
        if amount.growth in left_out or not len(paired):
            continue
        # Tokens are used in place of cost only if cost is not known.
        left_out.add(amount.growth)
        before, after = before[paired], after[paired]
        if has_grown(amount.growth, before, after, limits.false_alarm_rate / 2, amount.least):
            grown = [cases[place].id for place in paired[after > 2 * before]]
            yield _growth_gate(amount, before.tolist(), after.tolist(), grown)


def _growth_gate(amount: Amount, before: list[float], after: list[float], grown: list[str]) -> GateResult:
    budget = "" if amount.growth == "length" else f"set gates.max_{amount.growth}_increase, or "
    detail = (
        f"{growth_text(amount, before, after)} on "
        f"{counted(len(before), 'case')}. If that is intended, {budget}list {amount.growth} under "
        "gates.ignore_health"
    )
    return GateResult(health_name(amount.growth), "review", detail, grown)


def _mean_amounts(cases: Sequence[Evidence], side: Side) -> Iterator[NDArray[np.float64]]:
    """For each of AMOUNTS, each case's mean over its first trials. It is NaN where none of them has it."""
    by_case = list(map(attrgetter(side), cases))
    trials = list(chain.from_iterable(by_case))
    owners = np.repeat(np.arange(len(cases)), list(map(len, by_case)))
    is_rerun, is_remembered = (
        np.fromiter(map(attrgetter(n), trials), bool) for n in ("rerun", "is_remembered")
    )
    table = np.fromiter(chain.from_iterable(map(attrgetter("amounts"), trials)), float).reshape(
        -1, len(AMOUNTS)
    )
    for amount, values in zip(AMOUNTS, table.T, strict=True):
        counts = ~(np.isnan(values) | is_rerun | (is_remembered & (amount.growth == "latency")))
        sums, sizes = (np.bincount(owners[counts], weights, len(cases)) for weights in (values[counts], None))
        yield sums / np.where(sizes, sizes, np.nan)
