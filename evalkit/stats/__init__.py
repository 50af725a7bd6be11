"""Pure, seeded statistics on arrays. They need only numpy, so that a gate starts quickly."""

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
