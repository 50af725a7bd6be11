"""Where the cases stood with the baseline, and where they stand with the candidate."""

from collections import Counter, defaultdict
from typing import NamedTuple

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.outputs import SIDES
from evalkit.records.results import CaseResult, Movement
from evalkit.views import palette
from evalkit.views.charts.chart import Chart, Spec, chart_text
from evalkit.views.charts.rows import NO_RESULTS
from evalkit.views.labels import movement_label
from evalkit.views.leads import leads

_STANDINGS = ("pass", "vary", "fail", "not compared")
# Of the chart's height, between two nodes.
_GAP = 0.08


class _Node(NamedTuple):
    column: int
    standing: str
    size: int
    # From the top, as a share of the chart's height.
    middle: float


def flow(run: StoredRun) -> Chart:
    if not run.case_results:
        return Chart.saying(NO_RESULTS)
    bands: dict[tuple[str, str, Movement], list[str]] = defaultdict(list)
    for result in run.worst_first:
        bands[*_standings(result), result.movement].append(result.case_id)
    nodes = []
    for column in (0, 1):
        sizes = Counter[str]()
        for band, ids in bands.items():
            sizes[band[column]] += len(ids)
        nodes += _column(column, sizes)
    places = {(node.column, node.standing): place for place, node in enumerate(nodes)}
    titles = [f"{movement_label(movement)}: {before} → {after}" for before, after, movement in bands]
    sankey = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": ",",
        "node": {
            "color": [palette.SIDE[SIDES[node.column]] for node in nodes],
            # Plotly ignores a position of exactly 0.
            "x": [(0.01, 0.99)[node.column] for node in nodes],
            "y": [node.middle for node in nodes],
            "pad": 24,
            "line": {"width": 0},
            "hoverinfo": "none",
        },
        "link": {
            "source": [places[0, before] for before, _, _ in bands],
            "target": [places[1, after] for _, after, _ in bands],
            "value": [len(ids) for ids in bands.values()],
            "label": titles,
            "color": [
                palette.faded(palette.MOVEMENT[movement], _opacity(movement)) for *_, movement in bands
            ],
            "customdata": leads(run, list(zip(titles, bands.values(), strict=True))),
            "hovertemplate": "%{value} %{label}<extra></extra>",
        },
    }
    # A Sankey diagram has no legend, so empty bars supply one.
    legend = [
        {
            "type": "bar",
            "x": [None],
            "name": movement_label(name),
            "marker": {"color": palette.MOVEMENT[name]},
        }
        for name in dict.fromkeys(movement for *_, movement in bands)
    ]
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "height": 380,
        "margin": {"l": 170, "r": 170},
        "annotations": _captions(run, nodes),
        "xaxis": hidden,
        "yaxis": hidden,
        "showlegend": True,
        "legend": {"y": 1.03, "itemclick": False},
    }
    return Chart([sankey, *legend], layout)


def _captions(run: StoredRun, nodes: list[_Node]) -> list[Spec]:
    """Each node's count beside it, where plotly's own label would lie on the bands, and the sides' names."""
    counts: list[Spec] = [
        {
            "text": f"<b>{node.size:,}</b> {node.standing}",
            "x": node.column,
            "y": 1 - node.middle,
            "xanchor": ("right", "left")[node.column],
            "xshift": (-8, 8)[node.column],
            "yanchor": "middle",
        }
        for node in nodes
    ]
    names: list[Spec] = [
        {
            "text": f"{side.capitalize()}: {chart_text(run.manifest.system(side).name, 30)}",
            "x": column,
            "y": 0,
            "yanchor": "top",
            "yshift": -16,
        }
        for column, side in enumerate(SIDES)
    ]
    return [note | {"xref": "paper", "yref": "paper", "showarrow": False} for note in counts + names]


def _standings(result: CaseResult) -> tuple[str, str]:
    def standing(passes: int, trials: int) -> str:
        if result.movement == "incomparable":
            return "not compared"
        return "pass" if passes == trials else "vary" if passes else "fail"

    return (
        standing(result.baseline_passes, result.baseline_trials),
        standing(result.candidate_passes, result.candidate_trials),
    )


def _column(column: int, sizes: Counter[str]) -> list[_Node]:
    """Left alone, plotly shuffles the nodes' order."""
    scale, top, nodes = (1 - _GAP * (len(sizes) - 1)) / sizes.total(), 0.0, []
    for standing in filter(sizes.get, _STANDINGS):
        nodes.append(_Node(column, standing, sizes[standing], top + sizes[standing] * scale / 2))
        top += sizes[standing] * scale + _GAP
    return nodes


def _opacity(movement: Movement) -> float:
    """Cases that stayed where they were recede."""
    return 0.3 if movement in ("preserved_pass", "changed_quality", "still_failing") else 0.75
