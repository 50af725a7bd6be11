"""The paired comparison on many subsets of the cases, with false discoveries controlled."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import Indices, Labels, as_pairs, group_totals, require_probability
from ._interval import bootstrap_interval, resampling_weights, scale_of
from ._significance import benjamini_hochberg, sign_flip_p

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Slice(Generic[Name]):
    """One subset's means and interval. `p` is two-sided, and `q` is `p` adjusted for the whole table."""

    name: Name
    cases: int
    baseline: float
    candidate: float
    delta: float
    low: float
    high: float
    p: float
    q: float
    moved: bool


def slice_table(
    baseline: ArrayLike,
    candidate: ArrayLike,
    slices: Mapping[Name, ArrayLike],
    *,
    groups: Labels | None = None,
    bounds: tuple[float, float] | None = None,
    fdr: float = 0.05,
    level: float = 0.95,
    resamples: int = 2000,
    seed: int = 0,
) -> list[Slice[Name]]:
    """A row for each slice, in the order given. A slice is its cases' positions, or a mask; they may overlap.

    A slice has `moved` when its Benjamini-Hochberg q-value is at most `fdr`.
    """
    require_probability(fdr=fdr, level=level)
    pairs = as_pairs(baseline, candidate, groups)
    scale, weights = scale_of(pairs, bounds), resampling_weights(resamples, seed)
    rows, p_values = [], []
    for name, members in slices.items():
        index = _positions(name, members, len(pairs.baseline))
        differences, cases = pairs.differences[index], len(index)
        labels = None if pairs.groups is None else np.unique(pairs.groups[index], return_inverse=True)[1]
        interval = bootstrap_interval(differences, labels, scale, level, weights)
        means = float(pairs.baseline[index].sum()) / cases, float(pairs.candidate[index].sum()) / cases
        rows.append((name, cases, *means, interval.delta, interval.low, interval.high))
        moves = group_totals(differences, labels)
        p_values.append(min(1.0, 2 * sign_flip_p(-moves if interval.delta > 0 else moves)))
    q_values = benjamini_hochberg(p_values).tolist() if rows else []
    return [Slice(*row, p, q, q <= fdr) for row, p, q in zip(rows, p_values, q_values, strict=True)]


def _positions(name: Hashable, members: ArrayLike, cases: int) -> Indices:
    index = np.asarray(members)
    if index.dtype == bool and index.shape == (cases,):
        index = np.flatnonzero(index)
    if not index.size:
        raise ValueError(f"slice {name!r} is empty")
    if index.ndim != 1 or index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= cases:
        raise ValueError(f"slice {name!r} must be positions from 0 to {cases - 1}, or a mask of all cases")
    return index
