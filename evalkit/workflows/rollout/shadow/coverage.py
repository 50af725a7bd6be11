"""Gates on how much of the traffic is paired.

A request that crashes the shadow leaves no line, and looks like one that was not mirrored. That is why a
partial mirror passes only when `mirror_percent` states it.
"""

import math

import numpy as np

from evalkit.records.results import GateResult
from evalkit.stats.exact_tests import unpaired_rise
from evalkit.util.wording import counted
from evalkit.workflows.rollout.settings import ShadowSettings
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

# Standard errors by which a partial mirror's count may differ by chance: one-sided, at 1%.
_Z = 2.33
_SLOWEST = 0.05


def enough_pairs(pairs: PairedLogs, settings: ShadowSettings) -> GateResult:
    if not len(pairs):
        sizes = f"production's has {len(pairs.production):,} requests, and the shadow's {len(pairs.shadow):,}"
        return GateResult("pairs", "invalid", f"no request id is in both logs: {sizes}")
    if pairs.production.failed[pairs.in_production].all():
        return GateResult(
            "pairs", "invalid", "production failed every paired request, so there is no baseline"
        )
    answered = int((~pairs.production.failed[pairs.in_production]).sum())
    detail = f"{counted(len(pairs), 'pair')}, of which production answered {answered:,}"
    if len(pairs) < settings.min_pairs or 2 * answered < settings.min_pairs:
        return GateResult(
            "pairs", "review", f"{detail}: too few, as shadow.min_pairs is {settings.min_pairs:,}"
        )
    return GateResult("pairs", "pass", detail)


def dropped_requests(pairs: PairedLogs, settings: ShadowSettings, alpha: float) -> GateResult:
    """A request that crashes or hangs the shadow leaves no line, so missing requests may be failures."""
    share, total = settings.mirror_percent / 100, len(pairs.production)
    expected, noise = total * share, _Z * math.sqrt(total * share * (1 - share))
    missing, allowed = expected - len(pairs), settings.max_dropped * expected + noise + 1e-9
    counts = (
        f"unpaired: {pairs.unmirrored:,} of production's {counted(total, 'request')} "
        f"and {int(pairs.strays.sum()):,} of the shadow's {len(pairs.shadow):,}"
    )
    mirror = f"a mirror of {settings.mirror_percent:g}%"
    if missing > allowed:
        problem = (
            f"The shadow lacks {missing / expected:.1%} of what {mirror} sends, and may have failed there. "
            "If less was mirrored, set shadow.mirror_percent, or shadow.since and shadow.until"
        )
    elif -missing > allowed:
        problem = (
            f"The shadow has more than {mirror} sends, which could hide losses; correct shadow.mirror_percent"
        )
    else:
        problem = _loses_slow_requests(pairs, settings.max_dropped, alpha)
    if not problem:
        return GateResult("dropped", "pass", f"{counts}, which fits {mirror}")
    return GateResult("dropped", "review", f"{counts}. {problem}")


def _loses_slow_requests(pairs: PairedLogs, most: float, alpha: float) -> str:
    """A mirror picks at random. A shadow that times out loses the hard requests first."""
    times = pairs.production.latency_ms
    if not pairs.unmirrored or np.isnan(times).all():
        return ""
    slow = times > np.nanquantile(times, 1 - _SLOWEST)
    size, kept = int(slow.sum()), int(slow[pairs.in_production].sum())
    rest_size, rest_kept = len(times) - size, len(pairs) - kept
    if not size or kept / size >= (1 - most) * rest_kept / rest_size:
        return ""
    # Each test is sensitive only where what it counts is rare, so both are tried.
    too_few = unpaired_rise(kept, size, rest_kept, rest_size)
    too_many_lost = unpaired_rise(rest_size - rest_kept, rest_size, size - kept, size)
    if min(too_few, too_many_lost) > alpha:
        return ""
    return (
        f"The shadow has {kept / size:.1%} of production's slowest requests and {rest_kept / rest_size:.1%} "
        "of the others, so it may be timing out on hard ones"
    )
