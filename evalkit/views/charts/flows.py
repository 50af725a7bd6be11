"""Where the cases stood with the baseline, and where they stand with the candidate."""

from collections import Counter, defaultdict

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.outputs import SIDES
from evalkit.records.results import CaseResult, Movement
from evalkit.views import palette
from evalkit.views.charts.chart import Chart, chart_text
from evalkit.views.charts.rows import NO_RESULTS
from evalkit.views.labels import movement_label
from evalkit.views.leads import leads

_STANDINGS = ("pass", "vary", "fail", "not compared")
# Of the chart's height, between two nodes.
_GAP = 0.08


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
    places = {(column, standing): place for place, (column, standing, *_) in enumerate(nodes)}
    titles = [f"{movement_label(movement)}: {before} → {after}" for before, after, movement in bands]
    sankey = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": ",",
        "textfont": {"color": palette.INK, "shadow": "none", "weight": "bold"},
        "node": {
            "label": [f"{size:,} {standing}" for _, standing, size, _ in nodes],
            "color": [palette.SIDE[SIDES[column]] for column, *_ in nodes],
            # Plotly ignores a position of exactly 0.
            "x": [(0.01, 0.99)[column] for column, *_ in nodes],
            "y": [middle for *_, middle in nodes],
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
    headings = [
        {"text": f"{side.capitalize()}: {chart_text(run.manifest.system(side).name)}", "x": column, "y": 0}
        | {"xref": "paper", "yref": "paper", "yanchor": "top", "yshift": -12, "showarrow": False}
        for column, side in enumerate(SIDES)
    ]
    hidden = {"visible": False, "fixedrange": True}
    layout = {"height": 400, "annotations": headings, "xaxis": hidden, "yaxis": hidden, "showlegend": True}
    return Chart([sankey, *legend], layout | {"legend": {"y": 1.03, "itemclick": False}})


def _standings(result: CaseResult) -> tuple[str, str]:
    def standing(passes: int, trials: int) -> str:
        if result.movement == "incomparable":
            return "not compared"
        return "pass" if passes == trials else "vary" if passes else "fail"

    return (
        standing(result.baseline_passes, result.baseline_trials),
        standing(result.candidate_passes, result.candidate_trials),
    )


def _column(column: int, sizes: Counter[str]) -> list[tuple[int, str, int, float]]:
    """Each node with its size and the height of its middle. Left alone, plotly shuffles their order."""
    scale, top, nodes = (1 - _GAP * (len(sizes) - 1)) / sizes.total(), 0.0, []
    for standing in filter(sizes.get, _STANDINGS):
        nodes.append((column, standing, sizes[standing], top + sizes[standing] * scale / 2))
        top += sizes[standing] * scale + _GAP
    return nodes


def _opacity(movement: Movement) -> float:
    """Cases that stayed where they were recede."""
    return 0.3 if movement in ("preserved_pass", "still_failing") else 0.75
