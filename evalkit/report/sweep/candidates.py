"""A sweep's candidates side by side: their table and their chart."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from evalkit import stats
from evalkit.analysis.run_data import RunData
from evalkit.privacy import redact_message
from evalkit.privacy.patterns import MARK
from evalkit.records.results import MetricResult
from evalkit.report import labels, palette
from evalkit.report.charts.chart import Chart, chart_text
from evalkit.report.charts.rows import row_layout
from evalkit.report.markup import Block, note, table, tag
from evalkit.util.wording import shorten
from evalkit.verdict.evidence.means import MetricPairs

# For each finding, the style of its label, and the colour and shape of its mark in the chart.
_LOOKS = {
    "better": ("pass", palette.BETTER, "circle"),
    "worse": ("block", palette.WORSE, "diamond"),
    "mixed": ("review", palette.MOVEMENT["suspect"], "square"),
    "no clear change": ("unclear", palette.NEUTRAL, "circle-open"),
    "too few answers": ("invalid", palette.MOVEMENT["incomparable"], "x"),
}
_SHORT_NAME = 18
# What quality is paid for with.
_PRICES = ("latency_ms", "cost")


class Candidate(NamedTuple):
    """One candidate, with every text fit to publish."""

    number: int
    name: str
    note: str
    run: RunData
    # Its row of the sweep's table. Only the figures and the finding may be shown.
    row: dict[Any, Any]

    @classmethod
    def published(cls, number: int, row: dict[Any, Any], run: RunData) -> "Candidate":
        hide = run.folder.secrets.hide
        shown, name = run.published(), run.publishable(hide(row["candidate"]))
        # A grid names a candidate after its settings, which may be the text of a prompt.
        if shown.redactor and shown.redactor.prompt("any prompt") == MARK:
            name = re.sub(r"(?s)(=| \().*", f" {MARK}", name)
        remark = row["note"] and redact_message(run.publishable(hide(row["note"])), run.manifest.redaction)
        return cls(number, name, remark, shown, row)

    @property
    def label(self) -> str:
        return f"{self.number}. {self.name}"

    def result(self, metric: str) -> MetricResult | None:
        prefix = "" if metric == "pass_rate" else f"{metric}_"
        if math.isnan(self.row.get(metric, math.nan)):
            return None
        names = f"baseline_{metric}", metric, f"{prefix}delta", f"{prefix}low", f"{prefix}high"
        return MetricResult(*(self.row[name] for name in names))


def measured(candidates: Sequence[Candidate]) -> list[str]:
    """The metrics that any candidate has. The first ranks them, and latency and cost come last."""
    names = [name.removesuffix("_delta") for name in candidates[0].row if name.endswith("_delta")]
    found = [name for name in ("pass_rate", *names) if any(one.result(name) for one in candidates)]
    return sorted(found, key=lambda name: name in _PRICES)


def short_names(candidates: Sequence[Candidate]) -> list[str]:
    """For a column or an axis. Long names lose the words that all of them have, such as a setting's name."""
    words = [re.split(r"[\s,=]+", one.name) for one in candidates]
    is_long = any(len(one.name) > _SHORT_NAME for one in candidates)
    common = set.intersection(*map(set, words)) if is_long else set()
    rests = (" · ".join(word for word in own if word not in common) for own in words)
    return [rest if common and rest else one.name for one, rest in zip(candidates, rests, strict=True)]


def candidates_table(candidates: Sequence[Candidate]) -> Block:
    metrics = measured(candidates)
    fullest = max(candidates, key=lambda one: one.row["cases"])
    columns = ["Candidate", "Finding", *(labels.metric_label(name).capitalize() for name in metrics)]
    columns.append("Cases that moved")
    name = shorten(fullest.run.manifest.baseline.name)
    rows = [[tag("b", "Baseline") + _small("" if name == "baseline" else name), ""]]
    rows[0] += [*(_baseline_value(candidates, metric) for metric in metrics), ""]
    for one in candidates:
        finding = one.row["finding"]
        pill = tag("span", finding, css=f"ek-pill ek-{_LOOKS[finding][0]}")
        values = (_value(one, metric) for metric in metrics)
        rows.append([tag("b", shorten(one.label, 200)), pill, *values, _moved(one)])
    # On a phone each row becomes a card, whose cells need their column's name.
    named = ([*row[:2], *map(_named, columns[2:], row[2:])] for row in rows)
    notes = (tag("p", tag("b", f"{one.label}: "), shorten(one.note, 400)) for one in candidates if one.note)
    unknown = [labels.metric_label(name) for name in _PRICES if name not in metrics]
    return Block.of(
        tag("div", table(columns, named), css="sweep-candidates", tabindex="0"),
        *notes,
        note(f"Not known for both sides: {' and '.join(unknown)}.") if unknown else "",
    )


def changes_chart(candidates: Sequence[Candidate]) -> Chart | None:
    """The change in the first metric, with its interval. An unbounded one runs off the chart."""
    if not (metrics := measured(candidates)):
        return None
    metric = metrics[0]
    scale = 100 if metric == "pass_rate" else 1
    results = [(y, one, result) for y, one in enumerate(candidates) if (result := one.result(metric))]
    ends = [[scale * (end or 0) for end in (r.delta, r.low, r.high)] for _, _, r in results]
    limit = 1.1 * max((abs(end) for row in ends for end in row if math.isfinite(end)), default=0) or 1
    marks = []
    for (y, one, result), (delta, low, high) in zip(results, ends, strict=True):
        _, colour, symbol = _LOOKS[one.row["finding"]]
        bar = {"array": [min(high - delta, 3 * limit)], "arrayminus": [min(delta - low, 3 * limit)]}
        marks.append({
            "type": "scatter", "mode": "markers", "x": [delta], "y": [y], "hoverinfo": "text",
            "marker": {"color": colour, "symbol": symbol, "size": 11},
            "error_x": bar | {"color": colour, "thickness": 2, "width": 4},
            "hovertext": f"{chart_text(one.label, 60)}<br>{labels.difference(metric, result)}",
        })  # fmt: skip
    title = "pass rate (points)" if metric == "pass_rate" else chart_text(labels.axis_label(metric), 24)
    axis = {"title": {"text": f"Change in<br>{title}"}, "range": [-limit, limit], "zerolinewidth": 2}
    names = [
        f"{n}. {chart_text(name, _SHORT_NAME)}" for n, name in enumerate(short_names(candidates), start=1)
    ]
    layout = row_layout(names, "", axis, row_height=30)
    return Chart(marks, layout | {"showlegend": False})


def _baseline_value(candidates: Sequence[Candidate], metric: str) -> Markup:
    """On the cases of the candidate that answered most."""
    fullest = max((one for one in candidates if one.result(metric)), key=lambda one: one.row["cases"])
    return _mean(fullest, metric, fullest.row[f"baseline_{metric}"])


def _value(one: Candidate, metric: str) -> Markup:
    if not (result := one.result(metric)):
        return _small("unknown")
    change = labels.difference(metric, result)
    if metric in _PRICES and result.baseline:
        shares = ((end or 0) / result.baseline for end in (result.delta, result.low, result.high))
        change = "{:+z.0%} ({:+z.0%} to {:+z.0%})".format(*shares)
    return _mean(one, metric, one.row[metric]) + _small(change)


def _mean(one: Candidate, metric: str, value: float) -> Markup:
    interval = ""
    if metric == "pass_rate":
        pairs = MetricPairs.of(one.run.case_results, metric)
        # The cases of a group may all move together, so each group counts once.
        size = len(set(pairs.groups or pairs.ids))
        _, low, high = stats.share_interval(value * size, size)
        interval = f" ({low * 100:.1f} to {high * 100:.1f})"
    return tag("div", tag("b", labels.amount(metric, value)), interval)


def _moved(one: Candidate) -> Markup:
    row = one.row
    moved = f"{row['regressed'] + row['suspect']:,} worse, {row['fixed']:,} fixed"
    harmed = row["high_risk_worse"] and f"{row['high_risk_worse']:,} high-risk worse"
    lacking = row["incomparable"] and f"{row['incomparable']:,} not compared"
    return tag("div", moved) + tag("div", harmed or "", css="sweep-harm") + _small(lacking or "")


def _small(text: str) -> Markup:
    return tag("div", text, css="ek-muted")


def _named(column: str, content: str) -> Markup:
    return tag("div", tag("div", content), data_column=column) if content else Markup()
