"""Where the cases stood with the baseline, and where they stand with the candidate.

Drawn from plain shapes: plotly's own Sankey diagram reorders its nodes, has no legend, and is caught
half-way through an animation when the page is printed.
"""

from collections import defaultdict
from typing import NamedTuple

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult, Movement
from evalkit.report import palette
from evalkit.report.case_links import leads
from evalkit.report.charts.chart import Chart, Spec, chart_text
from evalkit.report.charts.rows import NOTHING_COMPARED
from evalkit.report.labels import movement_label

_STANDINGS = ("pass", "vary", "fail", "not compared")
_STAYED = ("preserved_pass", "changed_quality", "still_failing")
# Between two standings, as a share of all the cases.
_GAP = 0.1
_ACROSS = [step / 20 for step in range(21)]


class _Band(NamedTuple):
    # Places in _STANDINGS.
    baseline: int
    candidate: int
    movement: Movement


def flow(run: StoredRun) -> Chart:
    if not run.verdict.compared:
        return Chart.saying(NOTHING_COMPARED)
    if not run.verdict.metrics["pass_rate"].cases:
        return Chart.saying("No case is graded as passing or failing.")
    members = defaultdict(list)
    for result in run.worst_first:
        members[_band(result)].append(result.case_id)
    sizes = {band: len(ids) for band, ids in members.items()}
    tops = [_stack(sizes, column) for column in (0, 1)]
    titles = [
        f"{movement_label(movement)}: {_STANDINGS[before]} → {_STANDINGS[after]}"
        for before, after, movement in members
    ]
    found = leads(run, list(zip(titles, members.values(), strict=True)))
    data = []
    for place, (band, size) in enumerate(sizes.items()):
        start, end = tops[0][band], tops[1][band]
        top = [round(start + (end - start) * x * x * (3 - 2 * x), 3) for x in _ACROSS]
        is_first = all(other.movement != band.movement for other in list(sizes)[:place])
        data.append(_ribbon(band.movement, top, size) | {"showlegend": is_first})
        # Plotly reports no click on a filled shape, so unseen marks along the band take it.
        marks = {"x": _ACROSS[2::4], "y": [y + size / 2 for y in top[2::4]], "meta": found[place]}
        hover = {"hovertext": f"{size:,} {titles[place]}", "hoverinfo": "text", "showlegend": False}
        data.append({"type": "scatter", "mode": "markers", "marker": {"opacity": 0}, **marks, **hover})

    ends = [end for column in (0, 1) for end in _ends(sizes, tops[column], column)]
    depth = max(shape["y1"] for shape, _ in ends)
    bare = {"showgrid": False, "zeroline": False, "fixedrange": True}
    sides = {
        "tickvals": [0, 1],
        "ticktext": [_side_name(run, side) for side in SIDES],
        "ticklabelstandoff": 8,
    }
    layout = {
        "height": 380,
        "xaxis": bare | sides | {"range": [-0.24, 1.24]},
        "yaxis": bare | {"range": [depth * 1.04, -depth * 0.04], "showticklabels": False},
        "shapes": [shape for shape, _ in ends],
        "annotations": [label for _, label in ends],
        "hovermode": "closest",
        "hoverdistance": 120,
        "showlegend": True,
    }
    return Chart(data, layout)


def _band(result: CaseResult) -> _Band:
    def standing(passes: int, trials: int) -> int:
        name = "pass" if passes == trials else "vary" if passes else "fail"
        return _STANDINGS.index("not compared" if result.movement == "incomparable" else name)

    before = standing(result.baseline_passes, result.baseline_trials)
    return _Band(before, standing(result.candidate_passes, result.candidate_trials), result.movement)


def _stack(sizes: dict[_Band, int], column: int) -> dict[_Band, float]:
    """Each band's top on one side, in cases from the top, in an order that crosses few bands."""
    standings = sorted({band[:2][column] for band in sizes})
    tops, above, gap = {}, 0, _GAP * sum(sizes.values())
    for band in sorted(sizes, key=lambda band: (band[column], band[1 - column], band.movement)):
        tops[band] = above + gap * standings.index(band[:2][column])
        above += sizes[band]
    return tops


def _ribbon(movement: Movement, top: list[float], size: int) -> Spec:
    colour = palette.faded(palette.MOVEMENT[movement], 0.4 if movement in _STAYED else 0.85)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": movement_label(movement),
        "legendgroup": movement,
        "x": _ACROSS + _ACROSS[::-1],
        "y": top + [y + size for y in reversed(top)],
        "fill": "toself",
        "fillcolor": colour,
        # The outline keeps one case among thousands in sight.
        "line": {"color": colour, "width": 0 if movement in _STAYED else 1},
        "hoverinfo": "skip",
    }


def _ends(sizes: dict[_Band, int], tops: dict[_Band, float], column: int) -> list[tuple[Spec, Spec]]:
    """For each standing on one side, its post and the count beside it."""
    ends, outward, colour = [], (-1, 1)[column], palette.SIDE[SIDES[column]]
    for place, standing in enumerate(_STANDINGS):
        if bands := [band for band in sizes if band[column] == place]:
            top, size = min(tops[band] for band in bands), sum(sizes[band] for band in bands)
            post = {"type": "rect", "x0": column, "x1": column + outward * 0.02, "y0": top, "y1": top + size}
            label = {"text": f"<b>{size:,}</b> {standing}", "x": column + outward * 0.03, "y": top + size / 2}
            style = {"xanchor": ("right", "left")[column], "showarrow": False}
            ends.append((post | {"fillcolor": colour, "line": {"color": colour, "width": 1}}, label | style))
    return ends


def _side_name(run: StoredRun, side: Side) -> str:
    name = run.manifest.system(side).name
    return side.capitalize() + ("" if name == side else f" <b>{chart_text(name, 30)}</b>")
