"""A canary's triggers as a table, and its evidence over the looks as a chart."""

from evalkit.analysis.stored_run import StoredRun
from evalkit.errors import InputError
from evalkit.rollout.canary import account
from evalkit.rollout.canary.look import Look
from evalkit.rollout.canary.state import CanaryState
from evalkit.rollout.canary.triggers import Finding
from evalkit.views import palette
from evalkit.views.charts.chart import Chart, Spec
from evalkit.views.markup import Block, Markup, table, tag

_COLUMNS = ["Trigger", "Finding", "Baseline", "Canary", "Margin ends at", "Difference in points (95%)"]
# Evidence has no upper end, and only its way to 1 matters.
_HIGHEST = 1.5
_ACROSS = 3


def triggers(run: StoredRun) -> Block:
    look = _looks(run)[-1]
    caption = "The intervals hold however often the canary is looked at."
    if missing := [one.name for one in look.findings if one not in look.measured]:
        caption += f" Not measured: {', '.join(missing)}."
    rows = table(_COLUMNS, map(_row, look.measured)) if look.measured else ""
    return Block.of(tag("div", rows, style="overflow-x: auto"), tag("p", caption, css="ek-muted"))


def evidence(run: StoredRun) -> Chart:
    """A panel for each trigger. The line that reaches the dashed one decides it."""
    looks = _looks(run)
    names = [finding.name for finding in looks[-1].measured]
    if not names:
        return Chart.saying("Nothing has been measured yet.")
    across = min(len(names), _ACROSS) if len(names) != _ACROSS + 1 else 2
    down = -(-len(names) // across)
    data, shapes, titles = [], [], []
    layout: Spec = {"height": 80 + 200 * down, "margin": {"t": 70}, "hovermode": "x unified"}
    layout["grid"] = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.12, "ygap": 0.36}
    for place, name in enumerate(names):
        number = str(place + 1) if place else ""
        x, y = f"x{number}", f"y{number}"
        seen = [(look, one) for look in looks for one in look.findings if one.name == name]
        for label, colour, symbol, values in (
            ("Evidence that it is worse", palette.WORSE, "diamond", [one.worse for _, one in seen]),
            (
                "Evidence that it is within the margin",
                palette.BETTER,
                "circle",
                [one.within for _, one in seen],
            ),
        ):
            data.append(
                {"type": "scatter", "mode": "lines+markers", "xaxis": x, "yaxis": y, "cliponaxis": False}
                | {"x": [look.requests["candidate"] for look, _ in seen], "customdata": values}
                | {"y": [min(value, _HIGHEST) for value in values], "hovertemplate": "%{customdata:.2f}"}
                | {"name": label, "legendgroup": label, "showlegend": not place}
                | {"line": {"color": colour}, "marker": {"symbol": symbol, "size": 7}}
            )
        is_lowest = place + across >= len(names)
        layout[f"xaxis{number}"] = {"rangemode": "tozero", "title": {"text": "Canary requests" * is_lowest}}
        ticks = {"tickvals": [0, 1], "ticktext": ["none", "shown"], "showticklabels": not place % across}
        layout[f"yaxis{number}"] = ticks | {"range": [0, _HIGHEST + 0.05], "fixedrange": True}
        line = {"type": "line", "line": {"dash": "dash", "color": palette.INK, "width": 1}}
        shapes.append(line | {"xref": f"{x} domain", "yref": y, "x0": 0, "x1": 1, "y0": 1, "y1": 1})
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1.02, "yanchor": "bottom"}
        titles.append(corner | {"text": f"<b>{name}</b>", "showarrow": False})
    return Chart(data, layout | {"shapes": shapes, "annotations": titles})


def _looks(run: StoredRun) -> list[Look]:
    if state := CanaryState.stored_in(run.folder):
        return state.looks
    raise InputError(f"{run.folder} holds no canary stage")


def _row(finding: Finding) -> list[str]:
    metric, difference = account.metric_of(finding), "unknown"
    if metric.delta is not None:
        delta, low, high = (f"{100 * (one or 0):+.2f}" for one in (metric.delta, metric.low, metric.high))
        difference = f"{delta} ({low} to {high})"
    name: Markup = tag("code", finding.name, style="white-space: nowrap")
    return [
        tag("div", name, " ", tag("div", account.slow_text(finding), css="ek-muted")),
        tag("span", finding.state, css=f"ek-pill ek-{finding.status}"),
        account.share_text(finding.baseline),
        account.share_text(finding.candidate),
        f"{finding.allowed:.2%}" if metric.delta is not None else "",
        difference,
    ]
