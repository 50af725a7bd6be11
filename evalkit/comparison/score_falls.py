"""Whether one case's score fell by more than noise. It matters where only metrics grade a case."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence

from evalkit.comparison.evidence import Evidence
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.stats import t_quantile

FALSE_SUSPICION_RATE = 0.05
_ENOUGH_FREEDOM = 6
_MAD_TO_SD = 1.4826


def fall(evidence: Evidence, metric: Metric) -> float:
    """How far the mean over all trials fell, less the metric's margin."""
    baseline, candidate = (evidence.scores(side, metric.name) for side in SIDES)
    if not baseline or not candidate:
        return 0.0
    drop = (statistics.fmean(baseline) - statistics.fmean(candidate)) * metric.sign - metric.margin
    return 0.0 if math.isclose(drop, 0, abs_tol=1e-12) else drop


def falls_beyond_noise(
    evidence: Sequence[Evidence], metrics: Iterable[Metric], stored_noise: Mapping[str, list[list[float]]]
) -> dict[str, str]:
    """For each such case, the fall in words."""
    watched = [e for e in evidence if e.case.tier == "high" and e.only_metrics]
    gated = [metric for metric in metrics if metric.gated]
    found: dict[str, str] = {}
    for metric in gated if watched else ():
        level = FALSE_SUSPICION_RATE / len(watched) / len(gated)
        repeats = [e.scores(side, metric.name) for e in evidence for side in SIDES]
        usual = _pooled_spread([*repeats, *stored_noise.get(metric.name, ())])
        is_repeated = usual[1] > 0
        usual = usual if is_repeated else _spread_between_sides(evidence, metric.name)
        for one in watched:
            if (drop := fall(one, metric)) <= 0:
                continue
            baseline, candidate = trials = [one.scores(side, metric.name) for side in SIDES]
            own = _pooled_spread(trials)
            spread, freedom = own if own[1] >= _ENOUGH_FREEDOM else (max(own[0], usual[0]), usual[1])
            noise = spread * math.sqrt(1 / len(baseline) + 1 / len(candidate))
            # Too few trials to know the noise must not make it so wide that it hides everything.
            allowed = noise * t_quantile(1 - level, max(freedom, 2 * _ENOUGH_FREEDOM))
            before, after = map(statistics.fmean, trials)
            if not is_repeated:
                # Other cases' moves may be real too, so they never excuse losing half of a score.
                allowed = min(allowed, max(abs(before), abs(after)) / 2)
            if drop > allowed:
                how = "beyond noise" if is_repeated else "with no repeats to show that this is noise"
                found[one.case.id] = f"{metric.name} went from {before:.3g} to {after:.3g}, {how}"
    return found


def _pooled_spread(samples: Iterable[list[float]]) -> tuple[float, int]:
    """The standard deviation of one trial around its own mean, and its degrees of freedom."""
    squares, freedom = 0.0, 0
    for sample in samples:
        if len(sample) > 1:
            mean = statistics.fmean(sample)
            squares += sum((value - mean) ** 2 for value in sample)
            freedom += len(sample) - 1
    return math.sqrt(squares / max(freedom, 1)), freedom


def _spread_between_sides(evidence: Sequence[Evidence], metric: str) -> tuple[float, int]:
    """With no repeats at all, how much the typical case moved is the only sign of noise."""
    pairs = [(e.scores("baseline", metric), e.scores("candidate", metric)) for e in evidence]
    moves = [after[0] - before[0] for before, after in pairs if before and after]
    if len(moves) <= 2 * _ENOUGH_FREEDOM:
        return 0.0, 0
    middle = statistics.median(moves)
    return _MAD_TO_SD * statistics.median(abs(move - middle) for move in moves) / math.sqrt(2), len(moves) - 1
