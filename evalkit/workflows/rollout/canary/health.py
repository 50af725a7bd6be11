"""The canary's gates on health, beyond its triggers. The sides got different requests, so rates are compared.

With logs, each look also reads the texts of 2,000 random answers a side, for the same health signals as the
shadow. A certain fault that has risen beyond chance, or one known secret, rolls the canary back. A guess, a
finish reason that evalkit does not know, or answers three times as long or as expensive give `review`.
`gates.ignore_health` switches a signal off by name, and is frozen with the folder.

Up to ten answers for each such gate are kept for the stepper, as live text that no report shows.

Health signals only raise alarms: a sample is too small ever to show a rate to be within a trigger's margin.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evalkit.grading.health import language_of
from evalkit.grading.health.rise import least_rise
from evalkit.records.cases import CaseInput
from evalkit.records.health import SIGNALS, HealthFault, Signal, equivalent_signals, health_name
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Gates
from evalkit.records.results import GateResult
from evalkit.stats import Rate, rate_evidence
from evalkit.workflows.rollout import health
from evalkit.workflows.rollout.canary.traffic import TrafficCounts, share_text
from evalkit.workflows.rollout.health import AnswerReader, Answers, CheckedAnswer
from evalkit.workflows.rollout.logs import Log, read_exchanges
from evalkit.workflows.rollout.logs.fields import publishable_finish_reasons
from evalkit.workflows.rollout.logs.log import Mask, Rows
from evalkit.workflows.rollout.same_candidate import TrafficOrigin

# Unpaired rates that are looked at again and again need more answers than the shadow's pairs do.
TEXTS_READ = 2 * health.TEXTS_READ
# Logs have no queue times, so these gates use the tenth of the false alarm rate that `queue_p95` has.
_SHARE_OF_ALARMS = 0.1 / len(SIGNALS)


@dataclass
class AnswerSample:
    """Some of one side's answers, in random order."""

    log: Log
    # The log's requests since the canary began, and the rows that were drawn from them.
    counted: Mask
    rows: Rows
    answers: list[CheckedAnswer]

    @classmethod
    def of(cls, log: Log, counted: Mask, reader: AnswerReader, seed: int) -> "AnswerSample":
        rows = draw(counted & ~log.failed, seed)
        exchanges = read_exchanges(log, rows)
        return cls(log, counted, rows, [reader.read(e.output, CaseInput(e.messages)) for e in exchanges])

    @property
    def origin(self) -> TrafficOrigin:
        return TrafficOrigin.of((answer.output for answer in self.answers), self.log, self.counted)


def draw(among: Mask, seed: int) -> Rows:
    """Each row keeps its random rank as the log grows, so a new look is not a new chance of an alarm."""
    rows = np.flatnonzero(among)
    ranks = np.random.default_rng(seed).random(len(among))[rows]
    return rows[np.argsort(ranks)[:TEXTS_READ]]


def on_texts(before: Answers, after: Answers, limits: Gates, false_alarm_rate: float) -> Iterator[GateResult]:
    old, new = ([answer for answer in answers if answer.has_text] for answers in (before, after))
    _mark_wrong_languages(old, new)
    find_rise = partial(_rise_in_rate, before, after, false_alarm_rate * _SHARE_OF_ALARMS)
    # A secret can also be in a tool call, of an answer that has no text.
    signals: list[Signal] = ["secret", *health.signals_in(new)]
    for signal in dict.fromkeys(signals):
        if gate := health.text_gate(signal, before, after, find_rise):
            yield gate
    yield from health.growth_gates(before, after, limits)


def on_finish_reasons(
    traffic: Mapping[Side, TrafficCounts], ignored: Collection[str], false_alarm_rate: float
) -> Iterator[GateResult]:
    reasons = new_finish_reasons(traffic)
    if not reasons or "unknown_finish" in ignored:
        return
    old, new = (
        Rate(sum(traffic[side].unknown_reasons.get(reason, 0) for reason in reasons), traffic[side].answered)
        for side in SIDES
    )
    if rate_evidence(old, new, "above", false_alarm_rate * _SHARE_OF_ALARMS) >= 1:
        names = publishable_finish_reasons(reasons)
        figures = f"{share_text(new)} against {share_text(old)} finished with {names}"
        yield health.rise_gate("unknown_finish", False, figures)


def new_finish_reasons(traffic: Mapping[Side, TrafficCounts]) -> set[str]:
    old, new = (
        {reason: count / traffic[side].answered for reason, count in traffic[side].unknown_reasons.items()}
        for side in SIDES
    )
    return health.new_finish_reasons(old, new)


def earlier_secret_gate(
    earlier: Sequence[GateResult], now: Sequence[GateResult], before: Answers
) -> list[GateResult]:
    """A key that one look found has not gone away because a later sample lacks it."""
    name = health_name("secret")
    if any(gate.name == name for gate in now) or any(answer.shows({"secret"}) for answer in before):
        return []
    found = [gate for gate in earlier if gate.name == name]
    return [found[-1]] if found else []


def _mark_wrong_languages(old: Answers, new: Answers) -> None:
    """With no other answer to the same question, the right language is the question's, or the usual one."""
    usual = health.usual_language(old)
    for answer in (*old, *new):
        expected = answer.language and (language_of(answer.question) or usual)
        if expected and expected != answer.language:
            reason = f"it is in {answer.language}, not {expected}"
            answer.faults.append(HealthFault("language", False, reason))


def _rise_in_rate(
    before: Answers, after: Answers, alpha: float, signal: Signal, only_certain: bool
) -> str | None:
    old, new = (_rate(answers, {signal}, only_certain) for answers in (before, after))
    # A fault that only replaces an equivalent one is not a rise.
    with_equivalents = [_rate(answers, equivalent_signals(signal), False) for answers in (before, after)]
    least = least_rise(signal, only_certain)
    is_large = all((b.share or 0) - (a.share or 0) > least for a, b in ((old, new), with_equivalents))
    if is_large and rate_evidence(old, new, "above", alpha) >= 1:
        return f"{share_text(new)} against {share_text(old)} of the sampled answers"
    return None


def _rate(answers: Answers, signals: set[Signal], only_certain: bool) -> Rate:
    seen = [answer for answer in answers if answer.has_text or answer.output.finish == "filtered"]
    if not any(answer.has_text for answer in seen):
        return Rate(0, 0)
    return Rate(sum(answer.shows(signals, only_certain) for answer in seen), len(seen))
