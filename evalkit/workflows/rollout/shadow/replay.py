"""Without a mesh: a random sample of logged requests, sent to the candidate.

- A request is left out if it offered tools, has tool calls in its history, or was answered with one, unless
  `test_system` is true. A log cannot show that the candidate will act where production did not, so give the
  candidate no real tools.
- The request's other fields go with it: `user`, `metadata`, `max_tokens` and so on, and the record's
  `user_id`, `tenant_id`, `groups` and `roles`. A function, command or service gets them all as `vars`. An
  endpoint gets only those that OpenAI's chat API takes and the sampling fields of compatible servers, such as
  `top_k`, with `user_id` as `user`. Its own `sampling` replaces them, and a null there removes one. Logged
  headers and keys are not sent.
- A request to the Responses API is left out if it depends on a stored response, conversation or prompt.
- Retries, limits and resuming work as offline. The gate `retries` asks for review if retries saved more
  requests than production's error rate explains.
- Latency is measured from where evalkit runs, under the replay's own load.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalkit.records.outputs import SIDES
from evalkit.records.results import GateResult
from evalkit.records.trials import Trial
from evalkit.stats.exact_tests import paired_rise
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, p_value
from evalkit.workflows.rollout.examples import SAMPLE, Example
from evalkit.workflows.rollout.logs import Log, read_exchanges, read_log
from evalkit.workflows.rollout.logs.fields import failure, publishable_error_type
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

# How many requests are looked at, at most, for each one that is wanted.
_MOST_DRAWS = 50
_LARGEST_BATCH = 10_000


@dataclass
class ReplaySample:
    sample: list[Example] = field(default_factory=list)
    with_tools: int = 0
    without_request: int = 0

    @property
    def note(self) -> str:
        note = f"Replayed {counted(len(self.sample), 'logged request')}, drawn at random."
        if self.with_tools:
            note += f" Left out {self.with_tools:,} that can use tools, about which this stage says nothing."
        if self.without_request:
            note += f" Left out {self.without_request:,} whose messages are not in the log."
        return note


def draw(production: Log, parameters: RolloutParameters) -> ReplaySample:
    settings, drawn = parameters.shadow, ReplaySample()
    if parameters.candidate and parameters.candidate.tools and not settings.test_system:
        raise InputError("candidate.tools: offers tools with every request; set shadow.test_system to replay")
    shuffled = np.random.default_rng(parameters.seed).permutation(len(production))
    order = shuffled[: _MOST_DRAWS * settings.sample]
    start, size = 0, min(2 * settings.sample, _LARGEST_BATCH)
    while start < len(order) and len(drawn.sample) < settings.sample:
        rows = order[start : start + size]
        for row, exchange in zip(rows.tolist(), read_exchanges(production, rows), strict=True):
            if len(drawn.sample) == settings.sample:
                break
            if exchange.uses_tools and not settings.test_system:
                drawn.with_tools += 1
            elif not exchange.messages:
                drawn.without_request += 1
            else:
                drawn.sample.append(Example.of({"baseline": exchange}, SAMPLE, [production.hash, row]))
        start, size = start + size, min(4 * size, _LARGEST_BATCH)
    if not drawn.sample:
        raise InputError(
            f"{production.name} has nothing to replay: of {counted(len(order), 'request')} drawn, "
            f"{drawn.without_request:,} lack their messages, and {drawn.with_tools:,} can use tools, "
            "which needs shadow.test_system"
        )
    return drawn


def as_pairs(sample: Sequence[Example]) -> PairedLogs:
    """The replayed requests as two logs, in the order of the sample."""
    answered = [example.outputs for example in sample if "candidate" in example.outputs]
    return PairedLogs.of(*(read_log([outputs[side] for outputs in answered]) for side in SIDES))


def finished(sample: Sequence[Example], trials: Iterable[Trial]) -> GateResult:
    answered = sum("candidate" in example.outputs for example in sample)
    stops = [trial.output.error for trial in trials if trial.stopped_run and trial.output.error]
    if not stops and answered == len(sample):
        return GateResult("replay", "pass", f"all {counted(answered, 'request')} were sent")
    cause = f" on the error {publishable_error_type(failure({'type': stops[0].type}).type)}" if stops else ""
    advice = "trials.jsonl has the message. Fix it, and run again with the same --out to resume"
    return GateResult(
        "replay", "invalid", f"calls stopped{cause}, at {answered:,} of {len(sample):,}; {advice}"
    )


def retries(sample: Sequence[Example], attempts: Iterable[Trial], alpha: float) -> GateResult:
    """Live users get no second try, so retries must not hide a candidate that often fails."""
    failed_once = {
        trial.output.case_id
        for trial in attempts
        if trial.side == "candidate" and not trial.stopped_run and (trial.calls > 1 or trial.output.error)
    }
    before = np.array([bool(example.outputs["baseline"].error) for example in sample])
    after = np.array([example.case.id in failed_once for example in sample])
    recovered = sum(
        example.case.id in failed_once and not example.outputs["candidate"].error
        for example in sample
        if "candidate" in example.outputs
    )
    detail = f"{recovered:,} of {counted(len(sample), 'request')} succeeded only on a retry"
    if recovered and (p := paired_rise(before, after)) <= alpha:
        advice = "If the replay itself overloaded it, lower `concurrency`"
        return GateResult(
            "retries", "review", f"{detail}, more than production fails ({p_value(p)}). {advice}"
        )
    return GateResult("retries", "pass", detail)
