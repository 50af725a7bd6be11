"""All the gates on a set of pairs."""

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
