"""The one rule by which latency, cost and scores allow for noise.

For example, with a budget of +20%, a median latency that measures +30% blocks if it is surely over +20%. It
gives `review` if it is surely slower but perhaps within the budget, and passes if an unchanged system could
have measured the same.

The rule takes the measured change, and the favourable end of its one-sided confidence interval at
`false_alarm_rate`. Shadow runs use it too.

| Measured change | Favourable end | Result |
|---|---|---|
| within the budget or margin | | `pass` |
| over it | over it too | `block` |
| over it | worse than no change | `review` |
| over it, and large | no change, or better | `review` |
| over it, but not large | no change, or better | `pass`, and the gate says so |

| Figure | Interval | Large |
|---|---|---|
| median latency | ranks of the paired timings | +50%; any excess with under 10 timings |
| 95th percentile | the same | twice the baseline's 99th percentile |
| mean cost | Student's t on the paired ratio | +50%; any excess with under 10 cases |
| a score's mean | run-to-run noise, or a paired test | a fifth of the scale |
"""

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
