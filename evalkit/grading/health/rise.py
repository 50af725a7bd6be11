"""Tests whether faults or amounts rose by more than chance, and more than healthy systems differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evalkit import stats
from evalkit.records.health import Growth, Signal

# Healthy models differ by a point or two in how often they decline a mixed bag of questions, and by less
# in how often their style triggers a heuristic. A smaller rise than this, as a share of all answers, passes.
_LEAST_REFUSAL_RISE, _LEAST_GUESSED_RISE = 0.03, 0.01
# A large rise in a small suite: at least so many cases, which are at least this share of it.
_LARGE_RISES = ((0, 1 / 2), (2, 1 / 3), (3, 1 / 4))
# "Several-fold", and the rise for each answer below which nobody would notice: 50 ms, or about 20 words.
SEVERAL_FOLD = 3
_LEAST_GROWTH: dict[Growth, float] = {"latency": 50.0, "cost": 0.0, "length": 100.0}
LEAST_TOKEN_GROWTH = 50.0


class Rise(NamedTuple):
    # The chance of a rise this large if the sides were alike.
    p: float
    # Too few cases or groups for a test to prove it, and yet much of the suite.
    is_large: bool


def least_rise(signal: Signal, certain: bool) -> float:
    """The share of all answers by which a signal must rise to count."""
    if signal == "refusal":
        return _LEAST_REFUSAL_RISE
    return 0.0 if certain else _LEAST_GUESSED_RISE


def weigh_rise(changes: Sequence[float], cases: int, groups: Sequence[str] | None = None) -> Rise:
    """`changes` has, for some of the `cases`, how much worse (up to 1) or better (down to -1) each became."""
    worse, better = sum(c for c in changes if c > 0), -sum(c for c in changes if c < 0)
    if worse <= better:
        return Rise(1.0, False)
    p = stats.paired_test(changes, np.zeros(len(changes)), groups=groups)
    net = worse - better
    is_large = 4 * better <= worse and any(net >= max(least, share * cases) for least, share in _LARGE_RISES)
    return Rise(p, is_large)


def has_grown(
    growth: Growth, before: ArrayLike, after: ArrayLike, alpha: float, least: float | None = None
) -> bool:
    """Whether paired amounts rose several-fold, and not because of one slow call or one long answer."""
    old, new = np.asarray(before, float), np.asarray(after, float)
    least = _LEAST_GROWTH[growth] if least is None else least
    if not len(old) or new.mean() < SEVERAL_FOLD * old.mean() or new.mean() - old.mean() <= least:
        return False
    # A first call is often slow, so latency needs a few cases. A longer or costlier answer is no accident.
    all_grew = bool(np.all(new > 2 * old)) and (growth != "latency" or len(old) >= 3)
    return all_grew or stats.paired_test(new, old) <= alpha
