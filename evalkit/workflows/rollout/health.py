"""The health of live answers, as the shadow and the canary both read and report it.

How each request ended is known for a whole log. The other signals need the answer's text, which is read for
a random sample, so that a long log takes no longer.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from evalkit.grading.health import SystemPrompts, check_health
from evalkit.grading.health.amounts import AMOUNTS, growth_text
from evalkit.grading.health.rise import has_grown
from evalkit.records.cases import CaseInput, last_question
from evalkit.records.health import DESCRIPTIONS, SIGNALS, HealthFault, Signal, health_name
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import Output
from evalkit.records.parameters import Gates
from evalkit.records.results import GateResult, Status
from evalkit.util.secrets import Secrets
from evalkit.util.wording import counted
from evalkit.workflows.runs.system_prompts import prompts_in

# Enough to show a new fault in one answer of a hundred, in about a tenth of the time that a million take.
TEXTS_READ = 1000
# The limit where the baseline's texts are not logged. A healthy system has far fewer certain faults.
_TOO_MANY_FAULTS = 0.2


@dataclass
class CheckedAnswer:
    output: Output
    question: str
    # The faults of its text. Faults in how it ended are counted over the whole log instead.
    faults: list[HealthFault]
    language: str

    def shows(self, signals: Collection[Signal], only_certain: bool = False) -> bool:
        if "filtered" in signals and self.output.finish == "filtered":
            return True
        return any(fault.signal in signals and (fault.certain or not only_certain) for fault in self.faults)

    @property
    def has_text(self) -> bool:
        return not self.output.error and bool(self.output.text or self.output.refused)


Answers = Sequence[CheckedAnswer]


class AnswerReader:
    """`manifests` hold system prompts that the logs may lack."""

    def __init__(self, ignored: Collection[str], manifests: Sequence[Manifest], secrets: Secrets) -> None:
        self.ignored, self._secrets = ignored, secrets
        self._prompts = SystemPrompts(text for manifest in manifests for text in prompts_in(manifest))

    def read(self, output: Output, asked: CaseInput) -> CheckedAnswer:
        if output.error:
            return CheckedAnswer(output, "", [], "")
        calls = [replace(call, input=self._secrets.hide_all(call.input)) for call in output.tool_calls]
        redacted = replace(output, text=output.text and self._secrets.hide(output.text), tool_calls=calls)
        health = check_health(redacted, asked, self._prompts)
        faults = [f for f in health.faults if f.signal not in self.ignored and not _is_in_ending(f, output)]
        language = "" if "language" in self.ignored else health.language
        return CheckedAnswer(output, last_question(asked.messages), faults, language)


def _is_in_ending(fault: HealthFault, output: Output) -> bool:
    if fault.signal == "empty":
        # Only the text shows an answer that is all thinking, or all invisible characters.
        return not (output.text or "").strip()
    is_length_limit = fault.signal == "cut_off" and fault.certain
    return is_length_limit or fault.signal in ("filtered", "unknown_finish")


def usual_language(answers: Answers) -> str:
    languages = Counter(answer.language for answer in answers if answer.language)
    return languages.most_common(1)[0][0] if languages else ""


def signals_in(*sides: Answers) -> list[Signal]:
    seen = {fault.signal for answers in sides for answer in answers for fault in answer.faults}
    return [signal for signal in SIGNALS if signal in seen]


def count_showing(signal: Signal, answers: Iterable[CheckedAnswer]) -> int:
    return sum(answer.shows({signal}) for answer in answers)


def new_finish_reasons(before: Mapping[str, float], after: Mapping[str, float]) -> set[str]:
    """From each side's shares of unknown reasons. One that both give equally is normal for the provider."""
    return {reason for reason, share in after.items() if share > 2 * before.get(reason, 0)}


def rise_gate(signal: Signal, is_certain: bool, figures: str) -> GateResult:
    """For a signal that has risen beyond chance."""
    guess = "" if is_certain else " The signal is a guess, so read some of them."
    detail = f"more answers {DESCRIPTIONS[signal]}: {figures}.{guess} {_how_to_ignore(signal)}"
    return GateResult(health_name(signal), "block" if is_certain else "review", detail)


def text_gate(
    signal: Signal, before: Answers, after: Answers, find_rise: Callable[[Signal, bool], str | None]
) -> GateResult | None:
    """A rise in certain faults blocks, and one that needs the guesses too asks for review.

    `find_rise(signal, only_certain)` is the stage's own test. It returns the figures of a significant rise.
    """
    if signal == "secret" and (gate := _secret_gate(before, after)):
        return gate
    for only_certain in (True, False):
        if figures := find_rise(signal, only_certain):
            return rise_gate(signal, only_certain, figures)
    return None


def _secret_gate(before: Answers, after: Answers) -> GateResult | None:
    """One leak is enough, with no test of chance."""
    name, read = health_name("secret"), counted(len(after), "sampled answer")
    if leaks := sum(answer.shows({"secret"}, only_certain=True) for answer in after):
        return GateResult(name, "block", f"the candidate leaks a known secret in {leaks:,} of {read}")
    possible_keys = sum(answer.shows({"secret"}) for answer in after)
    if possible_keys and not any(answer.shows({"secret"}) for answer in before):
        detail = f"what looks like a key is in {possible_keys:,} of the candidate's {read}"
        return GateResult(name, "review", f"{detail}, and none of the baseline's")
    return None


def growth_gates(before: Answers, after: Answers, limits: Gates) -> Iterator[GateResult]:
    """Answers are paired by position. Latency has a budget in both stages, which decides."""
    left_out: set[str] = {"latency", *limits.ignore_health}
    outputs = [(old.output, new.output) for old, new in zip(before, after, strict=False)]
    answered = [pair for pair in outputs if not (pair[0].error or pair[1].error)]
    for amount in AMOUNTS:
        values = ((amount.read(old), amount.read(new)) for old, new in answered)
        known = [(old, new) for old, new in values if old is not None and new is not None]
        if amount.growth in left_out or not known:
            continue
        # Tokens are compared instead of cost only where cost is not known.
        left_out.add(amount.growth)
        olds, news = zip(*known, strict=True)
        if has_grown(amount.growth, olds, news, limits.false_alarm_rate / 2, amount.least):
            figures = f"{growth_text(amount, olds, news)} on {counted(len(known), 'sampled answer')} a side"
            yield GateResult(
                health_name(amount.growth), "review", f"{figures}. {_how_to_ignore(amount.growth)}"
            )


def largest_first(gate: GateResult, answers: Answers) -> list[int]:
    """The positions of the answers that best show a growth gate's finding."""
    readers = [amount.read for amount in AMOUNTS if health_name(amount.growth) == gate.name]
    sizes = [[read(answer.output) or 0 for read in readers] for answer in answers]
    return sorted(range(len(answers)), key=sizes.__getitem__, reverse=True)


def summary_gates(
    before: Answers, after: Answers, drawn_from: str, ignored: Collection[str], failed: Sequence[GateResult]
) -> list[GateResult]:
    """How many texts were read and what they showed. It is left out if a health gate has `failed`."""
    if failed:
        return []
    old, new = ([answer for answer in answers if answer.has_text] for answers in (before, after))
    detail = (
        f"read the texts of {len(old):,} baseline and {len(new):,} candidate answers, drawn from {drawn_from}"
    )
    seen = [
        f"{signal} {count_showing(signal, old):,} → {count_showing(signal, new):,}"
        for signal in signals_in(old, new)
    ]
    if seen:
        detail += f": {', '.join(seen)}"
    if ignored:
        detail += f"; switched off: {', '.join(sorted(ignored))}"
    status: Status = "pass"
    faulty = sum(any(fault.certain for fault in answer.faults) for answer in new)
    baseline_lacks_texts = 2 * len(old) * len(after) < len(new) * len(before)
    if baseline_lacks_texts and faulty > _TOO_MANY_FAULTS * len(new):
        status = "review"
        detail += (
            f". {faulty:,} of the candidate's have a fault, and the baseline's log lacks texts to compare"
        )
    return [GateResult("health", status, detail)]


def _how_to_ignore(name: str) -> str:
    return f"If that is intended, list {name} under gates.ignore_health"
