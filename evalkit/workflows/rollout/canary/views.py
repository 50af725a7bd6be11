"""A canary's triggers as a table, and its evidence over the looks as a chart."""

import math
from collections.abc import Iterator

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.report import palette
from evalkit.report.charts.chart import Chart, Spec, annotation, dashed_line
from evalkit.report.markup import Block, table, tag
from evalkit.stats import rate_difference
from evalkit.util.errors import InputError
from evalkit.util.units import duration
from evalkit.workflows.rollout.canary.decision import LookResult
from evalkit.workflows.rollout.canary.state import CanaryState
from evalkit.workflows.rollout.canary.triggers import TriggerResult

_COLUMNS = ["Trigger", "Finding", "Baseline", "Canary", "Canary's limit", "Difference, 95% interval"]
# Evidence is unbounded, and only its approach to 1 matters.
_HIGHEST = 1.5
# More panels side by side would not fit a phone.
_MOST_COLUMNS = 2


def triggers(run: RunData) -> Block:
    look = _looks(run)[-1]
    caption = "The intervals hold however often the canary is looked at."
    if any(trigger.slow_ms for trigger in look.measured):
        caption += " The canary's margin is in its time limit, so at equal speed it has fewer slow requests."
    if missing := [trigger.name for trigger in look.findings if trigger not in look.measured]:
        caption += f" Not measured: {', '.join(missing)}."
    rows = table(_COLUMNS, map(_row, look.measured)) if look.measured else ""
    return Block.of(tag("div", rows, style="overflow-x: auto"), tag("p", caption, css="ek-muted"))


def evidence(run: RunData) -> Chart:
    """A panel for each trigger. The line that reaches the dashed one decides it."""
    looks = _looks(run)
    names = [trigger.name for trigger in looks[-1].measured]
    if not names:
        return Chart.empty("Nothing has been measured yet.")
    columns = min(len(names), _MOST_COLUMNS)
    rows = math.ceil(len(names) / columns)
    data, thresholds, titles = [], [], []
    layout: Spec = {"height": 80 + 200 * rows, "margin": {"t": 84}, "hovermode": "x unified"}
    layout["grid"] = {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.12, "ygap": 0.36}
    for panel, name in enumerate(names):
        # Plotly's first axes have no number.
        number = str(panel + 1) if panel else ""
        x, y = f"x{number}", f"y{number}"
        for line in _evidence_lines(looks, name):
            data.append(line | {"xaxis": x, "yaxis": y, "showlegend": panel == 0})
        x_title = "Requests" if panel + columns >= len(names) else ""
        layout[f"xaxis{number}"] = {"rangemode": "tozero", "tickformat": "~s", "title_text": x_title}
        ticks = {"tickvals": [0, 1], "ticktext": ["none", "shown"], "showticklabels": panel % columns == 0}
        layout[f"yaxis{number}"] = ticks | {"range": [0, _HIGHEST + 0.05], "fixedrange": True}
        thresholds.append(dashed_line(xref=f"{x} domain", yref=y, x0=0, x1=1, y0=1, y1=1))
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1.02, "yanchor": "bottom"}
        titles.append(annotation(f"<b>{name}</b>", **corner))
    return Chart(data, layout | {"shapes": thresholds, "annotations": titles})


def _evidence_lines(looks: list[LookResult], name: str) -> Iterator[Spec]:
    results = [(look, trigger) for look in looks for trigger in look.findings if trigger.name == name]
    requests = [look.requests["candidate"] for look, _ in results]
    for claim, colour, symbol, values in (
        ("worse", palette.WORSE, "diamond", [trigger.worse for _, trigger in results]),
        ("within the margin", palette.BETTER, "circle", [trigger.within for _, trigger in results]),
    ):
        label = f"Evidence that it is {claim}"
        line: Spec = {"type": "scatter", "mode": "lines+markers", "name": label, "legendgroup": label}
        line.update(x=requests, y=[min(value, _HIGHEST) for value in values], cliponaxis=False)
        line.update(customdata=values, hovertemplate="%{customdata:.2f}")
        yield line | {"line_color": colour, "marker": {"symbol": symbol, "size": 7}}


def _looks(run: RunData) -> list[LookResult]:
    if state := CanaryState.stored_in(run.folder):
        return state.looks
    raise InputError(f"{run.folder} holds no canary stage")


def _row(trigger: TriggerResult) -> list[Markup]:
    old, new = trigger.baseline, trigger.candidate
    cells = [_cell(tag("code", trigger.name)), tag("span", trigger.state, css=f"ek-pill ek-{trigger.status}")]
    if trigger.slow_ms and trigger.quantile_ms:
        times = ", against ".join(map(duration, reversed(trigger.quantile_ms)))
        cells[0] = _cell(tag("code", trigger.name), times)
    for rate, limit in zip((old, new), trigger.slow_ms or (None, None), strict=True):
        slow = f" over {duration(limit)}" if limit is not None else ""
        counts = f"{rate.events:,.0f} of {rate.total:,.0f}"
        cells.append(_cell(f"{rate.share:.2%}{slow}", counts) if rate.total else _cell("no data"))
    if old.share is None or new.share is None:
        return [*cells, _cell(""), _cell("")]
    low, high = (f"{100 * end:+.2f}" for end in rate_difference(old, new))
    difference = _cell(f"{100 * (new.share - old.share):+.2f} points", f"{low} to {high}")
    return [*cells, _cell(f"{trigger.allowed:.2%}"), difference]


def _cell(figure: str, small_print: str = "") -> Markup:
    return tag("div", figure, " ", tag("div", small_print, css="ek-muted"), style="white-space: nowrap")
