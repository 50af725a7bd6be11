"""How the cases moved: by risk, by tag, and by both."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.cases import RISKS
from evalkit.records.results import MOVEMENTS, CaseResult, Movement
from evalkit.views import palette
from evalkit.views.charts.chart import Chart, Spec, chart_text
from evalkit.views.charts.rows import NO_RESULTS, row_layout
from evalkit.views.labels import movement_label
from evalkit.views.leads import leads
from evalkit.wording import counted

MOST_TAGS = 15
# The movements that the tag chart draws, and which way.
_DIRECTIONS: dict[Movement, int] = {"regressed": -1, "suspect": -1, "incomparable": -1, "fixed": 1}
_DARK_FILLS = ("regressed", "still_failing", "fixed")
_STACKED = {"barmode": "relative", "showlegend": True}
_UNTAGGED = ""
Rows = Mapping[str, Sequence[CaseResult]]


def movement_by_risk(run: StoredRun) -> Chart:
    if not run.case_results:
        return Chart.saying(NO_RESULTS)
    rows: Rows = {f"{risk} risk": cases for risk, cases in _by_risk(run.case_results).items() if cases}
    bars = _bars(run, rows, MOVEMENTS, lambda movement, count, cases: count / cases)
    labels = [
        f"<b>{name}</b><br>{sum(r.movement == 'regressed' for r in cases):,} of {len(cases):,} regressed"
        for name, cases in rows.items()
    ]
    x_axis = {"title": {"text": "Share of the cases at that risk"}, "tickformat": ".0%", "range": [0, 1]}
    return Chart(bars, row_layout(labels, "Risk", x_axis, row=56) | _STACKED)


def movement_by_tag(run: StoredRun) -> Chart:
    rows, left_out = _tags_that_moved(run)
    if not rows:
        return Chart.saying(left_out)
    bars = _bars(run, rows, tuple(_DIRECTIONS), lambda movement, count, cases: count * _DIRECTIONS[movement])
    reach = max(max(_worse_and_better(cases)) for cases in rows.values())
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
    worse, better = (palette.faded(colour, 0.7) for colour in (palette.WORSE, palette.BETTER))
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
        "colorscale": [[0, worse], [0.5, palette.faded(palette.NEUTRAL, 0.12)], [1, better]],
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
    x_axis = {"title": {"text": "Risk"}, "showgrid": False}
    return Chart([heatmap], row_layout(list(map(_tag_label, rows)), "Tag", x_axis, row=28, left_out=left_out))


def _bars(
    run: StoredRun, rows: Rows, movements: Sequence[Movement], length: Callable[[Movement, int, int], float]
) -> list[Spec]:
    """One trace for each movement that occurs. `length` takes it, its count, and the row's count."""
    names = list(rows)
    segments = [
        (movement, row, ids)
        for movement in movements
        for row, cases in enumerate(rows.values())
        if (ids := [result.case_id for result in cases if result.movement == movement])
    ]
    titles = [f"{names[row] or 'no tag'}: {movement_label(movement)}" for movement, row, _ in segments]
    found = leads(run, [(title, ids) for title, (*_, ids) in zip(titles, segments, strict=True)])
    traces = []
    for movement, group in groupby(zip(segments, titles, found, strict=True), key=lambda one: one[0][0]):
        marks = [(row, len(ids), len(rows[names[row]]), title, lead) for (_, row, ids), title, lead in group]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": movement_label(movement),
                "y": [row for row, *_ in marks],
                "x": [length(movement, count, cases) for _, count, cases, *_ in marks],
                "width": 0.75,
                "text": [f"{count:,}" for _, count, *_ in marks],
                "hovertext": [f"{chart_text(title, 120)}, {n:,} of {of:,}" for _, n, of, title, _ in marks],
                "hoverinfo": "text",
                "customdata": [lead for *_, lead in marks],
                "marker": {"color": palette.MOVEMENT[movement]},
                "textposition": "inside",
                "insidetextanchor": "middle",
                "textangle": 0,
                "textfont": {"color": "#ffffff" if movement in _DARK_FILLS else "#1b1f24"},
            }
        )
    return traces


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
        "with smaller moves": len(moved) - len(shown),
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
    return f"{', '.join(parts) or 'none'} of {len(cases):,}" if cases else ""


def _tag_label(tag: str) -> str:
    return chart_text(tag) or "<i>no tag</i>"


def _round_step(reach: int) -> int:
    """The smallest of 1, 2, 5, 10, 20… that gives at most five ticks a side."""
    power: int = 10 ** (len(str(reach // 5)) - 1)
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power * 5 >= reach)
