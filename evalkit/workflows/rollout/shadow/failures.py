"""Gates on how requests ended: errors, and answers cut off or blank."""

from collections.abc import Collection

import numpy as np

from evalkit.records.results import GateResult, MetricResult
from evalkit.stats.exact_tests import paired_rise, unpaired_rise
from evalkit.util.wording import counted, p_value
from evalkit.workflows.rollout.logs.log import Mask
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult, shares, unlogged
from evalkit.workflows.rollout.shadow.pairing import PairedLogs


def errors(pairs: PairedLogs, alpha: float) -> ShadowGateResult:
    production, shadow = pairs.production, pairs.shadow
    before, after = pairs.where(lambda ending: ending.error)
    result = _rate_gate(
        "errors", "errors", "error_rate", pairs, np.ones(len(pairs), bool), before, after, alpha
    )
    # A shadow that fails may lose the request's id too, so errors with no partner count as well.
    if len(strays := np.flatnonzero(pairs.strays & shadow.failed)):
        counts = int(before.sum()), len(pairs), int(shadow.failed.sum()), len(shadow)
        whole_logs = int(production.failed.sum()), len(production), *counts[2:]
        p = max(unpaired_rise(*counts), unpaired_rise(*whole_logs))
        result.gate.detail += (
            f". With its {counted(len(strays), 'unpaired error')}, the shadow failed "
            f"{shadow.failed.mean():.2%} of the time, against production's {production.failed.mean():.2%}"
        )
        if p <= alpha:
            result.gate.status = "block"
            result.gate.detail += f": a rise beyond noise ({p_value(p)})"
            result.examples = np.concatenate([strays[:10], result.examples])
    return result


def cut_off(pairs: PairedLogs, alpha: float) -> ShadowGateResult:
    answered, logged = pairs.both_answered, pairs.where(lambda ending: ending.finish)
    before, after = pairs.where(lambda ending: ending.cut_off)
    known = answered & logged[0] & logged[1]
    result = _rate_gate("cut_off", "cut-off answers", "cut_off_rate", pairs, known, before, after, alpha)
    gap = unlogged("finish reason", logged[0][answered], logged[1][answered])
    if gap and result.gate.status != "block":
        advice = "log `finishReason`, or list cut_off under shadow.ignore"
        result.gate = GateResult("cut_off", "review", f"{gap}; {advice}")
    return result


def blank(pairs: PairedLogs, ignored: Collection[str], alpha: float) -> ShadowGateResult:
    answered, has_texts = pairs.both_answered, pairs.production.holds_texts or pairs.shadow.holds_texts
    masks = {signal: _with_signal(pairs, signal) for signal in ("empty", "filtered") if signal not in ignored}
    before, after = (np.any(side, axis=0) for side in zip(*masks.values(), strict=True))
    what = f"{' or '.join(masks)} answers"
    result = _rate_gate("blank", what, "blank_rate", pairs, answered, before, after, alpha)
    if after.any():
        counts = (
            f"{name} {int(old[answered].sum()):,} → {int(new[answered].sum()):,}"
            for name, (old, new) in masks.items()
        )
        result.gate.detail += f". Of those: {', '.join(counts)}"
    if "empty" in ignored:
        return result
    before, after = pairs.where(lambda ending: ending.may_be_blank)
    if not has_texts:
        result.gate.detail += ". Neither log holds the answers' `text`, so empty ones are not seen"
    elif result.gate.status == "pass" and paired_rise(before[answered], after[answered]) <= alpha:
        lost = answered & after & ~before
        gap = f"the shadow logged no text for {counted(int(lost.sum()), 'answer')} where production did"
        advice = "they may be empty; log `text`, or list blank under shadow.ignore"
        result.gate = GateResult("blank", "review", f"{gap}: {advice}")
        result.examples = pairs.in_shadow[lost]
    return result


def _with_signal(pairs: PairedLogs, signal: str) -> tuple[Mask, Mask]:
    return pairs.where(lambda ending: ending.other_fault == signal)


def whole_answers(pairs: PairedLogs) -> MetricResult:
    """The stage's pass rate: requests that got an answer that ended normally."""
    return shares(*pairs.where(lambda ending: not (ending.error or ending.cut_off or ending.other_fault)))


def _rate_gate(
    gate: str, what: str, metric: str, pairs: PairedLogs, among: Mask, before: Mask, after: Mask, alpha: float
) -> ShadowGateResult:
    examples = pairs.in_shadow[among & after & ~before]
    before, after = before[among], after[among]
    if not len(before):
        return ShadowGateResult(GateResult(gate, "review", f"no pair can be compared for {what}"))
    rates, p = shares(before, after), paired_rise(before, after)
    figures = (
        f"{int(before.sum()):,} → {int(after.sum()):,} in {counted(len(before), 'pair')} "
        f"({rates.baseline:.2%} → {rates.candidate:.2%}, {p_value(p)})"
    )
    if p <= alpha:
        result = GateResult(gate, "block", f"{what} rose beyond noise: {figures}")
    else:
        unseen = (
            f"; a rise of up to {max(0, rates.high) * 100:.2g} points is not ruled out" if rates.high else ""
        )
        result = GateResult(gate, "pass", f"no rise in {what} beyond noise: {figures}{unseen}")
    return ShadowGateResult(result, examples, {metric: rates})
