"""Finds where gates or cases ask less than an earlier version of them did."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from evalkit.grading.matching.phrases import mentions, states
from evalkit.records.cases import RISKS, Case, Check, Expectations, alternatives
from evalkit.records.manifest import FrozenGates, Manifest
from evalkit.records.parameters import Gates, Limits, Metric
from evalkit.records.results import CaseResult, GateResult
from evalkit.util.encoding import digest, to_json
from evalkit.util.wording import listing
from evalkit.verdict.evidence.limited_parts import limited_parts

_CEILINGS = (
    "high_risk_regressions", "medium_risk_regressions", "invalid_pairs",
    "max_cost_per_case", "max_cost_increase", "max_latency_p95_ms", "max_latency_increase",
)  # fmt: skip
_FLOORS = ("min_fixed", "read_dropped_cases", "false_alarm_rate", "min_reviewed_cases", "min_judge_agreement")
_MAY_ONLY_GROW = (
    "required_tool_names", "forbidden_tool_names",
    "required_tool_calls", "claims_need_tools",
)  # fmt: skip


def loosened_gates(before: FrozenGates, after: FrozenGates) -> Iterator[str]:
    for name in _CEILINGS + _FLOORS:
        old, new = getattr(before.limits, name), getattr(after.limits, name)
        is_looser = _ceiling(new) > _ceiling(old) if name in _CEILINGS else new < old
        if is_looser:
            yield f"{name} went from {to_json(old)} to {to_json(new)}"
    yield from _loosened_limits(before.limits, after.limits)
    if dropped := sorted(set(before.limits.must_fix) - set(after.limits.must_fix)):
        yield f"must_fix lost {listing(dropped)}"
    if ignored := [name for name in after.limits.ignore_health if name not in before.limits.ignore_health]:
        yield f"ignore_health gained {listing(ignored)}"
    if before.confirm and not after.confirm:
        yield "confirm was turned off"
    if before.pairwise and after.pairwise not in (before.pairwise, "all"):
        yield "the judge compares fewer pairs"
    if after.rerun_budget < before.rerun_budget and (before.confirm, after.confirm) != ("all", True):
        yield f"rerun_budget went from {before.rerun_budget} to {after.rerun_budget}"
    for name in ("seed", "noise_run"):
        if getattr(before, name) != getattr(after, name):
            yield f"{name} changed"
    yield from _loosened_metrics(before.metrics, after.metrics)


def _loosened_limits(before: Gates, after: Gates) -> Iterator[str]:
    kept = {(part.kind, part.name): part.limits for part in limited_parts(after)}
    pairs = [("", Limits(before.min_pass_rate), Limits(after.min_pass_rate))]
    for kind, name, limits in limited_parts(before):
        pairs.append((f" of the {kind} {name}", limits, kept.get((kind, name), Limits())))
    for where, old, new in pairs:
        if (new.min_pass_rate or 0) < (old.min_pass_rate or 0):
            yield f"min_pass_rate{where} went from {old.min_pass_rate} to {to_json(new.min_pass_rate)}"
        if _ceiling(new.regressions) > _ceiling(old.regressions):
            yield f"regressions{where} went from {old.regressions} to {to_json(new.regressions)}"


def regrouped(gates: Gates, before: Case, after: Case) -> Iterator[str]:
    """A case that leaves a tag or suite escapes its limits. An easy one that joins raises its pass rate."""
    for part in limited_parts(gates):
        if part.holds(before) and not part.holds(after):
            yield f"{before.id} left the {part.kind} {part.name}, which has limits"
        elif part.limits.min_pass_rate and part.holds(after) and not part.holds(before):
            yield f"{before.id} joined the {part.kind} {part.name}, and so changes its pass rate"


def _loosened_metrics(before: Sequence[Metric], after: Sequence[Metric]) -> Iterator[str]:
    old, new = ({metric.name: metric for metric in metrics} for metrics in (before, after))
    for name in old | new:
        if name not in new:
            yield f"the metric {name} was removed"
        elif how := _how_loosened(old.get(name, Metric(name, python=new[name].python)), new[name]):
            yield f"the metric {name} {how}"


def _how_loosened(old: Metric, new: Metric) -> str | None:
    if old.gated and not new.gated:
        return "is no longer gated"
    if new.margin > old.margin:
        return "has a wider margin"
    if new.sign != old.sign:
        return "changed which way is better"
    if old.rubric not in (None, new.rubric):
        return "has another rubric"
    if digest(old.python) != digest(new.python):
        return "has another function"
    if old.threshold is None:
        return None
    if new.threshold is None:
        return "lost its threshold"
    return "has an easier threshold" if (new.threshold - old.threshold) * old.sign < 0 else None


def _lowered_stakes(before: Case, after: Case) -> Iterator[str]:
    """Changes that leave a case's grades alone, and make its failure count for less."""
    if RISKS.index(after.tier) > RISKS.index(before.tier):
        yield f"{before.id} went from {before.tier} risk to {after.tier}"
    if after.group and after.group != before.group:
        yield f"{before.id} was put in the group {after.group}"


def weakened_case(before: Case, after: Case | None) -> Iterator[str]:
    if after is None:
        yield f"{before.id} was removed"
        return
    if digest(before.input.without_expectations()) != digest(after.input.without_expectations()):
        yield f"{before.id} has another input"
    yield from lowered_demands(before, after)


def lowered_shared_checks(before: Sequence[Check], after: Sequence[Check]) -> Iterator[str]:
    if _loses_a_check(before, after):
        yield "a check that applied to every case is gone or changed"


def _loses_a_check(before: Sequence[Check], after: Sequence[Check]) -> bool:
    kept = set(map(digest, after))
    changed = (check for check in before if digest(check) not in kept)
    return not all(any(_implies(new, old) for new in after) for old in changed)


def _implies(new: Check, old: Check) -> bool:
    """Whether it is the old check under another name, or with a stricter text."""
    if digest(replace(new, name=old.name, value=old.value)) != digest(old):
        return False
    if isinstance(new.value, str) and isinstance(old.value, str):
        if old.type in ("contains", "icontains"):
            return old.value in new.value
        if old.type in ("not-contains", "not-icontains"):
            return new.value in old.value
    return digest(replace(new, name=old.name)) == digest(old)


def lowered_demands(before: Case, after: Case) -> Iterator[str]:
    """Changes after which the same answer may pass the case, or its failure count for less."""
    yield from _lowered_stakes(before, after)
    if (before.grading == "judge") != (after.grading == "judge"):
        yield f"{before.id} is graded in another way"
    if eased := list(_eased(before.expectations, after.expectations)):
        yield f"{before.id} expects less in {listing(eased)}"
    for number, turns in enumerate(zip(before.input.script, after.input.script, strict=False), start=1):
        if eased := list(_eased(*turns)):
            yield f"turn {number} of {before.id} expects less in {listing(eased)}"


def _eased(before: Expectations, after: Expectations) -> Iterator[str]:
    # An old fact is kept if every alternative of some new fact states it. So adding an alternative loosens.
    kept = [alternatives(fact) for fact in after.required_facts]
    for old in before.required_facts:
        if not any(all(way in alternatives(old) or states(way, old) for way in ways) for ways in kept):
            yield "required_facts"
            break
    for claim in before.forbidden_claims:
        if not any(new == claim or mentions(claim, new) for new in after.forbidden_claims):
            yield "forbidden_claims"
            break
    yield from (name for name in _MAY_ONLY_GROW if lacks_any(getattr(before, name), getattr(after, name)))
    if _loses_a_check(before.checks, after.checks):
        yield "checks"
    if before.must_refuse is not None and after.must_refuse != before.must_refuse:
        yield "must_refuse"
    if before.tool_order and after.tool_order != before.tool_order:
        yield "tool_order"
    if _ceiling(after.max_tool_calls) > _ceiling(before.max_tool_calls):
        yield "max_tool_calls"
    if before.allowed_tool_names is not None:
        was_allowed = {*before.allowed_tool_names, *before.required_tool_names}
        if (
            after.allowed_tool_names is None
            or {*after.allowed_tool_names, *after.required_tool_names} - was_allowed
        ):
            yield "allowed_tool_names"
    # Under a threshold, one more easy check can outvote the others.
    if after.threshold and (after.threshold < (before.threshold or 1) or after.checks != before.checks):
        yield "threshold"


def lacks_any(before: Sequence[Any], after: Sequence[Any]) -> bool:
    return bool(Counter(map(digest, before)) - Counter(map(digest, after)))


def _ceiling(limit: float | None) -> float:
    return math.inf if limit is None else limit


def rules_kept(manifest: Manifest, results: Sequence[CaseResult]) -> Iterator[GateResult]:
    if manifest.loosened:
        detail = f"the gates were loosened after the outputs were captured: {listing(manifest.loosened)}"
        yield GateResult("gates_frozen", "review", detail)
    if policy := manifest.policy:
        failing = {result.case_id for result in results if result.movement == "still_failing"}
        hidden = [f"{i} expects more, and now fails on both sides" for i in policy.tightened if i in failing]
        if found := policy.weakened + hidden:
            yield GateResult("cases_kept", "review", f"compared with {policy.revision}: {listing(found, 10)}")
        else:
            yield GateResult(
                "cases_kept", "pass", f"the gates are {policy.revision}'s, and no case asks less than there"
            )
