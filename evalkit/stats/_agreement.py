"""How far two raters agree: the share of like choices, and Cohen's kappa."""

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
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Agreement(NamedTuple):
    cases: float
    agreed: float
    share: Estimate
    # None where both raters made one and the same choice throughout, which leaves kappa undefined.
    kappa: Estimate | None


def agreement(table: ArrayLike, seed: int = 0) -> Agreement:
    """`table[i][j]` counts the cases on which one rater chose i and the other j. Counts may be fractions."""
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
    """Wilson's."""
    z, share = normal_quantile(0.975), min(hits / cases, 1.0)
    middle = (hits + z * z / 2) / (cases + z * z)
    reach = z * math.sqrt(hits * (1 - share) + z * z / 4) / (cases + z * z)
    return Estimate(share, max(min(middle - reach, share), 0.0), min(max(middle + reach, share), 1.0))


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
