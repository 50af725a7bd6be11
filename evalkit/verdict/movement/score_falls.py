"""Whether one case's score fell by more than noise. It matters for high-risk cases."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence

from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.stats import t_quantile
from evalkit.verdict.evidence.case_evidence import Evidence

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


def is_in_doubt(one: Evidence, metric: Metric) -> bool:
    """After any fall where only metrics grade the case, and beside checks after half of a judged score."""
    if not metric.gated or not (one.only_metrics or one.is_judged(metric)):
        return False
    least = 0.0 if one.only_metrics else abs(statistics.fmean(one.scores("baseline", metric.name) or [0])) / 2
    return fall(one, metric) > least


def falls_beyond_noise(
    evidence: Sequence[Evidence], metrics: Iterable[Metric], stored_noise: Mapping[str, list[list[float]]]
) -> dict[str, str]:
    """For each such case, the fall in words."""
    gated = [metric for metric in metrics if metric.gated]
    high = (one for one in evidence if one.case.tier == "high" and gated)
    watched = [one for one in high if one.only_metrics or any(map(one.is_judged, gated))]
    found: dict[str, str] = {}
    for metric in gated if watched else ():
        level = FALSE_SUSPICION_RATE / len(watched) / len(gated)
        repeats = [e.scores(side, metric.name) for e in evidence for side in SIDES]
        usual = _pooled_spread([*repeats, *stored_noise.get(metric.name, ())])
        is_repeated = usual[1] > 0
        usual = usual if is_repeated else _spread_between_sides(evidence, metric.name)
        # A judge errs anew on each wording, which shows between the sides and not in repeats.
        wording = (
            _moves_spread(evidence, metric.name) if any(one.is_judged(metric) for one in watched) else 0.0
        )
        for one in (one for one in watched if is_in_doubt(one, metric)):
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
            by_wording = wording * t_quantile(1 - level, 2 * _ENOUGH_FREEDOM)
            if fall(one, metric) > max(allowed, min(by_wording, max(abs(before), abs(after)) / 2)):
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


def _moves(evidence: Sequence[Evidence], metric: str) -> list[float]:
    """From the baseline's first score to the candidate's, if there are enough such to show a spread."""
    pairs = [(e.scores("baseline", metric), e.scores("candidate", metric)) for e in evidence]
    moves = [after[0] - before[0] for before, after in pairs if before and after]
    return moves if len(moves) > 2 * _ENOUGH_FREEDOM else []


def _moves_spread(evidence: Sequence[Evidence], metric: str) -> float:
    return statistics.pstdev(_moves(evidence, metric) or [0])


def _spread_between_sides(evidence: Sequence[Evidence], metric: str) -> tuple[float, int]:
    """With no repeats at all, how much the typical case moved is the only sign of noise."""
    if not (moves := _moves(evidence, metric)):
        return 0.0, 0
    middle = statistics.median(moves)
    return _MAD_TO_SD * statistics.median(abs(move - middle) for move in moves) / math.sqrt(2), len(moves) - 1
