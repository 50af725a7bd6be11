"""How the cases moved: by risk, by tag, and by both."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.cases import RISKS
from evalkit.records.results import MOVEMENTS, CaseResult, Movement
from evalkit.report import palette
from evalkit.report.case_links import leads
from evalkit.report.charts.chart import Chart, Spec, chart_text
from evalkit.report.charts.rows import NO_RESULTS, row_layout
from evalkit.report.labels import movement_label
from evalkit.util.wording import counted

MOST_TAGS = 15
# The movements that the tag chart draws, and which way.
_DIRECTIONS: dict[Movement, int] = {"regressed": -1, "suspect": -1, "incomparable": -1, "fixed": 1}
_DARK_FILLS = ("regressed", "still_failing", "fixed")
_STACKED = {"barmode": "relative", "showlegend": True, "uniformtext": {"mode": "hide", "minsize": 11}}
# See-through, so that the theme's own text colour can be read on every cell.
_HEAT = (
    (0, palette.WORSE, 0.7),
    (0.499, palette.WORSE, 0.12),
    (0.5, palette.NEUTRAL, 0.12),
    (0.501, palette.BETTER, 0.12),
    (1, palette.BETTER, 0.7),
)
_UNTAGGED = ""
Rows = Mapping[str, Sequence[CaseResult]]


class _Segment(NamedTuple):
    """The cases of one row that moved one way."""

    movement: Movement
    row: int
    title: str
    cases: int
    of: int
    lead: Spec


def movement_by_risk(run: StoredRun) -> Chart:
    if not run.case_results:
        return Chart.saying(NO_RESULTS)
    rows: Rows = {f"{risk} risk": cases for risk, cases in _by_risk(run.case_results).items() if cases}
    bars = list(_bars(_segments(run, rows, MOVEMENTS), lambda one: one.cases / one.of))
    labels = [
        f"<b>{name}</b><br>{sum(r.movement == 'regressed' for r in cases):,} of {len(cases):,} regressed"
        for name, cases in rows.items()
    ]
    x_axis = {"title": {"text": "Share of the cases at that risk"}, "tickformat": ".0%", "range": [0, 1.001]}
    return Chart(bars, row_layout(labels, "Risk", x_axis, row=56) | _STACKED)


def movement_by_tag(run: StoredRun) -> Chart:
    rows, left_out = _tags_that_moved(run)
    if not rows:
        return Chart.saying(left_out)
    segments = _segments(run, rows, tuple(_DIRECTIONS))
    bars = list(_bars(segments, lambda one: one.cases * _DIRECTIONS[one.movement]))
    # At least five, so that a single case does not fill the chart.
    reach = max(5, *(max(_worse_and_better(cases)) for cases in rows.values()))
    step = _round_step(reach)
    ticks = range(-(reach // step) * step, reach + 1, step)
    x_axis = {
        "title": {"text": "← cases worse, or not cleared  ·  cases fixed →"},
        "range": [-reach * 1.05, reach * 1.05],
        "tickvals": list(ticks),
        "ticktext": [f"{abs(tick):,}" for tick in ticks],
    }
    labels = [f"{_tag_label(tag)} ({len(cases):,})" for tag, cases in rows.items()]
    return Chart(bars, row_layout(labels, "Tag (cases)", x_axis, row=28, left_out=left_out) | _STACKED)


def risk_by_tag(run: StoredRun) -> Chart:
    rows, left_out = _tags_that_moved(run)
    if not rows:
        return Chart.saying(left_out)
    grid = [_by_risk(cases) for cases in rows.values()]
    groups = [
        (f"{tag or 'no tag'}, {risk} risk, moved", [r.case_id for r in cases if r.movement in _DIRECTIONS])
        for tag, row in zip(rows, grid, strict=True)
        for risk, cases in row.items()
    ]
    found = iter(leads(run, groups))
    shares = [[_net_share(cases) for cases in row.values()] for row in grid]
    reach = max(abs(share or 0) for row in shares for share in row) or 1
    heatmap = {
        "type": "heatmap",
        "x": [f"{risk} risk" for risk in RISKS],
        "z": shares,
        "text": [[_cell_text(cases) for cases in row.values()] for row in grid],
        "customdata": [[next(found) for _ in RISKS] for _ in grid],
        "texttemplate": "%{text}",
        "textfont": {"color": palette.INK},
        "hovertemplate": "%{x}: %{text}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[at, palette.faded(colour, opacity)] for at, colour, opacity in _HEAT],
        "zmin": -reach,
        "zmax": reach,
        "xgap": 3,
        "ygap": 3,
        "colorbar": {
            "title": {"text": "Net share"},
            "tickformat": "+.0%",
            "thickness": 12,
            "outlinewidth": 0,
        },
    }
    x_axis = {"title": {"text": "Risk"}, "showgrid": False, "ticks": ""}
    return Chart([heatmap], row_layout(list(map(_tag_label, rows)), "Tag", x_axis, row=28, left_out=left_out))


def _segments(run: StoredRun, rows: Rows, movements: Sequence[Movement]) -> list[_Segment]:
    found = [
        (movement, row, f"{name or 'no tag'}: {movement_label(movement)}", ids, len(cases))
        for movement in movements
        for row, (name, cases) in enumerate(rows.items())
        if (ids := [result.case_id for result in cases if result.movement == movement])
    ]
    led = leads(run, [(title, ids) for _, _, title, ids, _ in found])
    return [
        _Segment(movement, row, title, len(ids), of, lead)
        for (movement, row, title, ids, of), lead in zip(found, led, strict=True)
    ]


def _bars(segments: list[_Segment], length: Callable[[_Segment], float]) -> Iterator[Spec]:
    """One trace for each movement that occurs."""
    for movement, group in groupby(segments, key=lambda one: one.movement):
        marks = list(group)
        yield {
            "type": "bar",
            "orientation": "h",
            "name": movement_label(movement),
            "y": [one.row for one in marks],
            "x": [length(one) for one in marks],
            "width": 0.75,
            "text": [f"{one.cases:,}" for one in marks],
            "hovertext": [f"{chart_text(one.title, 120)}, {one.cases:,} of {one.of:,}" for one in marks],
            "hoverinfo": "text",
            "customdata": [one.lead for one in marks],
            "marker": {"color": palette.MOVEMENT[movement]},
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "textfont": {"color": "#ffffff" if movement in _DARK_FILLS else "#1b1f24"},
        }


def _by_risk(cases: Sequence[CaseResult]) -> Rows:
    return {risk: [result for result in cases if result.tier == risk] for risk in RISKS}


def _tags_that_moved(run: StoredRun) -> tuple[Rows, str]:
    """The tags with the most cases that moved, worst first, and a sentence on what that leaves out."""
    tagged = defaultdict(list)
    for result in run.case_results:
        for tag in dict.fromkeys(result.tags or [_UNTAGGED]):
            tagged[tag].append(result)
    if not tagged.keys() - {_UNTAGGED}:
        return {}, "Nothing to draw: no case has a tag." if run.case_results else NO_RESULTS
    moves = {tag: _worse_and_better(cases) for tag, cases in tagged.items()}
    moved = sorted((tag for tag in moves if any(moves[tag])), key=lambda tag: -sum(moves[tag]))
    if not moved:
        return {}, "Nothing to draw: under no tag did a case regress or get fixed."
    shown = sorted(moved[:MOST_TAGS], key=lambda tag: moves[tag][1] - moves[tag][0])
    omissions = {
        "that moved no more than these": len(moved) - len(shown),
        "where no case moved": len(moves) - len(moved),
    }
    left_out = " and ".join(f"{counted(count, 'tag')} {why}" for why, count in omissions.items() if count)
    return {tag: tagged[tag] for tag in shown}, left_out and f"Left out: {left_out}."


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


def _round_step(reach: int) -> int:
    """The smallest of 1, 2, 5, 10, 20… that gives at most five ticks a side."""
    power: int = 10 ** (len(str(reach // 5)) - 1)
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power * 5 >= reach)
