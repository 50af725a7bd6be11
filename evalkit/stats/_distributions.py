"""The few distribution functions that the statistics need.

They are written out because `evalkit gate` calls every one of them, and importing `scipy.special` takes about
0.1 s on top of numpy (`python -X importtime -c "import numpy, scipy.special"`).
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import Floats, require_probability

normal_quantile = NormalDist().inv_cdf


def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


def log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def log_binomial_tail(successes: int, trials: int, rate: float) -> float:
    """The log of the chance of at least this many successes."""
    if successes <= 0:
        return 0.0
    if successes <= trials * rate:
        # Below the mean the terms grow and could overflow, so the other tail is summed.
        return math.log1p(-math.exp(log_binomial_tail(trials - successes + 1, trials, 1 - rate)))
    first = (
        log_choose(trials, successes) + successes * math.log(rate) + (trials - successes) * math.log1p(-rate)
    )
    more = np.arange(successes, trials)
    ratios = (trials - more) / (more + 1) * (rate / (1 - rate))
    return first + math.log1p(ratios.cumprod().sum())


def binomial_pmf(trials: ArrayLike, rate: ArrayLike, most: int) -> Floats:
    """The chances of 0 to `most` successes, along a new last axis."""
    total = np.asarray(trials, dtype=np.float64)[..., None]
    chance = np.clip(np.asarray(rate, dtype=np.float64), 1e-300, 1 - 1e-16)[..., None]
    successes = np.arange(most + 1)
    ratios = np.maximum(total - successes + 1, 1) / np.maximum(successes, 1)
    ratios[..., 0] = 1
    logs = np.log(ratios).cumsum(axis=-1) + successes * np.log(chance)
    return np.exp(np.where(successes <= total, logs + (total - successes) * np.log1p(-chance), -np.inf))


@lru_cache(maxsize=4096)
def t_quantile(probability: float, degrees_of_freedom: float) -> float:
    """Find a quantile of Student's t distribution.

    Args:
        probability: Above 0 and below 1.
        degrees_of_freedom: Above 0. It may have a fraction.

    Returns:
        The value below which t falls with that probability.

    Example:
        >>> from evalkit import stats
        >>> round(stats.t_quantile(0.975, 10), 3)
        2.228
    """
    require_probability(probability=probability)
    if not degrees_of_freedom > 0:
        raise ValueError(f"degrees_of_freedom must be positive, not {degrees_of_freedom}")
    tail, df = min(probability, 1 - probability), float(degrees_of_freedom)
    z = -normal_quantile(tail)
    t = _t_series(z, df) if df > 1 + z * z else z
    if z and df < 20 * (1 + z * z):
        t = _refine_t(t, tail, df)
    return math.copysign(t, probability - 0.5)


def _t_series(z: float, df: float) -> float:
    """Fisher's expansion of the t quantile about the normal one, in powers of 1 / df."""
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term * df**-order for order, term in enumerate(terms, 1))


def _refine_t(t: float, tail: float, df: float) -> float:
    """Newton's method. The tail is convex, so the steps close in from below."""
    log_peak = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2
    for _ in range(1000):
        density = math.exp(log_peak - (df + 1) / 2 * math.log1p(t * t / df))
        step = (_beta_cdf(df / (df + t * t), df / 2, 0.5) / 2 - tail) / density
        t += step
        if abs(step) < 1e-7 * (1 + t):
            break
    return t


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction."""
    if x <= 0:
        return 0.0
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_fraction(1 - x, b, a) if x < 1 else 1.0
    return _beta_fraction(x, a, b)


def _beta_fraction(x: float, a: float, b: float) -> float:
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction, change, m = lower, 0.0, 0
    while abs(change - 1) > 1e-14:
        m += 1
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            change = upper * lower
            fraction *= change
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) * fraction / a
