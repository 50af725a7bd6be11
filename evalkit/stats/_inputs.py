"""Turns array-likes into checked arrays. Nothing is dropped: bad input is a ValueError."""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Labels = Iterable[Hashable]


class PairedArrays(NamedTuple):
    baseline: Floats
    candidate: Floats
    differences: Floats
    groups: Indices | None


def as_values(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers: {error}") from error
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}")
    if not array.size:
        raise ValueError(f"{name} is empty")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity at position {np.isfinite(array).argmin()}")
    return array


def as_shares(values: ArrayLike, name: str) -> Floats:
    array = as_values(values, name)
    if not are_shares(array):
        raise ValueError(f"{name} must lie between 0 and 1")
    return array


def as_pairs(baseline: ArrayLike, candidate: ArrayLike, groups: Labels | None) -> PairedArrays:
    before, after = as_values(baseline, "baseline"), as_values(candidate, "candidate")
    require_same_length(baseline=len(before), candidate=len(after))
    differences = after - before
    # Trials averaged in another order differ in the last digit, which must not count as a move.
    differences[np.abs(differences) <= 1e-14 * np.abs(before)] = 0.0
    return PairedArrays(
        before, after, differences, None if groups is None else _number_groups(groups, len(before))
    )


def _number_groups(groups: Labels, cases: int) -> Indices | None:
    numbers: dict[Hashable, int] = {}
    codes = [numbers.setdefault(label, len(numbers)) for label in groups]
    require_same_length(baseline=cases, groups=len(codes))
    if any(label is None or (isinstance(label, float) and math.isnan(label)) for label in numbers):
        raise ValueError("groups holds None or NaN: give a case that stands alone a label of its own")
    return None if len(numbers) == cases else np.array(codes, dtype=np.intp)


def group_totals(values: Floats, groups: Indices | None) -> Floats:
    """One total for each independent unit: a group, or a case where there are no groups."""
    return values if groups is None else np.bincount(groups, values).astype(np.float64)


def are_shares(*arrays: Floats) -> bool:
    return all(array.min() >= 0 and array.max() <= 1 for array in arrays)


def are_pass_fail(*arrays: Floats) -> bool:
    return all(((array == 0) | (array == 1)).all() for array in arrays)


def require_same_length(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"lengths differ: {listed}")


def require_probability(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < 1:
            raise ValueError(f"{name} must be above 0 and below 1, not {value}")


def require_count(**values: int) -> None:
    for name, value in values.items():
        if not value >= 1 or value % 1:
            raise ValueError(f"{name} must be a whole number from 1 up, not {value}")
