"""How far two raters agree: the share of equal choices, and Cohen's kappa."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._distributions import normal_quantile
from ._inputs import Floats

_DRAWS = 4000
# Imagined cases, spread over the table, so that an empty cell does not count as impossible.
_PRIOR_CASES = 1.5


class Estimate(NamedTuple):
    """A value with its 95% interval.

    Attributes:
        value: The estimate.
        low: The interval's lower end.
        high: The interval's upper end.

    Example:
        >>> from evalkit import stats
        >>> stats.share_interval(8, 10).value
        0.8
    """

    value: float
    low: float
    high: float


class Agreement(NamedTuple):
    """How well two raters agree, as `agreement` returns it.

    Attributes:
        cases: How many cases both rated.
        agreed: On how many they made the same choice.
        share: `agreed / cases`.
        kappa: Cohen's kappa. None if both raters always made the same single choice,
            which leaves it undefined.

    Example:
        >>> from evalkit import stats
        >>> stats.agreement([[8, 1], [1, 10]]).agreed
        18.0
    """

    cases: float
    agreed: float
    share: Estimate
    kappa: Estimate | None


def agreement(table: ArrayLike, seed: int = 0) -> Agreement:
    """Measure how well two raters agree.

    Args:
        table: `table[i][j]` counts the cases where one rater chose i and the other j. Fractions are allowed.
        seed: Seeds the resampling.

    Returns:
        The share of equal choices and Cohen's kappa, each with a 95% interval.

    Example:
        >>> from evalkit import stats
        >>> round(stats.agreement([[8, 2], [2, 8]]).kappa.value, 2)
        0.6
    """
    counts = np.asarray(table, dtype=np.float64)
    if counts.ndim != 2 or counts.shape[0] != counts.shape[1]:
        raise ValueError(f"table must be square, but has shape {counts.shape}")
    if not (np.isfinite(counts).all() and counts.min() >= 0 and counts.any()):
        raise ValueError("table must hold counts from 0 up, and at least one case")
    cases, agreed = float(counts.sum()), float(counts.trace())
    defined = counts.diagonal().max() < cases
    return Agreement(
        cases, agreed, share_interval(agreed, cases), _kappa_estimate(counts, seed) if defined else None
    )


def share_interval(hits: float, cases: float) -> Estimate:
    """Estimate a share, with Wilson's 95% interval.

    Args:
        hits: How many cases have the property.
        cases: How many cases there are, above 0.

    Returns:
        `hits / cases` and its interval.

    Example:
        >>> from evalkit import stats
        >>> [round(value, 2) for value in stats.share_interval(8, 10)]
        [0.8, 0.49, 0.94]
    """
    z, share = normal_quantile(0.975), min(hits / cases, 1.0)
    middle = (hits + z * z / 2) / (cases + z * z)
    half_width = z * math.sqrt(hits * (1 - share) + z * z / 4) / (cases + z * z)
    return Estimate(
        share, max(min(middle - half_width, share), 0.0), min(max(middle + half_width, share), 1.0)
    )


def _kappa_estimate(counts: Floats, seed: int) -> Estimate:
    """A Bayesian bootstrap. The usual formula is too narrow on few cases, and has no width at kappa 1."""
    drawn = np.random.default_rng(seed).dirichlet(counts.ravel() + _PRIOR_CASES / counts.size, _DRAWS)
    low, high = np.quantile(_kappa(drawn.reshape(-1, *counts.shape)), [0.025, 0.975])
    value = float(_kappa(counts / counts.sum()))
    return Estimate(value, min(float(low), value), max(float(high), value))


def _kappa(shares: Floats) -> Floats:
    by_chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    kappa: Floats = (shares.trace(axis1=-2, axis2=-1) - by_chance) / np.maximum(1 - by_chance, 1e-12)
    return kappa
