"""Whether one case's score fell by more than noise. It matters for high-risk cases.

A high-risk case that only metrics grade is `suspect` when its own score falls beyond noise, and by over 1%.
Live, it is re-run up to 8 times a side while its mean stays lower. With single recorded trials, the noise is
how much the typical case moved, which never excuses losing half of a score; among 12 cases or fewer it is
unknown, so any fall is suspect.

A judged score makes a high-risk case `suspect` when it falls by more than other cases' scores move, or by
over half. If the case has checks too, only a fall by over half does.
"""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence

from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.stats import t_quantile
from evalkit.util.wording import told_apart
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.means import StoredNoise

FALSE_SUSPICION_RATE = 0.05
# One case's least margin, as a share of its baseline score.
_NEGLIGIBLE = 0.01
# With this many degrees of freedom, as from four trials a side, a case's own spread is used as its noise.
_ENOUGH_FREEDOM = 6
# Turns the median absolute deviation of a normal distribution into its standard deviation.
_MAD_TO_SD = 1.4826


def _scores(evidence: Evidence, metric: Metric) -> tuple[list[float], list[float]]:
    """Of each side. Remembered scores count only until the baseline has a fresh one."""
    baseline = evidence.without_memory().scores("baseline", metric.name)
    return baseline or evidence.scores("baseline", metric.name), evidence.scores("candidate", metric.name)


def _fall(evidence: Evidence, metric: Metric) -> float:
    """How far the mean over all trials fell, minus the metric's margin."""
    baseline, candidate = _scores(evidence, metric)
    if not baseline or not candidate:
        return 0.0
    before, after = statistics.fmean(baseline), statistics.fmean(candidate)
    drop = (before - after) * metric.sign - max(metric.margin, _NEGLIGIBLE * abs(before))
    return 0.0 if math.isclose(drop, 0, abs_tol=1e-12) else drop


def is_in_doubt(evidence: Evidence, metric: Metric) -> bool:
    """Whether a fall is worth testing: any if only metrics grade the case, else half of a judged score."""
    if not metric.gated:
        return False
    if evidence.only_metrics:
        return _fall(evidence, metric) > 0
    if not evidence.is_judged(metric):
        return False
    return _fall(evidence, metric) > abs(statistics.fmean(_scores(evidence, metric)[0] or [0])) / 2


def falls_beyond_noise(
    evidence: Sequence[Evidence], metrics: Iterable[Metric], stored_noise: StoredNoise
) -> dict[str, str]:
    """For each high-risk case whose score fell by more than noise, the fall in words."""
    gated = [metric for metric in metrics if metric.gated]
    if not gated:
        return {}
    high = (case for case in evidence if case.tier == "high")
    watched = [case for case in high if case.only_metrics or any(map(case.is_judged, gated))]
    if not watched:
        return {}
    level = FALSE_SUSPICION_RATE / len(watched) / len(gated)
    found: dict[str, str] = {}
    for metric in gated:
        found.update(_falls_of_metric(metric, watched, evidence, stored_noise, level))
    return found


def _falls_of_metric(
    metric: Metric, watched: list[Evidence], evidence: Sequence[Evidence], stored: StoredNoise, level: float
) -> Iterator[tuple[str, str]]:
    repeats = [case.scores(side, metric.name) for case in evidence for side in SIDES]
    usual_spread, usual_freedom = _pooled_spread([*repeats, *stored.get(metric.name, ())])
    is_repeated = usual_freedom > 0
    if not is_repeated:
        usual_spread, usual_freedom = _spread_between_sides(evidence, metric.name)
    # Repeats of one answer share a cached judgment, so the judge's noise shows only between the sides.
    judge_noise = 0.0
    if any(case.is_judged(metric) for case in watched):
        moves = _moves(evidence, metric.name) or [0]
        judge_noise = statistics.pstdev(moves) * t_quantile(1 - level, 2 * _ENOUGH_FREEDOM)
    for case in watched:
        if not is_in_doubt(case, metric):
            continue
        baseline, candidate = _scores(case, metric)
        spread, freedom = _pooled_spread([baseline, candidate])
        if freedom < _ENOUGH_FREEDOM:
            spread, freedom = max(spread, usual_spread), usual_freedom
        noise = spread * math.sqrt(1 / len(baseline) + 1 / len(candidate))
        # With very few trials, Student's t would be wide enough to hide any fall.
        allowed = noise * t_quantile(1 - level, max(freedom, 2 * _ENOUGH_FREEDOM))
        before, after = statistics.fmean(baseline), statistics.fmean(candidate)
        # Other cases' moves may be real too, so they never excuse losing half of a score.
        half = max(abs(before), abs(after)) / 2
        if not is_repeated:
            allowed = min(allowed, half)
        if _fall(case, metric) > max(allowed, min(judge_noise, half)):
            how = "beyond noise" if is_repeated else "with no repeats to show that this is noise"
            yield case.id, f"{metric.name} went from {' to '.join(told_apart(before, after))}, {how}"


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
    """Each case's first candidate score minus its first baseline score. Empty if too few to show a spread."""
    pairs = [(e.scores("baseline", metric), e.scores("candidate", metric)) for e in evidence]
    moves = [after[0] - before[0] for before, after in pairs if before and after]
    return moves if len(moves) > 2 * _ENOUGH_FREEDOM else []


def _spread_between_sides(evidence: Sequence[Evidence], metric: str) -> tuple[float, int]:
    """With no repeats at all, how much the typical case moved is the only sign of noise."""
    if not (moves := _moves(evidence, metric)):
        return 0.0, 0
    middle = statistics.median(moves)
    return _MAD_TO_SD * statistics.median(abs(move - middle) for move in moves) / math.sqrt(2), len(moves) - 1
