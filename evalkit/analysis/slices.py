"""A metric by risk, suite and tag, with false discoveries controlled."""

from evalkit import stats
from evalkit.analysis.run_data import RunData
from evalkit.records.cases import RISKS
from evalkit.util.errors import InputError, suggest
from evalkit.verdict.evidence.means import BOUNDS, MetricPairs

FALSE_DISCOVERY_RATE = 0.05
# What the cases are sliced by, and the value: ("tag", "billing").
SliceName = tuple[str, str]


def slice_members(run: RunData, metric: str) -> tuple[MetricPairs, dict[SliceName, list[int]]]:
    """The compared cases, and each slice's places among them."""
    if metric not in run.verdict.metrics:
        advice = f"{suggest(metric, run.verdict.metrics)} (to group by a column, write by={metric!r})"
        raise InputError(f"this run has no metric {metric!r}; {advice}")
    pairs, by_id = MetricPairs.of(run.case_results, metric), {r.case_id: r for r in run.case_results}
    members: dict[SliceName, list[int]] = {("risk", risk): [] for risk in RISKS}
    for place, case_id in enumerate(pairs.ids):
        result = by_id[case_id]
        tags = (("tag", tag) for tag in dict.fromkeys(result.tags))
        for name in (("risk", result.tier), ("suite", result.suite), *tags):
            members.setdefault(name, []).append(place)
    return pairs, {name: places for name, places in members.items() if name[1] and places}


def compare_slices(
    run: RunData, metric: str, pairs: MetricPairs, members: dict[SliceName, list[int]]
) -> list[stats.Slice[SliceName]]:
    if not members:
        return []
    return stats.slice_table(
        pairs.baseline,
        pairs.candidate,
        members,
        groups=pairs.groups,
        bounds=BOUNDS.get(metric),
        fdr=FALSE_DISCOVERY_RATE,
        seed=run.manifest.gates.seed,
    )
