"""How each case did with the baseline, joined by a band to how it does with the candidate.

Drawn from plain shapes: plotly's own Sankey diagram reorders its nodes, has no legend, and is caught
half-way through an animation when the page is printed.
"""

from collections import defaultdict
from typing import NamedTuple

import plotly.graph_objects as go

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult, Movement
from evalkit.report import palette
from evalkit.report.case_links import links
from evalkit.report.charts.chart import NOTHING_COMPARED, Chart, Spec, annotation
from evalkit.report.labels import amount, movement_label
from evalkit.util.wording import counted

_OUTCOMES = ("always pass", "vary", "always fail", "not compared")
_UNCHANGED = ("preserved_pass", "changed_quality", "still_failing")
# Between two outcomes, as a share of all the cases.
_GAP = 0.1
# In pixels, for a label such as "10,000 always pass".
_LABEL_WIDTH = 135
_X_STEPS = [step / 20 for step in range(21)]


class _Band(NamedTuple):
    # Indexes into _OUTCOMES.
    baseline: int
    candidate: int
    movement: Movement

    def outcome(self, side: Side) -> int:
        return self.baseline if side == "baseline" else self.candidate

    @property
    def title(self) -> str:
        return f"{movement_label(self.movement)}: {_OUTCOMES[self.baseline]} → {_OUTCOMES[self.candidate]}"


def flow(run: RunData) -> Chart:
    if not run.verdict.compared:
        return Chart.empty(NOTHING_COMPARED)
    if not run.verdict.metrics["pass_rate"].cases:
        return Chart.empty("No case is graded as passing or failing.")
    members = defaultdict(list)
    for result in run.worst_first:
        members[_band(result)].append(result.case_id)
    if all(band.movement in _UNCHANGED for band in members):
        return Chart.empty("Nothing to draw: every case passes or fails as it did with the baseline.")
    sizes = {band: len(ids) for band, ids in members.items()}
    tops = {side: _stack(sizes, side) for side in SIDES}
    depth = max(tops[side][band] + size for side in SIDES for band, size in sizes.items())
    bare = {"showgrid": False, "zeroline": False, "fixedrange": True}
    names = [side.capitalize() for side in SIDES]
    layout: Spec = {
        "height": 380,
        "margin": dict.fromkeys("lr", _LABEL_WIDTH),
        "xaxis": dict(bare, range=[-0.04, 1.04], tickvals=[0, 1], ticktext=names, ticklabelstandoff=8),
        "yaxis": dict(bare, range=[depth * 1.04, -depth * 0.04], showticklabels=False),
        "hovermode": "closest",
        "hoverdistance": 120,
        "showlegend": True,
    }
    traces, in_legend = [], set()
    band_links = links(run, [(band.title, ids) for band, ids in members.items()])
    for (band, size), link in zip(sizes.items(), band_links, strict=True):
        start, end = tops["baseline"][band], tops["candidate"][band]
        top = [round(start + (end - start) * x * x * (3 - 2 * x), 3) for x in _X_STEPS]
        traces.append(_ribbon(band.movement, top, size, showlegend=band.movement not in in_legend))
        in_legend.add(band.movement)
        # Plotly reports no click on a filled shape, so invisible markers along the band take the click.
        markers = go.Scatter(
            x=_X_STEPS[2::4],
            y=[y + size / 2 for y in top[2::4]],
            mode="markers",
            marker_opacity=0,
            meta=link,
            hovertext=f"{size:,} {band.title}",
            hoverinfo="text",
            showlegend=False,
        )
        traces.append(markers)
    if note := _beside_pass_rate(run, sizes):
        layout |= {
            "annotations": [
                annotation(
                    note, x=1, y=0, yanchor="top", yshift=-36, xshift=_LABEL_WIDTH - 10, xanchor="right"
                )
            ]
        }
        layout["margin"]["b"] = 70
    chart = Chart(traces, layout)
    for side in SIDES:
        _add_totals(chart, side, sizes, tops[side])
    return chart


def _beside_pass_rate(run: RunData, sizes: dict[_Band, int]) -> str:
    """Relates the baseline's counts to its other figures in the report. Empty where they agree."""
    always, vary = (sum(size for band, size in sizes.items() if band.baseline == index) for index in (0, 1))
    rate = amount("pass_rate", run.verdict.metrics["pass_rate"].baseline)
    return (
        f"The baseline passes {counted(always, 'case')} in every trial, {always + vary:,} in at least one, "
        f"and {rate} of its first trials."
        if vary
        else ""
    )


def _band(result: CaseResult) -> _Band:
    def outcome(passes: int, trials: int) -> int:
        if result.movement == "incomparable":
            return _OUTCOMES.index("not compared")
        if passes == trials:
            return _OUTCOMES.index("always pass")
        return _OUTCOMES.index("vary" if passes else "always fail")

    before = outcome(result.baseline_passes, result.baseline_trials)
    return _Band(before, outcome(result.candidate_passes, result.candidate_trials), result.movement)


def _stack(sizes: dict[_Band, int], side: Side) -> dict[_Band, float]:
    """Where each band starts on one side, in cases from the top, in an order that crosses few bands."""
    outcomes = sorted({band.outcome(side) for band in sizes})
    tops, above, gap = {}, 0, _GAP * sum(sizes.values())
    for band in sorted(sizes, key=lambda band: (band.outcome(side), band)):
        tops[band] = above + gap * outcomes.index(band.outcome(side))
        above += sizes[band]
    return tops


def _ribbon(movement: Movement, top: list[float], size: int, showlegend: bool) -> go.Scatter:
    colour = palette.faded(palette.MOVEMENT[movement], 0.4 if movement in _UNCHANGED else 0.85)
    return go.Scatter(
        x=_X_STEPS + _X_STEPS[::-1],
        y=top + [y + size for y in reversed(top)],
        mode="lines",
        name=movement_label(movement),
        legendgroup=movement,
        showlegend=showlegend,
        fill="toself",
        fillcolor=colour,
        # The outline keeps one case among thousands visible.
        line={"color": colour, "width": 0 if movement in _UNCHANGED else 1},
        hoverinfo="skip",
    )


def _add_totals(chart: Chart, side: Side, sizes: dict[_Band, int], tops: dict[_Band, float]) -> None:
    """For each outcome on one side, a bar and its number of cases."""
    x, outward, anchor = (0, -1, "right") if side == "baseline" else (1, 1, "left")
    look = {
        "type": "rect",
        "fillcolor": palette.SIDE[side],
        "line": {"color": palette.SIDE[side], "width": 1},
    }
    for index, outcome in enumerate(_OUTCOMES):
        if bands := [band for band in sizes if band.outcome(side) == index]:
            top, size = min(tops[band] for band in bands), sum(sizes[band] for band in bands)
            chart.add_shape(x0=x, x1=x + outward * 0.02, y0=top, y1=top + size, **look)
            label = f"<b>{size:,}</b> {outcome}"
            chart.add_annotation(
                text=label, x=x, xref="paper", y=top + size / 2, xanchor=anchor, showarrow=False
            )
