"""Says how the scores in result files are gated."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from shlex import quote
from statistics import median

from msgspec.structs import replace

from evalkit.files.interop.results.model import Results
from evalkit.files.interop.results.numeric_columns import as_score, differs, figure_names
from evalkit.files.interop.results.promptfoo import OVERALL_SCORE, score_repeats_grade
from evalkit.grading.metrics.definitions import metric_name
from evalkit.records.directions import direction_of
from evalkit.records.parameters import Metric
from evalkit.util.errors import InputError, suggest
from evalkit.workflows.compare.ambiguities import direction_ambiguity
from evalkit.workflows.compare.other_readings import Ambiguity


def listed_metrics(
    sides: Sequence[Results], given: Sequence[Metric], better: Mapping[str, str]
) -> dict[str, Metric]:
    """Those of the parameters, or else of stored runs, with the directions that the user gave."""
    stored = [metric for results in sides for metric in results.metrics]
    listed = {metric_name(metric.name): metric for metric in given or stored}
    rows = [row for results in sides for row in results.rows]
    found = {metric_name(name) for row in rows for name in (*row.output.scores, *row.marks, *row.figures)}
    worded = {name for row in rows for name in row.worded_scores}
    for name, way in better.items():
        if name in worded:
            if way != "neither":
                raise InputError(f"--better {name}: the column holds words; write numbers in their place")
            continue
        if (key := metric_name(name)) not in found | listed.keys():
            raise InputError(f"--better: there is no score {name!r}; {suggest(name, sorted(found))}")
        metric = listed.get(key, Metric(key))
        if way in ("higher", "lower"):
            listed[key] = replace(metric, better="higher" if way == "higher" else "lower")
        elif way == "neither":
            listed[key] = replace(metric, gated=False)
        else:
            raise InputError(f"--better {name}: expected higher, lower or neither, got {way!r}")
    return listed


def metrics_and_ambiguities(
    sides: Sequence[Results], listed: Mapping[str, Metric]
) -> tuple[list[Metric], list[Metric], list[Ambiguity]]:
    """The metrics to list, those whose direction is only assumed, and the ambiguities about them."""
    scores = [_scores_by_name(results) for results in sides]
    _require_one_scale(sides, scores, listed)
    higher = {metric_name(name) for results in sides for name in results.higher_is_better}
    metrics, assumed, ambiguities = dict(listed), [], []
    if OVERALL_SCORE not in listed and score_repeats_grade(sides):
        metrics[OVERALL_SCORE] = Metric(OVERALL_SCORE, gated=False)
    for name in sorted(scores[0].keys() & scores[1].keys()):
        if name in higher and direction_of(name) != "higher":
            metric = listed.get(name, Metric(name))
            metrics[name] = replace(metric, better=metric.better or "higher")
        elif name not in listed and direction_of(name) is None:
            assumed.append(Metric(name, better="higher"))
            ambiguities.append(direction_ambiguity(name, is_gated=True))
    # A column that is the same on both sides describes the case. One that differs is at least shown.
    for column in figure_names(sides):
        if differs(sides, column):
            as_score(sides, column)
            name = metric_name(column)
            metrics[name] = Metric(name, gated=False)
            ambiguities.append(direction_ambiguity(name, is_gated=False))
    return list(metrics.values()), assumed, ambiguities


def _scores_by_name(results: Results) -> dict[str, list[float]]:
    scores = defaultdict(list)
    for row in results.rows:
        for name, value in row.output.scores.items():
            if value is not None:
                scores[metric_name(name)].append(float(value))
    return scores


def _require_one_scale(
    sides: Sequence[Results], scores: Sequence[Mapping[str, list[float]]], settled: Collection[str]
) -> None:
    """A share on one side and a percentage on the other would look like a large gain or loss."""
    for name in sorted(scores[0].keys() & scores[1].keys() - set(settled)):
        for small, large in ((0, 1), (1, 0)):
            shares, others = scores[small][name], scores[large][name]
            is_share = max(shares) <= 1 and any(0 < value < 1 for value in shares)
            if is_share and min(others) >= 1 and median(others) > 1:
                raise InputError(
                    f"{name} is at most 1 for {sides[small].name}, and reaches {max(others):g} for"
                    f" {sides[large].name}; put both on one scale. If they are on one already, add"
                    f" --better {quote(f'{name}=higher')} (or lower)"
                )
