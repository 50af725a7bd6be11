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
    """One subset of the cases: a row of `slice_table`.

    Attributes:
        name: The subset's key in `slices`.
        cases: How many cases it has.
        baseline: The baseline's mean on them.
        candidate: The candidate's mean on them.
        delta: Candidate minus baseline.
        low: The lower end of the interval for `delta`.
        high: Its upper end.
        p: The two-sided p-value.
        q: `p` adjusted for the number of slices.
        moved: Whether `q` is at most `fdr`.

    Example:
        >>> from evalkit import stats
        >>> stats.slice_table([1, 1, 1], [0, 1, 1], {"refunds": [0, 1]})[0].delta
        -0.5
    """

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
    """Compare the two sides on many subsets of the cases, with false discoveries controlled.

    Args:
        baseline: One value for each case.
        candidate: One value for each case, in the same order.
        slices: For each name, the positions of its cases, or a mask over all cases. Slices may overlap.
        groups: A label for each case. Cases with the same label count as one unit of evidence.
        bounds: The lowest and highest possible values, as for `paired_interval`.
        fdr: The false discovery rate at which a slice counts as `moved`.
        level: The confidence level of the intervals.
        resamples: How many bootstrap resamples to draw, at least 100.
        seed: Seeds the resampling.

    Returns:
        A row for each slice, in the order given.

    Example:
        >>> from evalkit import stats
        >>> slices = {"refunds": range(10), "orders": range(10, 20)}
        >>> [row.name for row in stats.slice_table([1] * 20, [0] * 10 + [1] * 10, slices) if row.moved]
        ['refunds']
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
