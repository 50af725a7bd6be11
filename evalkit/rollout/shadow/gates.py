"""All the gates on a set of pairs."""

from collections.abc import Iterator

from evalkit.rollout.logs import Log
from evalkit.rollout.settings import RolloutParameters
from evalkit.rollout.shadow import coverage, failures
from evalkit.rollout.shadow.error_types import new_error_types
from evalkit.rollout.shadow.finding import Finding
from evalkit.rollout.shadow.latency import latency
from evalkit.rollout.shadow.pairing import Paired


def false_alarm_share(parameters: RolloutParameters) -> float:
    """Of each test but that of new error types, which can seldom use all of its share."""
    return parameters.gates.false_alarm_rate / 2


def on_mirror(pairs: Paired, whole_production: Log, parameters: RolloutParameters) -> Iterator[Finding]:
    yield from on_pairs(pairs, whole_production, parameters)
    if len(pairs):
        yield Finding(coverage.nothing_hidden(pairs, parameters.shadow, false_alarm_share(parameters)))


def on_pairs(pairs: Paired, whole_production: Log, parameters: RolloutParameters) -> Iterator[Finding]:
    """`whole_production` has the requests beyond the pairs too, whose types of error are known ones."""
    settings, alpha = parameters.shadow, false_alarm_share(parameters)
    yield Finding(
        coverage.enough_pairs(pairs, settings), metrics={"pass_rate": failures.whole_answers(pairs)}
    )
    if not len(pairs):
        return
    yield new_error_types(whole_production, pairs.shadow, settings.known_errors, 2 * alpha)
    yield failures.errors(pairs, alpha)
    if "cut_off" not in settings.ignore:
        yield failures.cut_off(pairs, alpha)
    if "blank" not in settings.ignore:
        yield failures.blank(pairs, alpha)
    if "latency" not in settings.ignore:
        yield latency(pairs, parameters.gates)
