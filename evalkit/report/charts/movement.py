"""How the cases moved: by risk, by tag, and by both."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import plotly.graph_objects as go

from evalkit.analysis.run_data import RunData
from evalkit.records.cases import RISKS
from evalkit.records.results import MOVEMENTS, CaseResult, Movement
from evalkit.report import palette
from evalkit.report.case_links import links
from evalkit.report.charts.chart import Chart, chart_text
from evalkit.report.charts.rows import left_out_note, row_layout
from evalkit.report.labels import movement_label

MOST_TAGS = 15
_NO_RESULTS = "Nothing to draw: this run has no case results."
# The movements that the tag chart draws, and which way.
_DIRECTIONS: dict[Movement, int] = {"regressed": -1, "suspect": -1, "incomparable": -1, "fixed": 1}
_DARK_FILLS = ("regressed", "still_failing", "fixed")
_STACKED = {"barmode": "relative", "showlegend": True, "uniformtext": {"mode": "hide", "minsize": 11}}
# Translucent, so that the theme's own text colour can be read on every cell.
_HEATMAP_SCALE = (
    (0, palette.faded(palette.WORSE, 0.7)),
    (0.499, palette.faded(palette.WORSE, 0.12)),
    (0.5, palette.faded(palette.NEUTRAL, 0.12)),
    (0.501, palette.faded(palette.BETTER, 0.12)),
    (1, palette.faded(palette.BETTER, 0.7)),
)
_UNTAGGED = ""
Rows = Mapping[str, Sequence[CaseResult]]


class _Segment(NamedTuple):
    """The cases of one row that moved one way."""

    movement: Movement
    row: int
    title: str
    case_ids: list[str]
    row_size: int


def movement_by_risk(run: RunData) -> Chart:
    if not run.case_results:
        return Chart.empty(_NO_RESULTS)
    rows: Rows = {f"{risk} risk": cases for risk, cases in _by_risk(run.case_results).items() if cases}
    bars = _bars(run, rows, MOVEMENTS, lambda segment: len(segment.case_ids) / segment.row_size)
    labels = [f"<b>{name}</b><br>{_how_many_worse(run, cases)}" for name, cases in rows.items()]
    x_axis = {"title_text": "Share of the cases at that risk", "tickformat": ".0%", "range": [0, 1.001]}
    return Chart(bars, row_layout(labels, "Risk", x_axis, row_height=62) | _STACKED)


def _how_many_worse(run: RunData, cases: Sequence[CaseResult]) -> str:
    regressed = sum(result.movement == "regressed" for result in cases)
    if not regressed and run.verdict.reasons and run.losses:
        return f"{sum(result.case_id in run.losses for result in cases):,} of {len(cases):,} got worse"
    return f"{regressed:,} of {len(cases):,} regressed"


def movement_by_tag(run: RunData) -> Chart:
    rows, note = _tags_that_moved(run)
    if not rows:
        return Chart.empty(note)
    bars = _bars(
        run, rows, list(_DIRECTIONS), lambda segment: len(segment.case_ids) * _DIRECTIONS[segment.movement]
    )
    # At least five, so that a single case does not fill the chart.
    limit = max(5, *(max(_worse_and_better(cases)) for cases in rows.values()))
    step = _tick_step(limit)
    ticks = range(-(limit // step) * step, limit + 1, step)
    x_axis = {
        "title_text": "← worse, or not cleared  ·  fixed →",
        "range": [-limit * 1.05, limit * 1.05],
        "tickvals": list(ticks),
        "ticktext": [f"{abs(tick):,}" for tick in ticks],
    }
    labels = [f"{_tag_label(tag)} ({len(cases):,})" for tag, cases in rows.items()]
    return Chart(bars, row_layout(labels, "Tag (cases)", x_axis, row_height=25, note=note) | _STACKED)


def risk_by_tag(run: RunData) -> Chart:
    rows, note = _tags_that_moved(run)
    if not rows:
        return Chart.empty(note)
    grid = [_by_risk(cases) for cases in rows.values()]
    groups = [
        (f"{tag or 'no tag'}, {risk} risk, moved", [r.case_id for r in cases if r.movement in _DIRECTIONS])
        for tag, row in zip(rows, grid, strict=True)
        for risk, cases in row.items()
    ]
    cell_links = iter(links(run, groups))
    shares = [[_net_share(cases) for cases in row.values()] for row in grid]
    limit = max(abs(share or 0) for row in shares for share in row) or 1
    heatmap = go.Heatmap(
        x=[f"{risk} risk" for risk in RISKS],
        z=shares,
        text=[[_cell_text(cases) for cases in row.values()] for row in grid],
        customdata=[[next(cell_links) for _ in RISKS] for _ in grid],
        texttemplate="%{text}",
        textfont_color=palette.INK,
        hovertemplate="%{x}: %{text}<extra></extra>",
        hoverongaps=False,
        colorscale=_HEATMAP_SCALE,
        zmin=-limit,
        zmax=limit,
        xgap=3,
        ygap=3,
        colorbar={"title_text": "Net share", "tickformat": "+.0%", "thickness": 12, "outlinewidth": 0},
    )
    x_axis = {"showgrid": False, "ticks": ""}
    return Chart([heatmap], row_layout(list(map(_tag_label, rows)), "Tag", x_axis, row_height=28, note=note))


def _bars(
    run: RunData, rows: Rows, movements: Sequence[Movement], length: Callable[[_Segment], float]
) -> list[go.Bar]:
    """One trace for each movement that occurs."""
    all_segments = []
    for movement in movements:
        for row, (name, cases) in enumerate(rows.items()):
            if ids := [result.case_id for result in cases if result.movement == movement]:
                title = f"{name or 'no tag'}: {movement_label(movement)}"
                all_segments.append(_Segment(movement, row, title, ids, len(cases)))
    segment_links = iter(links(run, [(segment.title, segment.case_ids) for segment in all_segments]))
    bars = []
    for movement, group in groupby(all_segments, key=lambda segment: segment.movement):
        segments = list(group)
        bar = go.Bar(
            name=movement_label(movement),
            orientation="h",
            x=[length(segment) for segment in segments],
            y=[segment.row for segment in segments],
            width=0.75,
            text=[f"{len(segment.case_ids):,}" for segment in segments],
            hovertext=[
                f"{chart_text(s.title, 120)}, {len(s.case_ids):,} of {s.row_size:,}" for s in segments
            ],
            hoverinfo="text",
            customdata=[next(segment_links) for _ in segments],
            marker_color=palette.MOVEMENT[movement],
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
            textfont_color="#ffffff" if movement in _DARK_FILLS else "#1b1f24",
        )
        bars.append(bar)
    return bars


def _by_risk(cases: Sequence[CaseResult]) -> Rows:
    return {risk: [result for result in cases if result.tier == risk] for risk in RISKS}


def _tags_that_moved(run: RunData) -> tuple[Rows, str]:
    """The tags with the most cases that moved, worst first, and a sentence on what that leaves out."""
    tagged = defaultdict(list)
    for result in run.case_results:
        for tag in dict.fromkeys(result.tags or [_UNTAGGED]):
            tagged[tag].append(result)
    if not tagged.keys() - {_UNTAGGED}:
        return {}, "Nothing to draw: no case has a tag." if run.case_results else _NO_RESULTS
    moves = {tag: _worse_and_better(cases) for tag, cases in tagged.items()}
    moved = sorted((tag for tag in moves if any(moves[tag])), key=lambda tag: -sum(moves[tag]))
    if not moved:
        return {}, "Nothing to draw: under no tag did a case regress or get fixed."
    shown = sorted(moved[:MOST_TAGS], key=lambda tag: moves[tag][1] - moves[tag][0])
    left_out = {
        "that moved no more than these": len(moved) - len(shown),
        "where no case moved": len(moves) - len(moved),
    }
    return {tag: tagged[tag] for tag in shown}, left_out_note("tag", left_out)


def _worse_and_better(cases: Sequence[CaseResult]) -> tuple[int, int]:
    directions = Counter(_DIRECTIONS.get(result.movement) for result in cases)
    return directions[-1], directions[1]


def _net_share(cases: Sequence[CaseResult]) -> float | None:
    worse, better = _worse_and_better(cases)
    return (better - worse) / len(cases) if cases else None


def _cell_text(cases: Sequence[CaseResult]) -> str:
    counts = Counter(result.movement for result in cases)
    parts = [f"{counts[movement]:,} {movement}" for movement in _DIRECTIONS if counts[movement]]
    return f"{', '.join(parts) or '0 moved'} of {len(cases):,}" if cases else ""


def _tag_label(tag: str) -> str:
    return chart_text(tag) or "<i>no tag</i>"


def _tick_step(limit: int) -> int:
    """The smallest of 1, 2, 5, 10, 20… that gives at most five ticks a side."""
    power: int = 10 ** (len(str(limit // 5)) - 1)
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power * 5 >= limit)
