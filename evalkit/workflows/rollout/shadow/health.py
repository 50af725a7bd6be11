"""The shadow's gates on health, beyond `cut_off` and `blank`. Each compares answers to the same request.

Finish reasons and empty answers are counted over the whole log. The other signals are read from 1,000 random
pairs, or `sample` pairs if that is more, so a fault in fewer than one answer in a hundred may go unseen.
System prompts are taken from the logged requests and from the release.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from evalkit.grading.health import wrong_language
from evalkit.grading.health.rise import least_rise
from evalkit.records.health import HealthFault, Signal, equivalent_signals
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Gates
from evalkit.records.results import STATUSES
from evalkit.stats.exact_tests import paired_rise
from evalkit.util.wording import counted, p_value
from evalkit.workflows.rollout import health
from evalkit.workflows.rollout.examples import Example
from evalkit.workflows.rollout.health import AnswerReader, Answers, CheckedAnswer
from evalkit.workflows.rollout.logs import Log
from evalkit.workflows.rollout.logs.fields import publishable_finish_reasons
from evalkit.workflows.rollout.logs.log import Mask
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

_MOST_LARGE_EXAMPLES = 10


def health_findings(
    pairs: PairedLogs, read: Mapping[int, Example], reader: AnswerReader, limits: Gates
) -> list[ShadowGateResult]:
    """`read` is a random sample of the pairs, by their rows in the shadow's log."""
    rows, examples = np.array(list(read), np.intp), list(read.values())
    before, after = ([reader.read(e.outputs[side], e.case.input) for e in examples] for side in SIDES)
    _mark_wrong_languages(before, after)
    signals = health.signals_in(before, after)
    # Half of what a gate on endings gets, shared among the signals and the two tests of finish reasons.
    alpha = limits.false_alarm_rate / 4 / (len(signals) + 2)
    results = list(_on_finish_reasons(pairs, reader, alpha))
    for signal in signals:
        if gate := health.text_gate(signal, before, after, partial(_rise_in_pairs, before, after, alpha)):
            showing = [position for position, answer in enumerate(after) if answer.shows({signal})]
            showing.sort(key=lambda position: before[position].shows({signal}))
            results.append(ShadowGateResult(gate, rows[showing]))
            for example, *answers in zip(examples, before, after, strict=True):
                for side, answer in zip(SIDES, answers, strict=True):
                    example.faults[side] += [fault for fault in answer.faults if fault.signal == signal]
    for gate in health.growth_gates(before, after, limits):
        results.append(ShadowGateResult(gate, rows[health.largest_first(gate, after)[:_MOST_LARGE_EXAMPLES]]))
    failed = [result.gate for result in results]
    summary = health.summary_gates(before, after, counted(len(pairs), "pair"), reader.ignored, failed)
    return [*_worst_of_each(results), *map(ShadowGateResult, summary)]


def _mark_wrong_languages(before: Answers, after: Answers) -> None:
    usual = health.usual_language(before)
    for old, new in zip(before, after, strict=True):
        if side := wrong_language({"baseline": old.language, "candidate": new.language}, new.question, usual):
            wrong, other = (old, new) if side == "baseline" else (new, old)
            reason = f"it is in {wrong.language}, and the other side's in {other.language}"
            wrong.faults.append(HealthFault("language", False, reason))


def _rise_in_pairs(
    before: Answers, after: Answers, alpha: float, signal: Signal, only_certain: bool
) -> str | None:
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.has_text and new.has_text]
    equivalents = equivalent_signals(signal)

    def only_first_has_it(first: CheckedAnswer, second: CheckedAnswer) -> bool:
        # An equivalent fault on the other side cancels it, even one that is only a guess.
        return first.shows({signal}, only_certain) and not second.shows(equivalents)

    worse = np.array([only_first_has_it(new, old) for old, new in pairs], bool)
    better = np.array([only_first_has_it(old, new) for old, new in pairs], bool)
    is_large = worse.sum() - better.sum() > least_rise(signal, only_certain) * len(pairs)
    if not is_large or (p := paired_rise(better, worse)) > alpha:
        return None
    old_count, new_count = (health.count_showing(signal, side) for side in zip(*pairs, strict=True))
    return f"{old_count:,} → {new_count:,} in {counted(len(pairs), 'sampled pair')} ({p_value(p)})"


def _on_finish_reasons(pairs: PairedLogs, reader: AnswerReader, alpha: float) -> Iterator[ShadowGateResult]:
    if "looping" not in reader.ignored:
        before, after = pairs.where(lambda ending: ending.looped)
        yield from _on_all_pairs("looping", pairs, before, after, alpha, "repetition")
    reasons = health.new_finish_reasons(_unknown_shares(pairs.production), _unknown_shares(pairs.shadow))
    if reasons and "unknown_finish" not in reader.ignored:
        before, after = pairs.where(lambda ending: ending.finish in reasons)
        names = publishable_finish_reasons(reasons)
        yield from _on_all_pairs("unknown_finish", pairs, before, after, alpha, names)


def _unknown_shares(log: Log) -> Mapping[str, float]:
    counts = Counter[str]()
    for ending, count in log.count_endings().items():
        if ending.is_unknown:
            counts[ending.finish] += count
    return {reason: count / len(log) for reason, count in counts.items()}


def _on_all_pairs(
    signal: Signal, pairs: PairedLogs, before: Mask, after: Mask, alpha: float, reasons: str
) -> Iterator[ShadowGateResult]:
    if not after.any():
        return
    rows = pairs.in_shadow[pairs.both_answered]
    before, after = before[pairs.both_answered], after[pairs.both_answered]
    if (p := paired_rise(before, after)) <= alpha:
        counts = f"{int(before.sum()):,} → {int(after.sum()):,} in {counted(len(rows), 'pair')}"
        figures = f"{counts} finished with {reasons} ({p_value(p)})"
        yield ShadowGateResult(health.rise_gate(signal, signal == "looping", figures), rows[after & ~before])


def _worst_of_each(results: Sequence[ShadowGateResult]) -> list[ShadowGateResult]:
    """A loop may show both in the finish reasons and in the texts."""
    worst: dict[str, ShadowGateResult] = {}
    for result in sorted(results, key=lambda result: STATUSES.index(result.gate.status)):
        worst.setdefault(result.gate.name, result)
    return list(worst.values())
