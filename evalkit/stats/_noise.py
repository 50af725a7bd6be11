"""How far the mean moves when the same cases are run again: a bootstrap over each case's own trials.

`run_noise` resamples each case's own trials (a Poisson bootstrap, with residuals scaled by √(m / (m − 1)) for
m trials). Each resample also draws how noisy the system really is, so a variance that rests on few trials
gives a wider band. `band` is the drop that an unchanged system exceeds with chance `alpha`; `detectable` is
the true drop that exceeds it 80% of the time.

Noise that the trials never showed is not in the band. With ten cases and two trials, a system that is rarely
flaky often looks deterministic and gets a band of 0. A smaller `alpha` does not remove those false alarms,
but more trials do.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._distributions import normal_quantile
from ._inputs import (
    Floats,
    Indices,
    are_pass_fail,
    are_shares,
    as_values,
    require_count,
    require_probability,
    require_same_length,
)

DETECTION_POWER = 0.8


class Noise(NamedTuple):
    """How much the mean differs between two runs of an unchanged system.

    Attributes:
        band: The drop that noise alone exceeds with a chance of `alpha`.
        sd: The standard deviation of the difference.
        detectable: The true drop that exceeds the band 80% of the time.

    Example:
        >>> from evalkit import stats
        >>> stats.run_noise([[1, 1], [0, 0]])
        Noise(band=0.0, sd=0.0, detectable=0.0)
    """

    band: float
    sd: float
    detectable: float


class _Trials(NamedTuple):
    """One side's trials. The last two arrays have an entry for each trial of a repeated case."""

    values: Floats
    counts: Indices
    residuals: Floats
    siblings: Indices  # how many trials that trial's case has


class _Draws(NamedTuple):
    """A resampled run: how far one draw of each trial moves the drop, and how often it is drawn."""

    steps: Floats
    rates: Floats

    def variances(self) -> Floats:
        return np.asarray((self.rates * self.steps**2).sum(axis=0))


def run_noise(
    baseline_trials: Iterable[ArrayLike],
    candidate_trials: Iterable[ArrayLike] | None = None,
    *,
    repeats: tuple[int, int] | None = None,
    alpha: float = 0.05,
    seed: int = 0,
) -> Noise:
    """Estimate how far the mean moves when the same cases are run again.

    A case with one trial is assumed to be as noisy as the rest, and a side with no repeated case as noisy as
    the other side.

    Args:
        baseline_trials: For each case, the values of its trials.
        candidate_trials: The same for the candidate. By default it is assumed to be like the baseline.
        repeats: How many trials of a case a run averages, as (baseline, candidate). By default, all given.
        alpha: The chance that noise alone exceeds the band.
        seed: Seeds the resampling.

    Returns:
        The noise. It is 0 when no case's trials differ, which can happen by luck with few trials.

    Example:
        >>> from evalkit import stats
        >>> round(stats.run_noise([[1, 1, 0], [1, 1, 1], [0, 1, 0]], repeats=(1, 1)).sd, 2)
        0.38
    """
    require_probability(alpha=alpha)
    if repeats is not None:
        require_count(baseline_repeats=repeats[0], candidate_repeats=repeats[1])
    baseline = _read(baseline_trials, "baseline_trials")
    candidate = baseline if candidate_trials is None else _read(candidate_trials, "candidate_trials")
    require_same_length(baseline_trials=len(baseline.counts), candidate_trials=len(candidate.counts))
    if not baseline.residuals.size and not candidate.residuals.size:
        raise ValueError("run-to-run noise needs a case with at least two trials")
    first = baseline if baseline.residuals.size else candidate
    second = candidate if candidate.residuals.size else baseline
    before = _resampled_run(baseline, first, repeats[0] if repeats else None, sign=1)
    after = _resampled_run(candidate, second, repeats[1] if repeats else None, sign=-1)
    if first is second:
        variances, siblings = before.variances() + after.variances(), first.siblings
    else:
        variances = np.concatenate((before.variances(), after.variances()))
        siblings = np.concatenate((first.siblings, second.siblings))
    sd = math.sqrt(variances.sum())
    if not sd:
        return Noise(0.0, 0.0, 0.0)
    # Satterthwaite's approximation.
    degrees_of_freedom = 1 / float(np.sum((variances / sd**2) ** 2 * siblings / (siblings - 1)))
    pass_fail = are_pass_fail(baseline.values, candidate.values)
    band = max(0.0, _bootstrap_band([before, after], max(degrees_of_freedom, 1.0), pass_fail, alpha, seed))
    if are_shares(baseline.values, candidate.values):
        band = min(band, 1.0)
    return Noise(band, sd, band + normal_quantile(DETECTION_POWER) * sd)


def _read(trials: Iterable[ArrayLike], name: str) -> _Trials:
    cases = [np.asarray(case) for case in trials]
    for position, case in enumerate(cases):
        if case.ndim != 1 or not case.size:
            raise ValueError(f"{name} needs a sequence of trials for each case, but case {position} has none")
    values = as_values(np.concatenate(cases) if cases else [], name)
    counts = np.array([len(case) for case in cases], dtype=np.intp)
    starts = counts.cumsum() - counts
    # Measured from the first trial, so that equal trials give exactly zero.
    offsets = values - values[starts].repeat(counts)
    residuals = offsets - (np.add.reduceat(offsets, starts) / counts).repeat(counts)
    siblings = counts.repeat(counts)
    residuals, siblings = residuals[siblings > 1], siblings[siblings > 1]
    # Trials lie closer to their own mean than to the true one.
    return _Trials(values, counts, residuals * np.sqrt(siblings / (siblings - 1)), siblings)


def _resampled_run(side: _Trials, source: _Trials, repeats: int | None, sign: int) -> _Draws:
    """Row 0: repeated cases draw from their own trials. Row 1: the others draw from every repeated case."""
    averaged = np.empty((2, len(source.siblings)))
    averaged[0], averaged[1] = repeats or source.siblings, repeats or 1
    borrowers = np.count_nonzero(side.counts == 1) / np.count_nonzero(source.counts > 1)
    users = np.array([[float(side is source)], [borrowers]])
    steps = sign * source.residuals / (averaged * len(side.counts))
    return _Draws(steps, users * averaged / source.siblings)


def _bootstrap_band(
    runs: list[_Draws], degrees_of_freedom: float, pass_fail: bool, alpha: float, seed: int
) -> float:
    """A Poisson bootstrap of the drop, in which each resample also draws how noisy the system really is."""
    steps = np.concatenate([run.steps.ravel() for run in runs])
    rates = np.concatenate([run.rates.ravel() for run in runs])
    random = np.random.default_rng(seed)
    resamples = int(min(max(10_000, 100 / alpha), 1_000_000))
    # For pass/fail data a flip's size is known and its rate is uncertain. For scores the size is uncertain.
    rate_factor = (
        random.gamma(degrees_of_freedom + 1, 1 / degrees_of_freedom, resamples)
        if pass_fail
        else np.ones(resamples)
    )
    size_factor = (
        1.0 if pass_fail else np.sqrt(degrees_of_freedom / random.chisquare(degrees_of_freedom, resamples))
    )
    drops, grid = np.zeros(resamples), 0.0
    for direction in (steps > 0, steps < 0):
        # All steps in this direction are replaced by one size with the same variance and skew, for speed.
        variances = rates[direction] * steps[direction] ** 2
        if variances.any():
            step = float(np.average(steps[direction], weights=variances))
            expected = variances.sum() / step**2 * rate_factor
            drops += step * (random.poisson(expected) - expected)
            grid = max(grid, abs(step))
    # A pass rate moves in whole flips, so the band gets half of one as a continuity correction.
    return float(np.quantile(drops * size_factor, 1 - alpha)) + (grid / 2 if pass_fail else 0.0)
