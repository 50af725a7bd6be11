"""A canary's triggers as a table, and its evidence over the looks as a chart."""

from evalkit.analysis.stored_run import StoredRun
from evalkit.report import palette
from evalkit.report.charts.chart import Chart, Spec
from evalkit.report.markup import Block, Markup, table, tag
from evalkit.stats import rate_difference
from evalkit.util.errors import InputError
from evalkit.workflows.rollout.canary import summary
from evalkit.workflows.rollout.canary.decision import LookResult
from evalkit.workflows.rollout.canary.state import CanaryState
from evalkit.workflows.rollout.canary.triggers import TriggerResult

_COLUMNS = ["Trigger", "Finding", "Baseline", "Canary", "Canary's limit", "Difference, 95% interval"]
# Evidence is unbounded, and only its approach to 1 matters.
_HIGHEST = 1.5
_ACROSS = 3


def triggers(run: StoredRun) -> Block:
    look = _looks(run)[-1]
    caption = "The intervals hold however often the canary is looked at."
    if any(trigger.slow_ms for trigger in look.measured):
        caption += " The canary's margin is in its time limit, so at equal speed it has fewer slow requests."
    if missing := [trigger.name for trigger in look.findings if trigger not in look.measured]:
        caption += f" Not measured: {', '.join(missing)}."
    rows = table(_COLUMNS, map(_row, look.measured)) if look.measured else ""
    return Block.of(tag("div", rows, style="overflow-x: auto"), tag("p", caption, css="ek-muted"))


def evidence(run: StoredRun) -> Chart:
    """A panel for each trigger. The line that reaches the dashed one decides it."""
    looks = _looks(run)
    names = [trigger.name for trigger in looks[-1].measured]
    if not names:
        return Chart.saying("Nothing has been measured yet.")
    across = min(len(names), _ACROSS) if len(names) != _ACROSS + 1 else 2
    down = -(-len(names) // across)
    data, shapes, titles = [], [], []
    layout: Spec = {"height": 80 + 200 * down, "margin": {"t": 70}, "hovermode": "x unified"}
    layout["grid"] = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.12, "ygap": 0.36}
    for position, name in enumerate(names):
        number = str(position + 1) if position else ""
        x, y = f"x{number}", f"y{number}"
        seen = [(look, trigger) for look in looks for trigger in look.findings if trigger.name == name]
        for label, colour, symbol, values in (
            ("Evidence that it is worse", palette.WORSE, "diamond", [trigger.worse for _, trigger in seen]),
            (
                "Evidence that it is within the margin",
                palette.BETTER,
                "circle",
                [trigger.within for _, trigger in seen],
            ),
        ):
            data.append(
                {"type": "scatter", "mode": "lines+markers", "xaxis": x, "yaxis": y, "cliponaxis": False}
                | {"x": [look.requests["candidate"] for look, _ in seen], "customdata": values}
                | {"y": [min(value, _HIGHEST) for value in values], "hovertemplate": "%{customdata:.2f}"}
                | {"name": label, "legendgroup": label, "showlegend": not position}
                | {"line": {"color": colour}, "marker": {"symbol": symbol, "size": 7}}
            )
        is_lowest = position + across >= len(names)
        layout[f"xaxis{number}"] = {
            "rangemode": "tozero",
            "title": {"text": "Canary requests" if is_lowest else ""},
        }
        ticks = {"tickvals": [0, 1], "ticktext": ["none", "shown"], "showticklabels": not position % across}
        layout[f"yaxis{number}"] = ticks | {"range": [0, _HIGHEST + 0.05], "fixedrange": True}
        line = {"type": "line", "line": {"dash": "dash", "color": palette.INK, "width": 1}}
        shapes.append(line | {"xref": f"{x} domain", "yref": y, "x0": 0, "x1": 1, "y0": 1, "y1": 1})
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1.02, "yanchor": "bottom"}
        titles.append(corner | {"text": f"<b>{name}</b>", "showarrow": False})
    return Chart(data, layout | {"shapes": shapes, "annotations": titles})


def _looks(run: StoredRun) -> list[LookResult]:
    if state := CanaryState.stored_in(run.folder):
        return state.looks
    raise InputError(f"{run.folder} holds no canary stage")


def _row(trigger: TriggerResult) -> list[Markup]:
    old, new = trigger.baseline, trigger.candidate
    cells = [_cell(tag("code", trigger.name)), tag("span", trigger.state, css=f"ek-pill ek-{trigger.status}")]
    if trigger.slow_ms and trigger.quantile_ms:
        times = ", against ".join(map(summary.time_text, reversed(trigger.quantile_ms)))
        cells[0] = _cell(tag("code", trigger.name), times)
    for rate, limit in zip((old, new), trigger.slow_ms or (None, None), strict=True):
        slow = f" over {summary.time_text(limit)}" if limit is not None else ""
        counts = f"{rate.events:,.0f} of {rate.total:,.0f}"
        cells.append(_cell(f"{rate.share:.2%}{slow}", counts) if rate.total else _cell("no data"))
    if old.share is None or new.share is None:
        return [*cells, _cell(""), _cell("")]
    low, high = (f"{100 * end:+.2f}" for end in rate_difference(old, new))
    difference = _cell(f"{100 * (new.share - old.share):+.2f} points", f"{low} to {high}")
    return [*cells, _cell(f"{trigger.allowed:.2%}"), difference]


def _cell(figure: str, small_print: str = "") -> Markup:
    return tag("div", figure, " ", tag("div", small_print, css="ek-muted"), style="white-space: nowrap")
