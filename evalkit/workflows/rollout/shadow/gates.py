"""All the gates on a set of pairs.

Gate:
    errors: Blocks when errors rise beyond noise, among the pairs or with the shadow's unpaired errors added.
    new_error_types: Blocks when a type that production's log lacks is too frequent for chance: about 6 times,
        in logs of equal size. It gives `review` if such a type occurs twice and production has no rare types,
        or if there are far more new types than lost ones.
    cut_off: Blocks when more answers end at the length limit. Missing finish reasons give `review`.
    blank: Blocks when more answers are empty or filtered. More answers logged without their text give
        `review`.
    health:NAME: Blocks when more answers have that fault, or one holds a known secret. A guess, and answers
        that are three times as long or as expensive, give `review`.
    latency: Applies the offline budget and its rule for noise. Without a budget, it allows 25% over
        production. Missing latencies give `review`.
    dropped: Gives `review` if the shadow lacks more than `max_dropped` of what was mirrored, or lacks the
        slowest requests.
    lost_grades: Gives `review` if, in the sample, the shadow lacks `scores` or `pass` more often than
        production.
    pairs: Gives `review` with fewer than `min_pairs`, and `invalid` with none.
    logs: Gives `review` if over 0.1% of a log's lines are unreadable, and `invalid` over 5%.
    graded: Gives `invalid` if too much of the sample could not be graded, and `review` if none was.
    replay: Passes only if every request of a replay was sent.
    marked_regressions: Blocks if a person marks one of the examples as a `regression`.
    traffic: Gives `invalid` if the folder holds no measurements.

Rises are decided by an exact paired test, at half of `false_alarm_rate` each; the health signals share a
quarter. The test takes requests to be independent, so one outage of the shadow blocks. Cost budgets are
refused. A gate can be waived, but accepting single cases does not waive it, since they are only examples.
"""

from collections.abc import Iterator

from evalkit.workflows.rollout.logs import Log
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.rollout.shadow import coverage, failures
from evalkit.workflows.rollout.shadow.error_types import new_error_types
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult
from evalkit.workflows.rollout.shadow.latency import latency
from evalkit.workflows.rollout.shadow.pairing import PairedLogs


def false_alarm_share(parameters: RolloutParameters) -> float:
    """The level of each test. That of new error types gets twice this, as it can seldom use it all."""
    return parameters.gates.false_alarm_rate / 2


def on_mirror(
    pairs: PairedLogs, production: Log, parameters: RolloutParameters
) -> Iterator[ShadowGateResult]:
    yield from on_pairs(pairs, production, parameters)
    if len(pairs):
        alpha = false_alarm_share(parameters)
        yield ShadowGateResult(coverage.dropped_requests(pairs, parameters.shadow, alpha))


def on_pairs(pairs: PairedLogs, production: Log, parameters: RolloutParameters) -> Iterator[ShadowGateResult]:
    """`production` is the whole log: a type of error outside the pairs is not new either."""
    settings, alpha = parameters.shadow, false_alarm_share(parameters)
    pass_rate = failures.whole_answers(pairs)
    yield ShadowGateResult(coverage.enough_pairs(pairs, settings), metrics={"pass_rate": pass_rate})
    if not len(pairs):
        return
    yield new_error_types(production, pairs.shadow, settings.known_errors, 2 * alpha)
    yield failures.errors(pairs, alpha)
    ignored = ignored_signals(parameters)
    if "cut_off" not in ignored:
        yield failures.cut_off(pairs, alpha)
    if not {"empty", "filtered"} <= ignored:
        yield failures.blank(pairs, ignored, alpha)
    limits = parameters.gates
    has_budget = limits.max_latency_increase is not None or limits.max_latency_p95_ms is not None
    if "latency" not in settings.ignore and (has_budget or "latency" not in ignored):
        yield latency(pairs, limits)


def ignored_signals(parameters: RolloutParameters) -> set[str]:
    """`shadow.ignore` names gates, and `gates.ignore_health` signals."""
    ignored: set[str] = {*parameters.gates.ignore_health, *parameters.shadow.ignore}
    if "blank" in ignored:
        return (ignored - {"blank"}) | {"empty", "filtered"}
    return ignored
