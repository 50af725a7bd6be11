"""Each metric's spread, and pass@k beside pass^k."""

from collections import Counter

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.repeated import usual_trials
from evalkit.analysis.noise.spread import Spread
from evalkit.records.results import Movement
from evalkit.report import labels, palette
from evalkit.report.charts import Chart, chart_text
from evalkit.report.charts.chart import Spec
from evalkit.report.markup import Block, table
from evalkit.report.noise.figures import size
from evalkit.util.wording import counted

MOST_PANELS, MOST_STEPS = 12, 12
_PANEL_HEIGHT = 118
_SAME, _OTHER = palette.BETTER, palette.NEUTRAL


def spread_table(study: NoiseStudy) -> Block:
    columns = ["Metric", "Mean", "Same cases again (95% of runs)", "Other cases (95% interval)"]
    rows = (
        [
            labels.metric_label(one.metric),
            labels.amount(one.metric, one.mean),
            "unknown" if one.run_sd is None else f"±{size(one.metric, 1.96 * one.run_sd)}",
            f"−{size(one.metric, one.mean - one.low).removesuffix(' points')} to "
            f"+{size(one.metric, one.high - one.mean)}",
            f"{one.cases:,}",
            f"{one.trials:,}",
        ]
        for one in study.spreads
    )
    return Block.of(table([*columns, "Cases", "Trials"], rows))


def spread_chart(study: NoiseStudy) -> Chart:
    """One panel for each metric, since their units differ. The table has any that do not fit."""
    shown = study.spreads[:MOST_PANELS]
    data, axes = list[Spec](), dict[str, Spec]()
    for place, one in enumerate(shown):
        number, top = str(place + 1) if place else "", 1 - place / len(shown)
        panel = {"xaxis": f"x{number}", "yaxis": f"y{number}", "showlegend": not place}
        traces = _spread_traces(one)
        data += [trace | panel for trace in traces]
        title = f"mean {chart_text(labels.metric_label(one.metric))}"
        ends = [x for trace in traces for x in trace["x"]]
        room = 0.04 * (max(ends) - min(ends) or abs(one.mean) or 1)
        axes[f"xaxis{number}"] = {
            "range": [min(ends) - room, max(ends) + room],
            "anchor": f"y{number}",
            "title": {"text": "pass rate" if one.metric == "pass_rate" else title, "standoff": 4},
            "tickformat": ".1~%" if one.metric == "pass_rate" else "",
            "exponentformat": "none",
            "zeroline": False,
            "fixedrange": True,
        }
        axes[f"yaxis{number}"] = {
            "anchor": f"x{number}",
            "domain": [top - 0.48 / len(shown), top],
            "range": [1.6, -0.6],
            "tickvals": [0, 1],
            "ticktext": ["same cases again", "other cases"],
            "ticklabelstandoff": 8,
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        }
    return Chart(data, axes | {"height": _PANEL_HEIGHT * len(shown) + 45, "margin": {"t": 40, "b": 5}})


def _spread_traces(one: Spread) -> list[Spec]:
    def bar(name: str, row: int, low: float, high: float, colour: str) -> Spec:
        line = {"color": palette.faded(colour, 0.45), "width": 18}
        return {"mode": "lines", "name": name, "x": [low, high], "y": [row, row], "line": line}

    reach = 1.96 * (one.run_sd or 0)
    most = 1 if one.metric == "pass_rate" else one.mean + reach
    least = 0 if one.metric == "pass_rate" else one.mean - reach
    runs = {"mode": "markers", "name": "one pass through the suite", "marker": {"color": _SAME, "size": 8}}
    traces = (
        # The dots are staggered, since runs often have the very same mean.
        runs | {"x": one.run_means, "y": [(number % 3 - 1) / 6 for number in range(len(one.run_means))]},
        bar("95% of such runs", 0, max(least, one.mean - reach), min(most, one.mean + reach), _SAME),
        bar("95% interval over cases", 1, one.low, one.high, _OTHER),
    )
    return [trace | {"type": "scatter", "hoverinfo": "x"} for trace in traces]


def pass_k_table(study: NoiseStudy) -> Block:
    rows = study.pass_k
    return Block.of(
        table(
            ["Tries (k)", *(str(row.k) for row in rows)],
            [
                ["pass@k: any try passes", *(f"{row.pass_at_k:.1%}" for row in rows)],
                ["pass^k: every try passes", *(f"{row.pass_power_k:.1%}" for row in rows)],
                ["Cases with k trials", *(f"{row.cases:,}" for row in rows)],
            ],
        )
    )


def pass_k_chart(study: NoiseStudy) -> Chart:
    """Beside the curves, the cases by how often they passed."""
    ks = [row.k for row in study.pass_k]
    curves = {
        "pass@k": ([row.pass_at_k for row in study.pass_k], palette.BETTER, "circle"),
        "pass^k": ([row.pass_power_k for row in study.pass_k], palette.WORSE, "diamond"),
    }
    data: list[Spec] = [
        {"type": "scatter", "mode": "lines+markers", "name": name, "x": ks, "y": values}
        | {"marker": {"color": colour, "symbol": symbol, "size": 9}, "hovertemplate": "%{y:.1%}"}
        | {"xaxis": "x2", "yaxis": "y2"}
        for name, (values, colour, symbol) in curves.items()
    ]
    steps = max(2, min(usual_trials(study.cases), MOST_STEPS))
    # Only a case that never, or always, passed goes in an outer bar.
    places = Counter(
        min(max(round(steps * one.passes / len(one.trials)), one.is_flaky), steps - one.is_flaky)
        for one in study.cases
    )
    heights = [places[step] for step in range(steps + 1)]
    kinds: list[Movement] = ["flaky"] * (steps + 1)
    kinds[0], kinds[-1] = "still_failing", "preserved_pass"
    exact = all(len(one.trials) == steps for one in study.cases)
    data.append(
        {
            "type": "bar",
            "x": [step if exact else step / steps for step in range(steps + 1)],
            "y": heights,
            "text": [f"{height:,}" for height in heights],
            "textposition": "outside",
            "cliponaxis": False,
            "marker": {"color": [palette.MOVEMENT[kind] for kind in kinds]},
            "hoverinfo": "skip",
            "showlegend": False,
        }
    )
    passed: Spec = {"title": {"text": f"passes in {counted(steps, 'trial')}"}, "dtick": 1}
    if not exact:
        passed = {"title": {"text": "share of trials passed (rounded)"}, "tickformat": ".0%"}
    fixed = {"fixedrange": True}
    layout = {
        "height": 300,
        "hovermode": "x",
        "legend": {"x": 0.57},
        "xaxis": fixed | passed | {"domain": [0, 0.46]},
        "yaxis": fixed | {"title": {"text": "cases"}},
        "xaxis2": fixed | {"domain": [0.57, 1], "anchor": "y2", "title": {"text": "tries (k)"}, "dtick": 1},
        "yaxis2": fixed | {"anchor": "x2", "title": {"text": "chance to pass"}, "tickformat": ".1~%"},
    }
    return Chart(data, layout)
