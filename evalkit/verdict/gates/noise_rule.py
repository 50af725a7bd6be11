"""The one rule by which latency, cost and scores allow for noise. docs/gates.md explains it."""

from typing import NamedTuple

from evalkit.records.results import Status

# A figure that equals its limit must not exceed it by rounding.
ROUNDING = 1e-9


class Worsening(NamedTuple):
    """How much worse the candidate is. Both figures are below zero if it is better."""

    measured: float
    # The favourable end of the one-sided confidence interval. It is -inf if the data are too few for one.
    at_least: float


def weigh(change: Worsening, allowed: float, large: float) -> Status:
    """`allowed` is the budget or margin, and `large` a change too harmful to put down to chance."""
    allowed += ROUNDING * abs(allowed)
    if change.measured <= allowed:
        return "pass"
    if change.at_least > allowed:
        return "block"
    # Over the limit, by less than the noise. An unchanged system often measures so, and must pass.
    may_be_unchanged = change.at_least <= 0 <= allowed
    return "pass" if may_be_unchanged and change.measured < large else "review"
