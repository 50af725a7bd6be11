"""Each metric's mean on both sides, with its interval and its run-to-run noise."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evalkit import stats
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import BUILT_IN_METRICS, CaseResult, MetricResult
from evalkit.verdict.evidence.case_evidence import Evidence

BOUNDS = dict.fromkeys(BUILT_IN_METRICS, (0.0, math.inf)) | {"pass_rate": (0.0, 1.0)}
NoiseSource = Literal["repeats", "noise run"]
# For each metric, each case's values over repeated trials of the baseline.
StoredNoise = Mapping[str, list[list[float]]]


def group_label(case_id: str, group: str | None) -> str:
    """For the `groups` of a statistical test. A case that is in no group forms its own."""
    return f"group {group}" if group else f"case {case_id}"


@dataclass(frozen=True)
class MetricPairs:
    """One metric on the cases that have it on both sides."""

    ids: list[str]
    baseline: list[float]
    candidate: list[float]
    groups: list[str] | None

    @classmethod
    def of(cls, results: Iterable[CaseResult], metric: str) -> "MetricPairs":
        rows = [
            r
            for r in results
            if metric in r.baseline and metric in r.candidate and r.movement != "incomparable"
        ]
        groups = None
        if any(row.group for row in rows):
            groups = [group_label(row.case_id, row.group) for row in rows]
        return cls(
            [row.case_id for row in rows],
            [row.baseline[metric] for row in rows],
            [row.candidate[metric] for row in rows],
            groups,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def oriented(self, sign: int) -> tuple[list[float], list[float]]:
        """Baseline and candidate such that lower is worse."""
        return (self.baseline, self.candidate) if sign > 0 else (self.candidate, self.baseline)


def trial_values(evidence: Iterable[Evidence], side: Side, metric: str) -> list[list[float]]:
    values = ([graded.values() for graded in case.first(side)] for case in evidence)
    return [[trial[metric] for trial in trials if metric in trial] for trials in values]


def run_to_run_noise(
    pairs: MetricPairs,
    metric: str,
    evidence: Mapping[str, Evidence],
    stored: StoredNoise,
    alpha: float,
    seed: int,
) -> tuple[stats.Noise, NoiseSource] | None:
    """From this run's repeats, else from a stored noise run; None when there is neither."""
    if not stored.get(metric) and 2 * sum(len(case.baseline) > 1 for case in evidence.values()) <= len(pairs):
        return None
    cases = [evidence[case_id] for case_id in pairs.ids]
    baseline, candidate = (trial_values(cases, side, metric) for side in SIDES)
    repeats = min(map(len, baseline)), min(map(len, candidate))
    if not _mostly_repeated(baseline):
        # Remembered trials repeat a case, but have no latency.
        if not stored.get(metric):
            return None
        noise = stats.run_noise(stored[metric], repeats=repeats, alpha=alpha, seed=seed)
        # The noise run may cover more cases than were compared here, and a mean of fewer is noisier.
        wider = math.sqrt(max(1, len(stored[metric]) / len(pairs)))
        return stats.Noise(*(value * wider for value in noise)), "noise run"
    if _mostly_repeated(candidate):
        return stats.run_noise(baseline, candidate, alpha=alpha, seed=seed), "repeats"
    return stats.run_noise(baseline, repeats=repeats, alpha=alpha, seed=seed), "repeats"


def _mostly_repeated(trials: Sequence[Sequence[object]]) -> bool:
    return 2 * sum(len(case) > 1 for case in trials) > len(trials)


def summarise(pairs: MetricPairs, metric: str, seed: int) -> MetricResult:
    if not pairs:
        return MetricResult()
    delta, low, high = stats.paired_interval(
        pairs.baseline, pairs.candidate, groups=pairs.groups, bounds=BOUNDS.get(metric), seed=seed
    )
    return MetricResult(
        fmean(pairs.baseline), fmean(pairs.candidate), delta, finite(low), finite(high), len(pairs)
    )


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
