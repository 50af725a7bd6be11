"""Pure, seeded statistics on arrays. They need only numpy, so that a gate starts quickly.

Give one value for each case, so average a case's trials first. Empty input, NaN and unequal lengths raise
`ValueError`. Cases that share a label in `groups` count as one unit of evidence.

`run_noise` asks whether the mean would move if the same cases ran again. `paired_interval`, `paired_test` and
`slice_table` ask whether the difference would hold on other cases like these. A deterministic system has no
run-to-run noise, yet its difference on 50 cases says little about the next 50.

Neither an interval nor a test is derived from the other, so near the threshold they can disagree. On small
suites of steady scores the interval is much the more cautious.
"""

from ._agreement import Agreement, Estimate, agreement, share_interval
from ._distributions import t_quantile
from ._drift import rank_shift
from ._interval import Interval, paired_interval
from ._noise import Noise, run_noise
from ._pass_k import pass_at_k, pass_power_k
from ._power import detectable_drop, power, smallest_drop
from ._sequential import Rate, rate_difference, rate_evidence
from ._significance import benjamini_hochberg, paired_test
from ._slices import Slice, slice_table
from .exact_tests import count_test

__all__ = [
    "Agreement",
    "Estimate",
    "Interval",
    "Noise",
    "Rate",
    "Slice",
    "agreement",
    "benjamini_hochberg",
    "count_test",
    "detectable_drop",
    "paired_interval",
    "paired_test",
    "pass_at_k",
    "pass_power_k",
    "power",
    "rank_shift",
    "rate_difference",
    "rate_evidence",
    "run_noise",
    "share_interval",
    "slice_table",
    "smallest_drop",
    "t_quantile",
]
